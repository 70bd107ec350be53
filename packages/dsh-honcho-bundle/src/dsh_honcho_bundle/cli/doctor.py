"""The command that finds out why memory does not work."""

from typing import Annotated

import typer

from dsh_honcho_bundle.cli._options import AsJson, ConfigFile, examples
from dsh_honcho_bundle.cli.starting import DshHome

commands = typer.Typer()


@commands.command(epilog=examples("doctor", "doctor --repair", "doctor --dsh-home ~/.dsh --json"))
def doctor(
    repair: Annotated[
        bool,
        typer.Option(
            "--repair",
            help="If the store is damaged, rebuild it from what can be read and keep the old file.",
        ),
    ] = False,
    dsh_home: DshHome = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Check the whole setup, and give a fix for each problem.

    It covers the configuration, permissions, the store, the model, the artifact roots, DSH, the key
    and Honcho. It shows no memory and no key, and fails if a check does. Without --repair it
    creates nothing.
    """
    from dsh_honcho_bundle.cli import _doctor

    _doctor.doctor(config, dsh_home, as_json, repair=repair)
