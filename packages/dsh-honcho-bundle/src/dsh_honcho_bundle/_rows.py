"""Converts memories and tombstones to the JSON rows that `export` and `--json` print."""

from datetime import UTC, datetime
from typing import Literal

from dsh_honcho import Json, Record
from dsh_honcho_sdk import Tombstone

RoleName = Literal["user", "assistant", "note", "correction", "digest"]
"""The roles that a row may have. Cards are neither imported nor exported."""
FORGOTTEN = "forgotten"
"""The role of a tombstone's row."""
UNKNOWN_TIME = datetime(1970, 1, 1, tzinfo=UTC)


def kind_of(record: Record) -> str:
    """Name what a memory is, and where it was imported from. A digest item is a summary."""
    if record.item:
        return f"summary: {record.item.kind}"
    if record.origin:
        return f"{record.role} ({record.origin})"
    by_agent = not record.by_human and record.role not in ("assistant", "card")
    return f"agent {record.role}" if by_agent else record.role


def to_row(record: Record) -> Json:
    """Return the fields of `record`, with `supersedes` only if it replaces another memory."""
    row: Json = {
        "project": record.scope.project,
        "session": record.session,
        "role": record.role,
        "text": record.text,
        "created_at": record.created_at.isoformat(),
        "source_id": record.source_id,
        "created_by_peer": record.created_by_peer,
        "observer": record.observer,
        "observed": record.scope.human,
    }
    if item := record.item:
        row |= {"kind": item.kind, "sources": list(item.sources)}
        row |= {"quote": item.quote} if item.quote else {}
    return row if record.supersedes is None else {**row, "supersedes": record.supersedes}


def to_shared_row(record: Record) -> Json:
    """Return a row without the human's peer ids, so that an import files it under its own user."""
    omits = {"observed": True, "observer": not record.origin, "created_by_peer": record.by_human}
    return {name: value for name, value in to_row(record).items() if not omits.get(name)}


def tombstone_row(tombstone: Tombstone) -> Json:
    """Return a forgotten memory's ids. The row has the usual fields, and an empty text."""
    row = {
        "project": tombstone.scope.project,
        "session": tombstone.session or "",
        "role": FORGOTTEN,
        "text": "",
        "created_at": (tombstone.created_at or UNKNOWN_TIME).isoformat(),
        "source_id": tombstone.source_id,
        "created_by_peer": "",
        "observer": "",
        "observed": tombstone.scope.human,
        "trace": tombstone.trace.hex(),
    }
    return row if tombstone.supersedes is None else {**row, "supersedes": tombstone.supersedes}
