"""The stored vectors. Passages are embedded newest first, and `progress` records which are done."""

import json
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Scope
from dsh_honcho_sdk._store import passages, progress
from dsh_honcho_sdk._store.keys import all_scopes, scope_key


class Unembedded(NamedTuple):
    """A passage that has no vector yet."""

    scope: int
    number: int
    text: str


class Backlog(NamedTuple):
    """The passages of a scope that have no vector. Sizes include removed passages among them."""

    scope: int
    size: int
    latest_size: int
    """The size of the newest run of them. A new turn usually makes a run of its own."""
    latest_memory: int
    """The row id of the newest one's memory, which orders the writes of all scopes."""


def job(model: int) -> str:
    """Name the job of embedding with `model`, for `progress`."""
    return f"vectors {model}"


def backlogs(db: Connection, model: int, scopes: Collection[Scope] | None = None) -> list[Backlog]:
    """List the backlog of each of `scopes`, or of all scopes, that has one."""
    found = []
    for key in all_scopes(db) if scopes is None else {scope_key(db, scope) for scope in scopes}:
        if ranges := progress.pending(db, key, job(model)):
            select = "SELECT memory FROM passages WHERE scope = ? AND number = ?"
            (memory,) = db.execute(select, (key, ranges[0][1])).fetchone()
            found.append(Backlog(key, progress.size(ranges), progress.size(ranges[:1]), memory))
    return found


def missing(db: Connection, model: int, scope: int | None, limit: int) -> list[Unembedded]:
    """Return the newest passages to embed, of one scope or of each. A `limit` of -1 means all."""
    return [
        Unembedded(key, number, text)
        for key in (all_scopes(db) if scope is None else [scope])
        for number, text, *_ in passages.newest_in(
            db, key, progress.pending(db, key, job(model)), limit
        )
    ]


def of_passages(
    db: Connection, model: int, scope: int, numbers: Sequence[int]
) -> list[tuple[int, bytes]]:
    """Read those of `numbers` that have a vector, each with its vector."""
    return db.execute(
        "SELECT number, vector FROM vectors"
        " WHERE scope = ? AND model = ? AND number IN (SELECT value FROM json_each(?))",
        (scope, model, json.dumps(numbers)),
    ).fetchall()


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
