"""The `status` command. It never prints the text of a memory."""

from dataclasses import replace

import typer

from dsh_honcho import Status
from dsh_honcho_bundle._config import config_path, load_config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import say, say_json
from dsh_honcho_bundle.cli._project import in_project
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk import Admin
from dsh_tool_memory import describe_status

commands = typer.Typer()


@commands.command(epilog=examples("status", "status --project billing --json"))
def status(
    project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None
) -> None:
    """Show the settings in effect and the health of memory."""

    async def read(_: Admin, session: Session) -> tuple[str, Status]:
        scope = session.caller.scope
        return scope.project, await session.memory.status(scope)

    config, file = load_config(config_file), config_path(config_file)
    notices: list[str] = []
    project, health = in_project(config, project, read, notices.append)
    if notices:
        health = replace(health, next_step=" ".join(filter(None, [health.next_step, *notices])))
    if as_json:
        say_json(describe_status(health))
        return
    fields = {
        "project": project,
        "configuration": file if file.exists() else f"defaults ({file} does not exist)",
        "data": config.provider.state_root,
        "honcho": config.provider.base_url or "not set up",
        "workspace": config.provider.workspace_id,
        "peer": config.provider.identity.user,
        "capture": config.agent_memory.capture,
        "recall": config.agent_memory.recall,
        **describe_status(health),
    }
    lines = {
        name.replace("_", " ").capitalize(): value
        for name, value in fields.items()
        if value is not None
    }
    width = max(map(len, lines))
    say("\n".join(f"{name:<{width}}  {value}" for name, value in lines.items()))
