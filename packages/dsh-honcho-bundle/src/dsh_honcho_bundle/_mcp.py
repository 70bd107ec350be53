"""The memory tools for other agents: an MCP server on standard input and output."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, cast
from uuid import uuid4

import anyio
import orjson
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from dsh_honcho import DshHonchoError, Json, Tool, UnavailableError
from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._errors import presentable
from dsh_honcho_bundle._memory import open_memory
from dsh_honcho_bundle._project_names import project_id
from dsh_honcho_bundle._session import Session
from dsh_honcho_launcher.mcp_stdio import INSTRUCTIONS, SERVER_NAME, SERVER_VERSION, Stdio
from dsh_honcho_sdk import Provider


async def serve(
    config: Config, project: str | None, stdio: Stdio, notify: Callable[[str], None]
) -> None:
    """Serve `project`, or else the working folder's, as one session, until the input ends."""
    # The artifact tools need a DSH session's RLM kernel, so MCP does not offer them. Search still
    # finds artifact cards.
    no_artifact_tools = config.artifact_memory.model_copy(
        update={"record_tool": False, "resolve_tool": False}
    )
    config = config.model_copy(update={"artifact_memory": no_artifact_tools})
    async with open_memory(config) as memory:
        if project and isinstance(memory.provider, Provider):
            project = await project_id(config, memory.provider, project)
        session = memory.session(f"mcp-{uuid4()}", cwd=Path.cwd(), project=project)
        if project is None and (notice := memory.projects.link_notice(Path.cwd())):
            notify(notice)
        if not session.excluded:
            await session.memory.prepare(session.caller.scope)
        server = _server(session, () if session.excluded else memory.tools)
        streams = anyio.wrap_file(cast("IO[str]", stdio))
        async with stdio_server(streams, streams) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())


def _server(session: Session, tools: Sequence[Tool[Any]]) -> Server[Any]:
    timeouts = {tool.name: tool.timeout for tool in tools}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(tool) for tool in tools])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        with anyio.move_on_after(timeouts.get(call.name)):
            try:
                return _result(await session.call(call.name, call.arguments))
            except Exception as error:  # noqa: BLE001 - the library would log it, content and all
                return _failure(presentable(error))
        return _failure(
            UnavailableError(
                "timeout",
                "Memory did not answer in time.",
                "Go on without it. A note may have been kept: search before you repeat it.",
            )
        )

    return Server(
        SERVER_NAME,
        version=SERVER_VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _describe(tool: Tool[Any]) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
        ),
    )


def _failure(error: DshHonchoError) -> types.CallToolResult:
    return _result({"code": error.code, "message": str(error)}, failed=True)


def _result(value: Json, *, failed: bool = False) -> types.CallToolResult:
    """Return `value` as text too, because some clients show their model nothing else."""
    text = types.TextContent(type="text", text=orjson.dumps(value).decode())
    return types.CallToolResult(content=[text], structured_content=value, is_error=failed)
