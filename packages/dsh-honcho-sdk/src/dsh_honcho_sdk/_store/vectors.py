"""The stored vectors. Passages are embedded in order, so those after the last vector lack one."""

import json
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Scope
from dsh_honcho_sdk._store.keys import all_scopes, scope_key

_EMBEDDED = "SELECT coalesce(max(number), 0) FROM vectors WHERE scope = s.id AND model = :model"
_MISSING = f"scopes s CROSS JOIN passages p ON p.scope = s.id AND p.number > ({_EMBEDDED})"


class Unembedded(NamedTuple):
    """A passage that has no vector yet."""

    scope: int
    number: int
    text: str


def backlogs(
    db: Connection, model: int, scopes: Collection[Scope] | None = None, limit: int = -1
) -> dict[int, int]:
    """Count the passages without a vector, up to `limit`, by the key of each scope that has any."""
    select = f"SELECT count(*) FROM (SELECT 1 FROM {_MISSING} WHERE s.id = :scope LIMIT :limit)"
    keys = all_scopes(db) if scopes is None else [scope_key(db, scope) for scope in scopes]
    values = {"model": model, "limit": limit}
    return {key: n for key in keys for (n,) in db.execute(select, values | {"scope": key}) if n}


def backlog_of_newest(db: Connection, model: int, scope: int, memories: int) -> int:
    """Count the passages without a vector that belong to the last `memories` written to `scope`."""
    counts = db.execute(
        f"SELECT count(*) FROM {_MISSING} WHERE s.id = :scope"
        " GROUP BY p.memory ORDER BY p.memory DESC LIMIT :limit",
        {"model": model, "scope": scope, "limit": memories},
    )
    return sum(count for (count,) in counts)


def missing(db: Connection, model: int, scope: int | None, limit: int) -> list[Unembedded]:
    """Return the next passages to embed, of one scope or of any."""
    rows = db.execute(
        f"SELECT s.id, p.number, substr(m.text, p.start + 1, p.stop - p.start) FROM {_MISSING}"
        " CROSS JOIN memories m ON m.id = p.memory WHERE s.id = coalesce(:scope, s.id)"
        " ORDER BY s.id, p.number LIMIT :limit",
        {"model": model, "scope": scope, "limit": limit},
    )
    return [Unembedded(*row) for row in rows]


def after(
    db: Connection, model: int, scope: int, number: int, limit: int
) -> list[tuple[int, bytes]]:
    """Read the next passage numbers after `number` that have a vector, each with its vector."""
    return db.execute(
        "SELECT number, vector FROM vectors WHERE scope = ? AND model = ? AND number > ?"
        " ORDER BY number LIMIT ?",
        (scope, model, number, limit),
    ).fetchall()


def of_passages(
    db: Connection, model: int, scope: int, numbers: Sequence[int]
) -> list[tuple[int, bytes]]:
    """Read those of `numbers` that have a vector, each with its vector."""
    return db.execute(
        "SELECT number, vector FROM vectors"
        " WHERE scope = ? AND model = ? AND number IN (SELECT value FROM json_each(?))",
        (scope, model, json.dumps(numbers)),
    ).fetchall()


def add(
    db: Connection, model: int, passages: Sequence[Unembedded], vectors: Sequence[bytes]
) -> None:
    """Store vectors, skipping passages that another process has removed or embedded meanwhile."""
    db.executemany(
        "INSERT OR IGNORE INTO vectors"
        " SELECT scope, ?, number, ? FROM passages WHERE scope = ? AND number = ?",
        [(model, v, p.scope, p.number) for p, v in zip(passages, vectors, strict=True)],
    )
