"""Tombstones: what is kept of a forgotten memory, so that it can never be stored again."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from sqlite3 import Connection
from typing import Any, Self

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._store.keys import ensure_scope, from_micros, is_derived, scope_key, to_micros

_COLUMNS = "f.source_id, f.trace, f.heir, f.session, f.created_at, f.delivery_id"
_JOINED = "forgotten f CROSS JOIN scopes s ON s.id = f.scope"
# A session has a cursor for as long as the mirror finds it in Honcho.
_IS_LOST = (
    "NOT EXISTS (SELECT 1 FROM cursors c WHERE (c.destination, c.scope, c.session) ="
    " (tombstone_deliveries.destination, tombstone_deliveries.scope, honcho_session))"
)


@dataclass(frozen=True, slots=True)
class Tombstone:
    """The ids of a forgotten memory, and none of its text."""

    scope: Scope
    source_id: str
    trace: bytes = b""
    """A digest that recognizes the memory under another id. See `trace_of`."""
    supersedes: str | None = None
    """The id that a correction of the forgotten memory should supersede instead."""
    # The remaining fields are None in a tombstone written with store format 1.
    session: str | None = None
    created_at: datetime | None = None
    delivery_id: str | None = None

    @classmethod
    def of(cls, record: Record) -> Self:
        # Corrections of a turn are independent of each other. Those of a note stay linked to it,
        # because a later one replaces an earlier one if both change the same part of the note.
        supersedes = None if record.is_turn else record.supersedes or record.source_id
        return cls(
            record.scope,
            record.source_id,
            trace_of(record),
            supersedes,
            record.session,
            record.created_at,
            record.delivery_id,
        )

    def names(self, record: Record) -> bool:
        """Return whether this is the record's own tombstone. Unrelated imports can share an id."""
        if self.source_id != record.source_id:
            return False
        if is_derived(self.source_id):
            return True
        if self.created_at is None:
            return self.trace in (b"", _short_trace_of(record))
        return (self.session, self.created_at) == (record.session, record.created_at)


def trace_of(record: Record) -> bytes:
    """Hash the session, role and time of a record. The same text said later hashes differently.

    Imported rows can share a time, so a 32-bit check of the text tells them apart.
    """
    return _trace(record, hashlib.sha256(record.text.encode()).hexdigest()[:8] + "/32")


def _short_trace_of(record: Record) -> bytes:
    """Return the trace of release 0.1.0. With a 16-bit check, it can match an unrelated text."""
    return _trace(record, str(zlib.crc32(record.text.encode()) & 0xFFFF))


def _trace(record: Record, check: str) -> bytes:
    identity = f"{record.session}\n{record.role}\n{record.created_at.timestamp()}\n{check}"
    return hashlib.sha256(identity.encode()).digest()[:16]


def add(db: Connection, tombstone: Tombstone) -> None:
    """Store a tombstone. If it is already stored, only fill in what version 1 did not keep."""
    time = tombstone.created_at
    db.execute(
        "INSERT INTO forgotten VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET trace = CASE WHEN created_at IS NULL AND excluded.created_at IS NOT NULL"
        " AND length(excluded.trace) THEN excluded.trace ELSE trace END,"
        " session = coalesce(session, excluded.session),"
        " created_at = coalesce(created_at, excluded.created_at),"
        " delivery_id = coalesce(delivery_id, excluded.delivery_id)",
        (
            *(ensure_scope(db, tombstone.scope), tombstone.source_id, tombstone.trace),
            *(tombstone.supersedes, tombstone.session, time and to_micros(time)),
            tombstone.delivery_id,
        ),
    )


def copy(db: Connection, source: Scope, target: Scope) -> None:
    """Make `target` refuse what `source` has forgotten, except ids that `target` uses."""
    db.execute(
        "INSERT OR IGNORE INTO forgotten"
        " SELECT :target, source_id, trace, heir, session, created_at, NULL FROM forgotten f"
        " WHERE scope = :source AND NOT EXISTS"
        " (SELECT 1 FROM memories WHERE scope = :target AND source_id = f.source_id)",
        {"source": scope_key(db, source), "target": ensure_scope(db, target)},
    )


def has(db: Connection, scope: Scope, source_id: str) -> bool:
    select = "SELECT 1 FROM forgotten WHERE scope = ? AND source_id = ?"
    return db.execute(select, (scope_key(db, scope), source_id)).fetchone() is not None


def first_with_prefix(db: Connection, scope: Scope, prefix: str) -> list[str]:
    """List the first two forgotten ids that start with `prefix`."""
    rows = db.execute(
        "SELECT source_id FROM forgotten WHERE scope = ? AND source_id >= ? AND source_id < ?"
        " ORDER BY source_id LIMIT 2",
        (scope_key(db, scope), prefix, prefix + "\U0010ffff"),
    )
    return [id_ for (id_,) in rows]


def of_project(db: Connection, workspace: str, project: str) -> list[Tombstone]:
    """List the project's tombstones, whatever their human."""
    rows = db.execute(
        f"SELECT s.human, {_COLUMNS} FROM scopes s CROSS JOIN forgotten f ON f.scope = s.id"
        " WHERE workspace = ? AND project = ? ORDER BY f.created_at, f.source_id",
        (workspace, project),
    )
    return [_to_tombstone(Scope(workspace, human, project), row) for human, *row in rows]


