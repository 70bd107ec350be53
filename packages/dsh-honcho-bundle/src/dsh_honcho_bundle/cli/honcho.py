"""The commands that move memory to and from Honcho."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated

import typer

from dsh_honcho import Json, short_id
from dsh_honcho_bundle._config import Config, load_config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._admin import flush_json, flush_summary, in_project, in_store
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import (
    can_ask,
    counted,
    counted_memories,
    note,
    progress,
    say,
    say_json,
    say_table,
    warn,
)
from dsh_honcho_launcher.options import ConfigFile, Project, examples, pass_config_down
from dsh_honcho_sdk.admin import Admin, SyncResult

commands = typer.Typer()

outbox = typer.Typer(no_args_is_help=True)
commands.add_typer(outbox, name="outbox")

_HEADER = ("ID", "STATE", "CODE", "PROJECT", "HONCHO SESSION AND DESTINATION")


@commands.command(epilog=examples("flush", "flush --json"))
def flush(as_json: AsJson = False, config_file: ConfigFile = None) -> None:
    """Send every project's pending deliveries to Honcho now.

    It fails, with the cause, if anything is still pending afterwards or had to be set aside.
    """
    config = load_config(config_file)
    flushed = in_store(config, lambda admin: admin.flush(progress))
    if as_json:
        say_json(flush_json(flushed))
    else:
        has_honcho = config.provider.base_url
        say(flush_summary(flushed) if has_honcho else "Honcho is not set up: nothing to send.")
    if flushed.failure:
        raise flushed.failure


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
            help="Take over the memories, in every project, that are stored here under these ids.",
        ),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Fetch this project's memories from Honcho, and finish indexing.

    If memory is kept here under another workspace or peer id, it asks on a terminal whether that
    is yours. Without a terminal, only --adopt takes it over.
    """

    async def work(admin: Admin, session: Session) -> tuple[int, dict[str, int], SyncResult]:
        claimed = adopt or ([] if as_json or not can_ask() else await _ask_whose(admin, config))
        adopted = await admin.adopt(claimed, progress)
        left = {ids: sum(held.values()) for ids, held in (await admin.other_identities()).items()}
        return adopted, left, await admin.sync(session.caller.scope, upload=upload, stages=progress)

    config = load_config(config_file)
    adopted, left, result = in_project(config, project, work)
    if as_json:
        say_json(_sync_json(result, adopted, left))
    else:
        _say_sync(result, adopted, left)
    if result.failure:
        raise result.failure


@outbox.callback(epilog=examples("outbox list", "outbox retry"))
def _outbox_group(context: typer.Context, config_file: ConfigFile = None) -> None:
    """List and retry the deliveries that have not reached Honcho."""
    pass_config_down(context, config_file)


@outbox.command("list", epilog=examples("outbox list", "outbox list --json"))
def list_(as_json: AsJson = False, config_file: ConfigFile = None) -> None:
    """List dead letters and pending deliveries, without their text."""
    rows = in_store(load_config(config_file), lambda admin: admin.deliveries.undelivered())
    if as_json:
        say_json([asdict(row) for row in rows])
    elif rows:
        cells = [
            (
                short_id(row.delivery_id),
                row.state,
                row.code or "-",
                row.project or "-",
                f"{row.honcho_session} {row.destination}" if row.destination else "-",
            )
            for row in rows
        ]
        say_table(_HEADER, cells)
    else:
        warn("The outbox is empty.")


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
            help="Also send what is pending for another server or workspace to the configured one.",
        ),
    ] = False,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Queue dead letters for delivery again: those that you name, or else all."""
    if ids and redirect:  # Redirecting would send more than the user named.
        raise typer.BadParameter("--redirect covers the whole outbox, so it takes no ids.")

    async def work(admin: Admin) -> tuple[int, int]:
        deliveries = admin.deliveries
        retried = await deliveries.retry(ids or [])
        return retried, await deliveries.redirect() if redirect else 0

    retried, redirected = in_store(load_config(config_file), work)
    if as_json:
        say_json({"retried": retried, "redirected": redirected})
        return
    say(f"Made {counted(retried, 'dead letter')} pending again.")
    if redirect:
        say(f"Redirected {counted(redirected, 'delivery', 'deliveries')}.")
    if retried or redirected:
        say("A running DSH sends them by itself, and `dsh-honcho flush` does so now.")


async def _ask_whose(admin: Admin, config: Config) -> list[str]:
    """Ask which of the store's other identities are the user's. Some may be another person's."""
    ours = f"{config.provider.workspace_id}/{config.provider.identity.user}"
    return [
        ids
        for ids, held in (await admin.other_identities()).items()
        if typer.confirm(
            f"Found {counted_memories(sum(held.values()))} of {counted(len(held), 'project')} "
            f"under {ids}. Are they yours, to be moved to {ours}?"
        )
    ]


def _sync_json(result: SyncResult, adopted: int, left: Mapping[str, int]) -> Json:
    return {
        "project": result.project,
        "adopted": adopted,
        "other_ids": left,
        "pulled": result.pulled,
        "erased": result.erased,
        "lost_in_honcho": result.lost,
        "honcho_sessions_with_forgotten_text": result.holding_forgotten,
        "queued": result.queued,
        **(flush_json(result.flushed) if result.flushed else {}),
        "error_code": result.failure and result.failure.code,
    }


def _say_sync(result: SyncResult, adopted: int, left: Mapping[str, int]) -> None:
    if adopted:
        say(f"Adopted {counted_memories(adopted)}.")
    if result.pulled is not None:
        say(f"Brought in {counted_memories(result.pulled)} of {result.project} from Honcho.")
    elif not result.failure:
        say("Honcho is not set up: nothing to bring in.")
    if result.erased:
        say(f"Erased {counted_memories(result.erased)} that you forgot on another machine.")
    if result.lost:
        note(
            f"Honcho no longer has {counted_memories(result.lost)} of this project. "
            "`dsh-honcho sync --upload` sends them again."
        )
    if result.holding_forgotten:
        note(
            f"Honcho holds text that you have forgotten, in "
            f"{counted(result.holding_forgotten, 'session')}. "
            "`dsh-honcho forget --remote` deletes it."
        )
    if result.flushed:
        queued = counted(result.queued, "delivery", "deliveries")
        say(f"Queued {queued}. {flush_summary(result.flushed)}")
    for ids, count in left.items():
        note(
            f"Left {counted_memories(count)} under {ids}. "
            f"If that is you, run `dsh-honcho sync --adopt {ids}`."
        )
