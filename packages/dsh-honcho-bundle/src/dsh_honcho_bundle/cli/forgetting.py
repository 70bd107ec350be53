"""The one command that removes memories."""

from typing import Annotated

import typer

from dsh_honcho_bundle.cli._options import AsJson, ConfigFile, Project, examples

commands = typer.Typer()


@commands.command(
    epilog=examples("forget 3fa85f64", "forget 3fa85f64 9b1deb4d --remote", "forget --remote")
)
def forget(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Each memory's id, or the start of it."),
    ] = None,
    remote: Annotated[
        bool,
        typer.Option(
            "--remote",
            help="Also delete the Honcho sessions that hold forgotten memories of this project, "
            "and send their other memories again.",
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    project: Project = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Erase memories for good, here and on your other machines.

    A prompt and its reply go together. The command shows what would go and asks first. Honcho
    keeps its own copy of the text unless you add --remote.
    """
    from dsh_honcho_bundle.cli import _forget

    if not (ids or remote):
        raise typer.BadParameter("give the ids to forget, or --remote.")
    _forget.forget(config, project, ids or [], remote=remote, yes=yes, as_json=as_json)
