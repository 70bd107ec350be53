"""Commands that say how memory is doing. What they print is content-free."""

from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from dsh_honcho_bundle.cli._options import AsJson, ConfigFile, Project, examples
from dsh_honcho_bundle.cli._output import say, say_json

if TYPE_CHECKING:
    from dsh_honcho import Status
    from dsh_honcho_bundle._session import Session
    from dsh_honcho_sdk import Provider

commands = typer.Typer()


@commands.command(epilog=examples("status", "status --project billing --json"))
def status(project: Project = None, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show what is on, where memory is kept and how it is doing."""
    from dsh_honcho_bundle._config import config_path, load_config
    from dsh_honcho_bundle.cli._project import in_project
    from dsh_tool_memory import describe_status

    async def look(_: "Provider", session: "Session") -> tuple[str, "Status"]:
        scope = session.caller.scope
        return scope.project, await session.memory.status(scope)

    settings, file = load_config(config), config_path(config)
    notices: list[str] = []
    project, health = in_project(settings, project, look, notices.append)
    if notices:
        health = replace(health, next_step=" ".join(filter(None, [health.next_step, *notices])))
    if as_json:
        say_json(describe_status(health))
        return
    facts = {
        "project": project,
        "configuration": file if file.exists() else f"defaults ({file} does not exist)",
        "data": settings.provider.state_root,
        "honcho": settings.provider.base_url or "not set up",
        "workspace": settings.provider.workspace_id,
        "peer": settings.provider.identity.user,
        "capture": settings.agent_memory.capture,
        "recall": settings.agent_memory.recall,
        **describe_status(health),
    }
    lines = {
        name.replace("_", " ").capitalize(): value
        for name, value in facts.items()
        if value is not None
    }
    width = max(map(len, lines))
    say("\n".join(f"{name:<{width}}  {value}" for name, value in lines.items()))
