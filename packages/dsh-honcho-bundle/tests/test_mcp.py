"""`dsh-honcho mcp`, as the official client sees it."""

import json
import os
import signal
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from dsh_honcho.testing import FakeMemory
from dsh_honcho_bundle import open_memory
from dsh_honcho_bundle._config import _FROM_ENVIRONMENT, CONFIG_VARIABLE
from dsh_honcho_bundle._mcp import _server
from dsh_honcho_launcher.mcp_stdio import EARLY_PROTOCOLS, MAX_MESSAGE_BYTES
from dsh_honcho_sdk.testing import StandInHoncho
from dsh_tool_memory import ToolMemory

HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@pytest.fixture
def connect(cli):
    def connect(*arguments, **options):
        command = StdioServerParameters(
            command=cli.executable, args=["mcp", *arguments], env=dict(os.environ)
        )
        return Client(stdio_client(command), **options)

    return connect


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def test_the_tools_are_the_five_that_dsh_gets(connect, config_file, home):
    (home / "rlm").mkdir()
    config_file(
        tables="[artifactMemory]\nenabled = true\nrecordTool = true\nresolveTool = true\n"
        f"artifactRoot = '{home / 'artifacts'}'\nrlmArtifactRoot = '{home / 'rlm'}'\n"
    )
    async with connect() as client:
        tools = (await client.list_tools()).tools
        assert (await refusal(client, "memory_artifact_resolve"))["code"] == "unknown_tool"
    assert [(tool.name, tool.description, tool.input_schema) for tool in tools] == [
        (tool.name, tool.description, tool.schema()) for tool in ToolMemory(FakeMemory()).tools
    ]
    writers = [tool.name for tool in tools if not tool.annotations.read_only_hint]
    assert writers == ["memory_record", "memory_correct"]
    assert [tool.annotations.destructive_hint for tool in tools] == [False] * 5


async def test_two_agents_and_the_command_line_share_one_memory(cli, connect):
    async with connect() as first, connect(mode="legacy") as second:
        await call(first, "memory_record", note="Staging is in Zürich 🏔.")
        (note,) = (await call(second, "memory_recall", question="Where is staging?"))["items"]
        assert note["text"] == "Staging is in Zürich 🏔."

        told = cli.json("record", "Deploys go out on Tuesdays.")["source_id"]
        assert await call(first, "memory_search", query="deploys") == cli.json("search", "deploys")
        await call(second, "memory_correct", correction="Deploys are on Mondays.", supersedes=told)
        assert (await call(first, "memory_status"))["memories"] == 3
    (correction,) = cli.json("search", "deploys")["items"]
    assert (correction["text"], correction["author"]) == ("Deploys are on Mondays.", "agent")
    assert correction["session_id"] != note["session_id"]


async def test_a_project_can_be_given_by_its_display_name(cli, connect):
    cli.inline("record", "Deploys go out on Tuesdays.", "--project", "p-1f3a")
    cli.inline("projects", "rename", "p-1f3a", "Billing")
    async with connect("--project", "Billing") as client:
        assert (await call(client, "memory_status"))["memories"] == 1


async def test_the_model_cannot_choose_the_scope_or_a_tool_that_is_off(cli, connect, config_file):
    config_file(tables="[tools]\nrecord = false\n")
    cli("record", "Invoices are in euros.", "--project", "billing")
    cli("record", "Invoices are a secret of the shop.", "--project", "shop")
    async with connect("--project", "billing") as client:
        refused = await refusal(client, "memory_search", query="invoices", project="shop")
        assert refused["code"] == "invalid_arguments"
        assert (await refusal(client, "memory_record", note="A note."))["code"] == "unknown_tool"
        found = await call(client, "memory_search", query="invoices")
    assert [item["text"] for item in found["items"]] == ["Invoices are in euros."]


async def test_nothing_is_served_in_an_excluded_folder(connect, config_file, home):
    config_file(f"exclude = ['{home / 'project'}']")
    async with connect("--project", "billing") as client:
        assert (await client.list_tools()).tools == []
        assert (await refusal(client, "memory_record", note="A note."))["code"] == "excluded"
    assert not (home / "state").exists()


