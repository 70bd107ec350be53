"""The commands that list sessions, and show a session or a memory in full."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

import typer

from dsh_honcho import InputError, Json, Record, Scope, short_id
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._rows import kind_of, to_row
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._admin import in_project
from dsh_honcho_bundle.cli._options import AsJson, Limit
from dsh_honcho_bundle.cli._output import (
    Block,
    counted,
    local_time,
    note,
    say,
    say_blocks,
    say_json,
    say_table,
    warn,
)
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk.admin import (
    Admin,
    Conversation,
    Position,
    SessionSummary,
    matched_excerpt,
    readable_text,
)

commands = typer.Typer()

_TITLE_CHARS = 100
_RULE_NUMBER = re.compile(r"(?<=^[0-9a-f]{8})\.\d+$")


@commands.command(epilog=examples("sessions", "sessions --project billing -n 5 --json"))
def sessions(
    limit: Limit = 20,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """List a project's sessions, newest first.

    Each has the status from its digest, or else its first prompt. `show` prints a whole session.
    """
    config = load_config(config_file)
    found = in_project(
        config, project, lambda admin, cli: admin.overview.sessions(cli.caller.scope, limit + 1)
    )
    if as_json:
        say_json([_session_json(each) for each in found[:limit]])
    elif found:
        say_table(("SESSION", "LAST", "TURNS", "ABOUT"), [_row(each) for each in found[:limit]])
    else:
        warn("No sessions in this project. `dsh-honcho projects` lists the others.")
    if not config.provider.local_store:
        note("With localStore = false, new memories are in Honcho only. Use `search`.")
    if len(found) > limit:
        warn(f"These are the newest {limit}. Raise --limit for more.")


@commands.command(epilog=examples("show s-5d41402a | less", "show 3fa85f64 --json"))
def show(
    id: Annotated[
        str,
        typer.Argument(
            metavar="ID", help="A session's or a memory's id, as tables show it, or its start."
        ),
    ],
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Show a session in order, or one memory, in full.

    A session comes with its digest. A prompt comes with its reply, and a digest item with the turns
    that it rests on.
    """

    async def work(admin: Admin, cli: Session) -> tuple[Conversation, Position | None]:
        scope, read = cli.caller.scope, admin.overview.conversation
        found = await _find(admin, scope, id)
        if isinstance(found, str):
            return await read(scope, found, sys.maxsize), None
        if found.index is None:
            return await read(scope, found.record.session, sys.maxsize), found
        return await read(scope, found.record.session, 1, found.index), found

    conversation, position = in_project(load_config(config_file), project, work)
    exchanges, digest = conversation.exchanges, conversation.digest
    if position and (item := position.record.item):
        exchanges = tuple(e for e in exchanges if any(r.source_id in item.sources for r in e))
        digest = (position.record,)
    elif position:
        digest = ()
    records = [record for exchange in exchanges for record in exchange]
    if as_json:
        rows = {"memories": _rows(conversation, records), "digest": _rows(conversation, digest)}
        say_json({"session": _session_json(conversation.session), **rows})
        return
    say(_heading(conversation, position) + "\n")
    in_order = [*digest, *records] if position else [*records, *digest]
    say_blocks([_block(conversation, record) for record in in_order])


async def _find(admin: Admin, scope: Scope, id_: str) -> str | Position:
    """Look for a session with this whole or short id, then a memory, then a session's prefix."""
    with suppress(InputError):
        return await admin.overview.find_session(scope, id_, exact=True)
    try:
        position = await admin.overview.position(scope, _RULE_NUMBER.sub("", id_))
        if position.record.role == "card":
            raise InputError(
                "unknown_id",
                "That id is an artifact card's.",
                "`dsh-honcho artifacts list --json` shows the cards.",
            )
        return position
    except InputError as error:
        if error.code != "unknown_source_id":
            raise
    try:
        return await admin.overview.find_session(scope, id_)
    except InputError as error:
        if error.code != "unknown_session":
            raise
    raise InputError(
        "unknown_id",
        f"No session or memory of {scope.project} has that id.",
        "Use an id as `sessions`, `list` or `search` shows it, with the same --project.",
    )


def _row(session: SessionSummary) -> tuple[str, ...]:
    title = matched_excerpt("", session.title, _TITLE_CHARS)
    about = f"(summary) {title}" if session.is_digested else title
    about = f"({session.origin}) {about}" if session.origin else about
    return session.short_id, local_time(session.last_at), f"{session.turns:,}", about


def _session_json(session: SessionSummary) -> Json:
    return {
        "id": session.id,
        "short_id": session.short_id,
        "first_at": session.first_at.isoformat(),
        "last_at": session.last_at.isoformat(),
        "turns": session.turns,
        "memories": session.memories,
        "title": session.title,
        "is_digested": session.is_digested,
        "origin": session.origin,
    }


def _rows(conversation: Conversation, records: Iterable[Record]) -> list[Json]:
    rows = [to_row(record) for record in records]
    for row in rows:
        if newer := conversation.superseded_by.get(row["source_id"]):
            row["superseded_by"] = [each.source_id for each in newer]
    return rows


def _heading(conversation: Conversation, position: Position | None) -> str:
    session = conversation.session
    if position is None:
        whole = "" if session.id == session.short_id else f" ({session.id})"
        period = dict.fromkeys(map(local_time, (session.first_at, session.last_at)))
        size = (
            counted(session.turns, "turn") if session.turns else counted(conversation.total, "note")
        )
        return f"Session {session.short_id}{whole}\n{size}, {' to '.join(period)}"
    if position.index is None:
        return f"From the digest of session {session.short_id}, with the turns that it rests on"
    return f"Entry {position.index + 1:,} of {conversation.total:,} in session {session.short_id}"


def _block(conversation: Conversation, record: Record) -> Block:
    facts = [record.short_id, local_time(record.created_at), kind_of(record)]
    if record.supersedes:
        facts.append(f"(replaces {short_id(record.supersedes)})")
    if newer := conversation.superseded_by.get(record.source_id):
        verb = "corrected" if record.is_turn else "replaced"
        facts.append(f"({verb} by {', '.join(each.short_id for each in newer)})")
    return Block("  ".join(facts), readable_text(record))
