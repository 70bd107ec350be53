"""The one command that removes memories."""

from typing import Annotated

import typer

from dsh_honcho_bundle.cli._options import AsJson, ConfigFile, Project, examples

commands = typer.Typer()


@commands.command(epilog=examples("forget 3fa85f64", "forget 3fa85f64 9b1deb4d --yes --json"))
def forget(
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="Each memory's id, or the start of it.")
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    project: Project = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Erase memories from this machine, for good.

    A prompt and its reply go together. The command shows what would go and asks first. It deletes
    nothing from Honcho, and says what Honcho still holds.
    """
    from dsh_honcho_bundle.cli import _forget

    _forget.forget(config, project, ids, yes=yes, as_json=as_json)
