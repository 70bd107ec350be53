"""The root command, which the groups of commands join."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from dsh_honcho_bundle.cli._options import ConfigFile, examples, hand_down
from dsh_honcho_bundle.cli._output import say

_GROUPS = {
    "starting": ("demo", "install", "uninstall"),
    "doctor": ("doctor",),
    "writing": ("record", "correct"),
    "reading": ("search", "recall", "list"),
    "forgetting": ("forget",),
    "moving": ("import", "export"),
    "health": ("status",),
    "honcho": ("flush", "sync", "outbox"),
    "peers": ("list-peers", "sweep", "events"),
    "artifacts": ("artifacts",),
    "agents": ("mcp",),
}
"""Each module of commands, and the commands in it."""


def create_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Make the command line. If `arguments` name a command, only its group is loaded."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,  # Importing rich would double the time that help takes.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(
        epilog=examples(
            "demo", "install --capture --recall", 'search "which database did we pick?"'
        )
    )(_root)
    match arguments:
        case ["--config", _, command, *_] | [command, *_]:
            needed = [group for group, names in _GROUPS.items() if command in names]
        case _:
            needed = []
    for group in needed or _GROUPS:
        app.add_typer(import_module(f"{__package__}.{group}").commands)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"dsh-honcho {version('dsh-honcho-bundle')}")
        raise typer.Exit


def _root(
    context: typer.Context,
    config: ConfigFile = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Cross-session memory for DeepSeek Harness (DSH)."""
    hand_down(context, config)