async def test_a_note_reaches_honcho_while_the_server_runs(connect, config_file):
    with StandInHoncho() as honcho:
        config_file(
            f"baseURL = '{honcho.url}'\napiKeyEnv = ''\nworkspaceId = 'dsh'\nuserPeerId = 'ada'\n"
            "workspaceAutoCreate = true"
        )
        async with connect() as client:
            assert (await call(client, "memory_record", note="Staging is in Zurich."))["queued"]
            with anyio.fail_after(60):
                while (await call(client, "memory_status"))["pending_deliveries"]:
                    await anyio.sleep(0.02)
            assert any(b"Zurich" in request.raw for request in honcho.requests)


async def test_a_stuck_or_broken_call_is_an_error_that_quotes_nothing(config_file):
    class Faulty(FakeMemory):
        async def search(self, scope, query):
            await anyio.sleep_forever()

        async def write(self, draft):
            raise ValueError(draft.parts[0].text)

    async with open_memory(config_file(), provider=Faulty()) as memory:
        tools = [
            replace(tool, timeout=0.05) if tool.name == "memory_search" else tool
            for tool in memory.tools
        ]
        async with Client(_server(memory.session("s", project="billing"), tools)) as client:
            assert (await refusal(client, "memory_search", query="kestrels"))["code"] == "timeout"
            broken = await refusal(client, "memory_record", note="Kestrels nest in the barn.")
    assert broken["code"] == "internal_error"
    assert "barn" not in broken["message"]


@pytest.mark.parametrize("interrupt", [False] if sys.platform == "win32" else [False, True])
def test_it_prints_only_protocol_and_ends_quietly(cli, interrupt):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([cli.executable, "mcp"], encoding="utf-8", **pipes) as server:
        print(json.dumps(HELLO), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "dsh-honcho"
        if interrupt:
            server.send_signal(signal.SIGINT)
            server.wait(60)
        assert server.communicate(timeout=60) == ("", "")
    assert server.returncode == (-signal.SIGINT if interrupt else 0)


def test_a_bad_start_is_explained_on_stderr(cli):
    done = cli("mcp", "--project", "two words", status=1)
    assert done.stdout == ""
    assert "[invalid_id]" in done.stderr


def start(cli, **environment):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    command = [cli.executable, "mcp"]
    return subprocess.Popen(command, encoding="utf-8", env=os.environ | environment, **pipes)


def ask(server, message):
    print(json.dumps(message), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())


def test_initialize_is_answered_while_the_mcp_package_is_still_loading(cli, home):
    (home / "mcp.py").write_text("import threading\nthreading.Event().wait(30)\nraise SystemExit")
    with start(cli, PYTHONPATH=str(home)) as server:
        try:
            early = ask(server, HELLO)
        finally:
            server.kill()

    # Only the first message is answered early, so after a ping the package itself answers.
    with start(cli) as server:
        ask(server, {"jsonrpc": "2.0", "id": 0, "method": "ping"})
        assert ask(server, HELLO) == early
    assert set(EARLY_PROTOCOLS) <= set(HANDSHAKE_PROTOCOL_VERSIONS)


def test_an_oversized_message_is_refused_and_the_server_goes_on(cli):
    def request(id, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        return {"method": "tools/call", "params": params, "jsonrpc": "2.0", "id": id}

    large = request("large", "memory_record", note="x" * (MAX_MESSAGE_BYTES + 2**21))
    with start(cli) as server:
        ask(server, HELLO)
        refused = ask(server, large)
        assert refused["id"] == "large"
        assert "input_too_large" in refused["error"]["message"]
        assert ask(server, [large])["id"] is None

        # An id that comes first is answered before the message has ended.
        print(json.dumps({"id": 0} | large | {"id": 7})[:-9], end="", file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 7
        print(file=server.stdin)
        status = ask(server, request(8, "memory_status"))
    assert (status["id"], status["result"]["structuredContent"]["memories"]) == (8, 0)


def test_the_codex_set_up_passes_on_the_variables_that_configure_memory():
    page = (Path(__file__).parents[3] / "docs/mcp.md").read_text(encoding="utf-8")
    server = tomllib.loads(page.split("```toml")[1].split("```")[0])["mcp_servers"]["memory"]
    assert server["required"]
    folders = {f"XDG_{name}_HOME" for name in ("CONFIG", "DATA", "CACHE")}
    assert {CONFIG_VARIABLE, *_FROM_ENVIRONMENT.values(), *folders} <= set(server["env_vars"])
