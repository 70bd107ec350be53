"""The stored vectors. Passages are embedded newest first, and `progress` records which are done."""

import json
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Scope
from dsh_honcho_sdk._store import passages, progress
from dsh_honcho_sdk._store.keys import all_scopes, scope_key

JUST_WRITTEN = 64
"""A scope's newest passages, up to this many, are embedded before any backlog."""

Moment = tuple[int, int]
"""A memory's time and row id, which order memories by when they were said."""
END_OF_TIME: Moment = (2**63 - 1, 0)


class Unembedded(NamedTuple):
    """A passage that has no vector yet."""

    scope: int
    number: int
    text: str


class Backlog(NamedTuple):
    """The passages of a scope that have no vector. Sizes include removed passages among them."""

    scope: int
    size: int
    just_written: int
    latest_memory: int
    """The row id of the memory that holds the newest such passage. Higher means written later."""


def job(model: int) -> str:
    """Return the job name under which `progress` records the passages embedded with `model`."""
    return f"vectors {model}"


def backlogs(db: Connection, model: int, scopes: Collection[Scope] | None = None) -> list[Backlog]:
    """List the backlog of each of `scopes`, or of all scopes, that has one."""
    found = []
    for key in all_scopes(db) if scopes is None else {scope_key(db, scope) for scope in scopes}:
        if ranges := progress.pending(db, key, job(model)):
            select = "SELECT memory FROM passages WHERE scope = ? AND number = ?"
            (memory,) = db.execute(select, (key, ranges[0][1])).fetchone()
            start = passages.counters(db, key)[0] - JUST_WRITTEN + 1
            recent = ((max(first, start), last) for first, last in ranges if last >= start)
            found.append(Backlog(key, progress.size(ranges), progress.size(recent), memory))
    return found


def missing(db: Connection, model: int, scope: int | None, limit: int) -> list[Unembedded]:
    """Return the newest passages without a vector, of one scope or of each scope.

    A `limit` of -1 means all of them.
    """
    return [
        Unembedded(key, number, text)
        for key in (all_scopes(db) if scope is None else [scope])
        for number, text, *_ in passages.newest_in(
            db, key, progress.pending(db, key, job(model)), limit
        )
    ]


def missing_by_time(
    db: Connection, model: int, scope: int, limit: int, until: Moment
) -> tuple[list[Unembedded], Moment]:
    """Return the newest passages without a vector up to `until`, and the next call's `until`.

    They are ordered by time, since an import can store sessions in any order.
    """
    rows = db.execute(
        "SELECT number, substr(text, start + 1, stop - start), created_at, m.id"
        " FROM memories m INDEXED BY memories_by_time CROSS JOIN passages p ON p.memory = m.id"
        " WHERE m.scope = ?1 AND (created_at, m.id) <= (?2, ?3) AND number > coalesce("
        "  (SELECT last FROM progress WHERE scope = ?1 AND job = ?4 AND first <= number"
        "   ORDER BY first DESC LIMIT 1), 0)"
        " ORDER BY created_at DESC, m.id DESC LIMIT ?5",
        (scope, *until, job(model), limit),
    ).fetchall()
    return [Unembedded(scope, *row[:2]) for row in rows], rows[-1][2:] if rows else END_OF_TIME


def of_passages(
    db: Connection, model: int, scope: int, numbers: Sequence[int]
) -> tuple[list[int], bytes]:
    """Return those of `numbers` that have a vector, and their concatenated vectors."""
    found, packed = db.execute(
        "SELECT json_group_array(number), CAST(group_concat(vector, '') AS BLOB)"
        " FROM json_each(?) CROSS JOIN vectors ON (scope, model, number) = (?, ?, value)",
        (json.dumps(numbers), scope, model),
    ).fetchone()
    return json.loads(found), packed or b""


def add(db: Connection, model: int, batch: Sequence[Unembedded], vectors: Sequence[bytes]) -> None:
    """Store vectors, skipping passages that another process has removed or embedded meanwhile."""
    db.executemany(
        "INSERT OR IGNORE INTO vectors"
        " SELECT scope, ?, number, ? FROM passages WHERE scope = ? AND number = ?",
        # In ascending order, so that SQLite fills its pages.
        sorted(
            ((model, v, p.scope, p.number) for p, v in zip(batch, vectors, strict=True)),
            key=lambda row: row[2:],
        ),
    )
    for scope in {passage.scope for passage in batch}:
        progress.mark_each(db, scope, job(model), (p.number for p in batch if p.scope == scope))


def mark_stored(db: Connection) -> None:
    """Record as embedded every passage that has a vector."""
    for scope, model, numbers in db.execute(
        "SELECT scope, model, json_group_array(number) FROM vectors GROUP BY scope, model"
    ).fetchall():
        progress.mark_each(db, scope, job(model), json.loads(numbers))
