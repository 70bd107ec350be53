"""Records in and out of the store."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from sqlite3 import Connection
from typing import Any

from dsh_honcho import Filter, InputError, Record, Scope
from dsh_honcho_sdk._store import passages, tombstones

COLUMNS = (
    "m.session, m.source_id, m.delivery_id, m.role, m.text, m.created_at, m.created_by_peer,"
    " m.observer, m.supersedes, m.shared"
)
"""What `to_record` reads, from `memories m`."""

SCOPES = "SELECT id, workspace, human, project FROM scopes"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def to_micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def to_record(scope: Scope, row: Sequence[Any]) -> Record:
    session, source_id, delivery_id, role, text, micros, *rest = row
    return Record(scope, session, source_id, delivery_id, role, text, from_micros(micros), *rest)


def scope_key(db: Connection, scope: Scope) -> int:
    """Give the row id of `scope`, or 0, which matches nothing, if it has never been written."""
    row = db.execute(
        "SELECT id FROM scopes WHERE (workspace, human, project) = (?, ?, ?)",
        (scope.workspace, scope.human, scope.project),
    ).fetchone()
    return int(row[0]) if row else 0


def ensure_scope(db: Connection, scope: Scope) -> int:
    """Give the row id of `scope`, adding the row if there is none."""
    return scope_key(db, scope) or int(
        db.execute(
            "INSERT INTO scopes (workspace, human, project) VALUES (?, ?, ?) RETURNING id",
            (scope.workspace, scope.human, scope.project),
        ).fetchone()[0]
    )


def add(db: Connection, records: Iterable[Record]) -> list[Record]:
    """Store and index the records that are neither known nor forgotten, and return those."""
    added = []
    for record in tombstones.sift(db, records):
        key, micros = ensure_scope(db, record.scope), to_micros(record.created_at)
        row = db.execute(
            "INSERT INTO memories (scope, session, source_id, delivery_id, role, text, created_at,"
            " created_by_peer, observer, supersedes, shared)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id",
            (
                *(key, record.session, record.source_id, record.delivery_id, record.role),
                *(record.text, micros, record.created_by_peer, record.observer, record.supersedes),
                record.shared,
            ),
        ).fetchone()
        if row:
            passages.add(db, key, row[0], record, micros)
            added.append(record)
    return added


def remove(db: Connection, scope: Scope, source_ids: Iterable[str]) -> None:
    """Take memories out of the store and out of its index."""
    key = scope_key(db, scope)
    delete = "DELETE FROM memories WHERE scope = ? AND source_id = ?"
    db.executemany(delete, [(key, source_id) for source_id in source_ids])
    passages.remove_orphans(db, key)


def forget(db: Connection, scope: Scope, records: Sequence[Record]) -> None:
    """Remove memories so that `add` refuses them, and close the gaps in chains of corrections."""
    key = ensure_scope(db, scope)
    for record in records:
        tombstones.add(db, key, record)
    remove(db, scope, [record.source_id for record in records])
    for correction in select(db, scope, "role = 'correction'"):
        if (target := tombstones.relinked(db, correction).supersedes) != correction.supersedes:
            update = "UPDATE memories SET supersedes = ? WHERE scope = ? AND source_id = ?"
            db.execute(update, (target, key, correction.source_id))


def inherit_forgotten(db: Connection, source: Scope, target: Scope) -> None:
    """Have `target` refuse all that `source` has forgotten."""
    tombstones.copy(db, scope_key(db, source), ensure_scope(db, target))


def exists(db: Connection, scope: Scope) -> bool:
    return bool(select(db, scope, "true LIMIT 1"))


def of_delivery(db: Connection, scope: Scope, delivery_id: str) -> tuple[Record, ...]:
    """Read what was written together: a prompt before its reply."""
    records = select(db, scope, "delivery_id = ?", delivery_id)
    return tuple(sorted(records, key=lambda record: record.role == "assistant"))


def has(db: Connection, scope: Scope, source_id: str) -> bool:
    return bool(select(db, scope, "source_id = ?", source_id))


def select(db: Connection, scope: Scope, condition: str, *values: object) -> list[Record]:
    """Read the records of `scope` that meet an SQL condition on `memories m`."""
    rows = db.execute(
        f"SELECT {COLUMNS} FROM memories m WHERE m.scope = ? AND {condition}",
        (scope_key(db, scope), *values),
    )
    return [to_record(scope, row) for row in rows]


def starting(db: Connection, scope: Scope, prefix: str) -> list[Record]:
    """Read the first two records whose `source_id` starts with `prefix`."""
    condition = "source_id >= ? AND source_id < ? ORDER BY source_id LIMIT 2"
    usable = prefix and prefix.isprintable()
    return select(db, scope, condition, prefix, prefix + "\U0010ffff") if usable else []


def with_prefix(db: Connection, scope: Scope, prefix: str) -> Record:
    """Find the one record whose `source_id` is, or starts with, `prefix`."""
    if not (found := starting(db, scope, prefix)):
        raise unknown_source_id()
    if len(found) > 1 and found[0].source_id != prefix:
        raise ambiguous_id()
    return found[0]


def ambiguous_id() -> InputError:
    return InputError("ambiguous_id", "Several memories' ids start so.", "Give more of the id.")


def unknown_source_id() -> InputError:
    return InputError(
        "unknown_source_id",
        "No memory of this project has that id.",
        "Search for the memory, and use the source_id that comes with it.",
    )


def newest(db: Connection, scope: Scope, filter: Filter, limit: int) -> list[Record]:
    conditions = {
        "created_at >= ?": filter.since and to_micros(filter.since),
        "created_at < ?": filter.until and to_micros(filter.until),
        "role = ?": filter.role,
        "session = ?": filter.session,
    }
    given = {test: value for test, value in conditions.items() if value is not None}
    tests = " AND ".join(["role != 'card'", *given])
    condition = f"{tests} ORDER BY created_at DESC, id DESC LIMIT ?"
    return select(db, scope, condition, *given.values(), limit)


def count_corrections(db: Connection, scope: int) -> tuple[int, int]:
    """Count the corrections, and the superseded memories that are here: one may arrive late."""
    corrections, targets = db.execute(
        "SELECT count(*), count(target.id) FROM memories m INDEXED BY corrections"
        " LEFT JOIN memories target ON target.scope = m.scope AND target.source_id = m.supersedes"
        " WHERE m.scope = ? AND m.role = 'correction'",
        (scope,),
    ).fetchone()
    return corrections, targets


def corrections(db: Connection, scope: Scope) -> list[Record]:
    """Read every correction, after the memories that they supersede."""
    found = select(db, scope, "role = 'correction' ORDER BY id")
    targets = {record.supersedes for record in found} - {record.source_id for record in found}
    return [r for id_ in targets for r in select(db, scope, "source_id = ?", id_)] + found


def summary(db: Connection, scope: Scope) -> tuple[int, datetime | None]:
    """Count the memories of `scope`, and give the time of the newest."""
    count, micros = db.execute(
        "SELECT count(*), max(created_at) FROM memories WHERE scope = ?", (scope_key(db, scope),)
    ).fetchone()
    return count, from_micros(micros) if count else None
