"""The `ui` command, which serves the viewer."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dsh_honcho_bundle.cli._memory_checks import run_checks
from dsh_honcho_bundle.cli._output import say, warn
from dsh_honcho_bundle.ui.server import serve
from dsh_honcho_bundle.ui.viewer import RunChecks
from dsh_honcho_launcher.options import ConfigFile, examples

commands = typer.Typer()


@commands.command(epilog=examples("ui", "ui --no-open"))
def ui(
    no_open: Annotated[
        bool, typer.Option("--no-open", help="Only print the URL, and start no browser.")
    ] = False,
    config_file: ConfigFile = None,
) -> None:
    """Read, search and correct memory in your browser.

    It serves pages to this machine only, and prints their URL, which holds a secret token. It runs
    until you press Ctrl+C.
    """
    run_viewer(config_file, partial(run_checks, config_file), open_browser=not no_open)


def run_viewer(config_file: Path | None, checks: RunChecks, *, open_browser: bool) -> None:
    def announce(url: str) -> None:
        say(url)
        warn("The viewer is running. Keep its URL to yourself, and press Ctrl+C to stop it.")

    asyncio.run(serve(config_file, checks, announce, open_browser=open_browser))
