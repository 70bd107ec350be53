"""Options and help text that the launcher shares with the bundle's commands."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The configuration file. Default: DSH_HONCHO_CONFIG, else your user configuration.",
    ),
]

Project = Annotated[
    str | None,
    typer.Option("--project", metavar="ID", help="The project. Default: the working folder's."),
]


def examples(*commands: str) -> str:
    """Format the examples that end a help page. The backspace line tells Typer not to wrap them."""
    return "\b\nExamples:\n" + "\n".join(f"  dsh-honcho {command}" for command in commands)


def pass_config_down(context: typer.Context, config_file: Path | None) -> None:
    """Pass --config on to the subcommand, so that it works before or after the command's name."""
    if config_file is not None:
        context.default_map = {str(context.invoked_subcommand): {"config_file": config_file}}