def without_forgotten(db: Connection, records: Iterable[Record]) -> list[Record]:
    """Drop forgotten records, and relink corrections whose targets are forgotten."""
    return _without(db, records, covers)


def without_blocked(db: Connection, records: Iterable[Record]) -> list[Record]:
    """Drop the new records that must not be added, and relink as `without_forgotten` does."""
    return _without(db, records, blocks)


def _without(
    db: Connection, records: Iterable[Record], is_dropped: Callable[[Connection, Record], bool]
) -> list[Record]:
    if not db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone():
        return list(records)
    return [
        relinked(db, record)
        for record in records
        if not (is_dropped(db, record) or cites_forgotten(db, record))
    ]


def cites_forgotten(db: Connection, record: Record) -> bool:
    """Return whether `record` is a digest item that cites a forgotten turn."""
    return record.item is not None and any(has(db, record.scope, s) for s in record.item.sources)


def covers(db: Connection, record: Record) -> bool:
    """Return whether `record` is forgotten, even if it now comes with another id or peer."""
    row = db.execute(
        f"SELECT {_COLUMNS} FROM forgotten f WHERE scope = ? AND source_id = ?",
        (scope_key(db, record.scope), record.source_id),
    ).fetchone()
    has_its_own = row is not None and _to_tombstone(record.scope, row).names(record)
    return has_its_own or _has_traces(db, record, trace_of(record))


def blocks(db: Connection, record: Record) -> bool:
    """Return whether `record` may have been forgotten.

    A match can be wrong, so it is enough to refuse a new record, but not to delete a stored one.
    """
    traces = trace_of(record), _short_trace_of(record)
    return has(db, record.scope, record.source_id) or _has_traces(db, record, *traces)


def _has_traces(db: Connection, record: Record, *traces: bytes) -> bool:
    """Return whether the project has a tombstone with one of `traces`, and lacks the record."""
    select = f"SELECT 1 FROM {_JOINED} WHERE trace = ? AND project = ?"
    stored = "SELECT 1 FROM memories WHERE scope = ? AND source_id = ?"
    return (
        any(db.execute(select, (trace, record.scope.project)).fetchone() for trace in traces)
        and not db.execute(stored, (scope_key(db, record.scope), record.source_id)).fetchone()
    )


def relinked(db: Connection, record: Record) -> Record:
    """Make a correction of a forgotten correction supersede what that one superseded."""
    select = "SELECT heir FROM forgotten WHERE scope = ? AND source_id = ?"
    target, visited = record.supersedes, set()
    while target is not None and target not in visited:
        visited.add(target)
        row = db.execute(select, (scope_key(db, record.scope), target)).fetchone()
        target = row[0] if row else target
    return record if target == record.supersedes else replace(record, supersedes=target)


def queue(db: Connection, destination: str, tombstone: Tombstone) -> None:
    """Store a tombstone and queue it for Honcho, unless Honcho is known to have it."""
    add(db, tombstone)
    db.execute(
        "INSERT INTO tombstone_deliveries VALUES (?, ?, ?, NULL)"
        f" ON CONFLICT DO UPDATE SET honcho_session = NULL WHERE {_IS_LOST}",
        (destination, scope_key(db, tombstone.scope), tombstone.source_id),
    )


def queue_lost(db: Connection, destination: str, scope: Scope) -> None:
    """Queue again the tombstones that Honcho no longer has."""
    db.execute(
        "UPDATE tombstone_deliveries SET honcho_session = NULL"
        f" WHERE destination = ? AND scope = ? AND {_IS_LOST}",
        (destination, scope_key(db, scope)),
    )


def unsent(db: Connection, destination: str) -> list[Tombstone]:
    """List the tombstones that wait to be sent, grouped by scope."""
    rows = db.execute(
        f"SELECT workspace, human, project, {_COLUMNS}"
        " FROM tombstone_deliveries d INDEXED BY unsent_tombstones"
        " CROSS JOIN forgotten f USING (scope, source_id) CROSS JOIN scopes s ON s.id = f.scope"
        " WHERE destination = ? AND honcho_session IS NULL ORDER BY d.scope, d.source_id",
        (destination,),
    )
    return [_to_tombstone(Scope(*row[:3]), row[3:]) for row in rows]


def set_sent(
    db: Connection, destination: str, tombstones: Iterable[Tombstone], honcho_session: str
) -> None:
    db.executemany(
        "REPLACE INTO tombstone_deliveries VALUES (?, ?, ?, ?)",
        [(destination, scope_key(db, t.scope), t.source_id, honcho_session) for t in tombstones],
    )


def _to_tombstone(scope: Scope, row: Sequence[Any]) -> Tombstone:
    source_id, trace, supersedes, session, micros, delivery_id = row
    created_at = None if micros is None else from_micros(micros)
    return Tombstone(scope, source_id, trace, supersedes, session, created_at, delivery_id)
