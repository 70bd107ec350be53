"""Commands for a first try, and for joining DSH and leaving it."""

from pathlib import Path
from typing import Annotated

import typer

from dsh_honcho_bundle.cli._options import ConfigFile, examples

commands = typer.Typer()

DshHome = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="DSH's home folder. Default: DSH_HOME, else ~/.dsh."),
]


@commands.command(epilog=examples("demo"))
def demo() -> None:
    """Watch real DSH remember a fact from one session to the next.

    It runs in a temporary folder with a scripted model, and needs no key.
    """
    from dsh_honcho_bundle.dsh.demo import run_demo

    run_demo()


@commands.command(epilog=examples("install --capture --recall", "install --no-capture"))
def install(
    dsh_home: DshHome = None,
    capture: Annotated[
        bool | None,
        typer.Option("--capture/--no-capture", help="Remember each prompt and final reply."),
    ] = None,
    recall: Annotated[
        bool | None,
        typer.Option("--recall/--no-recall", help="Give the model relevant memories each turn."),
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Add memory to your DSH.

    This writes a configuration if there is none, adds one row to DSH's patch file and fetches the
    search model. On a terminal it asks about capture and recall unless a flag decides; elsewhere
    they stay as they are, off at first. It is safe to repeat.
    """
    from dsh_honcho_bundle.cli import _install

    _install.install(config, dsh_home, {"capture": capture, "recall": recall})


@commands.command(epilog=examples("uninstall"))
def uninstall(dsh_home: DshHome = None, config: ConfigFile = None) -> None:
    """Take memory out of your DSH, and keep the data."""
    from dsh_honcho_bundle.cli import _install

    _install.uninstall(config, dsh_home)
