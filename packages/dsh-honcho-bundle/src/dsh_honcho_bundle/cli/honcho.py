"""Commands that move memory to and from Honcho. None of them deletes anything."""

from typing import Annotated

import typer

from dsh_honcho_bundle.cli._options import AsJson, ConfigFile, Project, examples, hand_down

commands = typer.Typer()
outbox = typer.Typer(no_args_is_help=True)
commands.add_typer(outbox, name="outbox")


@commands.command(epilog=examples("flush", "flush --json"))
def flush(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Deliver what is waiting for Honcho, of every project, now.

    It fails, with the cause, if anything is still pending afterwards or had to be set aside.
    """
    from dsh_honcho_bundle.cli import _outbox

    _outbox.flush(config, as_json)


@commands.command(epilog=examples("sync", "sync --upload", "sync --adopt dsh/user --upload"))
def sync(
    upload: Annotated[
        bool,
        typer.Option("--upload", help="Also send this project's memories that Honcho lacks."),
    ] = False,
    adopt: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORKSPACE/PEER",
            help="Take over the memory, of every project, that is kept here under these ids.",
        ),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Bring in this project's memories from Honcho, and finish indexing.

    If memory is kept here under another workspace or peer id, it asks on a terminal whether that
    is yours. Elsewhere only --adopt takes it over.
    """
    from dsh_honcho_bundle.cli import _sync

    _sync.sync(config, project, adopt or [], upload=upload, as_json=as_json)


@outbox.callback(epilog=examples("outbox list", "outbox retry"))
def _outbox_group(context: typer.Context, config: ConfigFile = None) -> None:
    """See and retry what has not reached Honcho."""
    hand_down(context, config)


@outbox.command("list", epilog=examples("outbox list", "outbox list --json"))
def list_(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List dead letters and pending deliveries, without their text."""
    from dsh_honcho_bundle.cli import _outbox

    _outbox.list_(config, as_json)


@outbox.command(epilog=examples("outbox retry", "outbox retry 3fa85f64", "outbox retry --redirect"))
def retry(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Dead letters, by the start of their ids."),
    ] = None,
    redirect: Annotated[
        bool,
        typer.Option(
            "--redirect",
            help="Also address all that waits for another server or workspace to the present one.",
        ),
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Make dead letters pending again: those named, or else all."""
    from dsh_honcho_bundle.cli import _outbox

    if ids and redirect:  # More would leave than was named.
        raise typer.BadParameter("--redirect covers the whole outbox, so it takes no ids.")
    _outbox.retry(config, ids or [], redirect=redirect, as_json=as_json)
