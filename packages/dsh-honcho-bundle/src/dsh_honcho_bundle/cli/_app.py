"""The root command, which the groups of commands join."""

from typing import Annotated

import typer

from dsh_honcho_bundle.cli import artifacts, health, honcho, reading, starting, writing
from dsh_honcho_bundle.cli._options import ConfigFile, examples
from dsh_honcho_bundle.cli._output import say

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,  # Importing rich would double the time that help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in (starting, writing, reading, health, honcho, artifacts):
    app.add_typer(group.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"dsh-honcho {version('dsh-honcho-bundle')}")
        raise typer.Exit


@app.callback(
    epilog=examples("demo", "install --capture --recall", 'search "which database did we pick?"')
)
def _root(
    context: typer.Context,
    config: ConfigFile = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Cross-session memory for DeepSeek Harness (DSH)."""
    # Commands take --config too, so it works on either side of their name.
    if config is not None:
        context.default_map = {str(context.invoked_subcommand): {"config": config}}
