"""Reads and writes the `memories` table.

When SQLite deletes or resizes a row it moves other rows between pages, and leaves stale copies of
them that `secure_delete` does not clear. A text could then be erased only by rewriting the whole
table. So rows of `memories` are only ever appended, overwritten at the same size, or blanked.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from sqlite3 import Connection
from typing import Any

from dsh_honcho import DigestItem, Filter, InputError, Record, Scope, delivery_id
from dsh_honcho_sdk._store import passages, rules, tombstones
from dsh_honcho_sdk._store.keys import all_scopes, ensure_scope, from_micros, scope_key, to_micros

_COLUMNS = (
    "m.session, m.source_id, m.delivery_id, m.role, m.text, m.created_at, m.created_by_peer,"
    " m.observer, m.supersedes, m.shared, m.item"
)
"""The columns of `memories m` that `_to_record` expects."""

_OF_PROJECT = "m.scope = s.id AND s.workspace = ? AND s.project = ? AND m.role != 'card'"


def _to_record(scope: Scope, row: Sequence[Any]) -> Record:
    session, source_id, delivery_id, role, text, micros, *rest, item = row
    record = Record(scope, session, source_id, delivery_id, role, text, from_micros(micros), *rest)
    return replace(record, item=_to_item(**json.loads(item))) if item else record


def _to_item(sources: list[str], **fields: Any) -> DigestItem:
    return DigestItem(sources=tuple(sources), **fields)


def add(db: Connection, records: Iterable[Record]) -> list[Record]:
    """Store and index the records that are neither known nor forgotten, and return those."""
    return insert(db, tombstones.without_blocked(db, records))


def insert(db: Connection, records: Iterable[Record]) -> list[Record]:
    """Like `add`, but ignore tombstones. A memory that is only being rewritten must not be lost."""
    added = []
    for record in records:
        key, micros = ensure_scope(db, record.scope), to_micros(record.created_at)
        row = db.execute(
            "INSERT INTO memories (scope, session, source_id, delivery_id, role, text, created_at,"
            " created_by_peer, observer, supersedes, shared, item)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id",
            (
                *(key, record.session, record.source_id, record.delivery_id, record.role),
                *(record.text, micros, record.created_by_peer, record.observer, record.supersedes),
                *(record.shared, record.item and json.dumps(asdict(record.item))),
            ),
        ).fetchone()
        if row:
            passages.add(db, key, row[0], record, micros)
            rules.add(db, key, row[0], record)
            _rescan_quoted(db, record)
            added.append(record)
    return added


def _rescan_quoted(db: Connection, changed: Record) -> None:
    """Rescan the quoted prompt for rules if `changed` is a digest rule, or supersedes one."""
    target = get(db, changed.scope, changed.supersedes) if changed.supersedes else None
    for each in filter(None, (changed, target)):
        if each.item and each.item.quote:
            rules.rescan_session(db, each.scope, each.session, each.item.quote)


def mark_trusted(db: Connection, record: Record) -> None:
    """Make the human the author of a memory that came from a file, and find its rules."""
    key = scope_key(db, record.scope)
    (memory,) = db.execute(
        "UPDATE memories SET created_by_peer = ? WHERE scope = ? AND source_id = ? RETURNING id",
        (record.scope.human, key, record.source_id),
    ).fetchone()
    rules.add(db, key, memory, replace(record, created_by_peer=record.scope.human))


def remove(db: Connection, scope: Scope, source_ids: Iterable[str]) -> None:
    """Blank the rows of memories, and take them out of the index."""
    key, listed = scope_key(db, scope), json.dumps(list(source_ids))
    is_listed = "source_id IN (SELECT value FROM json_each(?))"
    referring = _select(db, scope, f"{is_listed} AND +role IN ('digest', 'correction')", listed)
    blanked = db.execute(
        "UPDATE memories SET scope = -1, source_id = id, session = '', delivery_id = '', role = '',"
        " created_at = 0, created_by_peer = '', observer = '', supersedes = NULL, text = '',"
        f" shared = NULL, item = NULL WHERE scope = ? AND {is_listed} RETURNING id",
        (key, listed),
    ).fetchall()
    if blanked:
        passages.remove(db, key, [id_ for (id_,) in blanked])
        rules.remove(db, key, [id_ for (id_,) in blanked])
    for record in referring:
        _rescan_quoted(db, record)


def relink_corrections(
    db: Connection, scope: Scope, target_of: Callable[[Record], str | None]
) -> list[Record]:
    """Make corrections and items supersede the id that `target_of` gives. Return those changed."""
    linked = [
        *_select(db, scope, "role = 'correction' ORDER BY id"),
        *replacing_items(db, scope),
    ]
    changed = [
        replace(correction, supersedes=target)
        for correction in linked
        if (target := target_of(correction)) != correction.supersedes
    ]
    remove(db, scope, [correction.source_id for correction in changed])
    return insert(db, changed)


def digest_items(db: Connection, scope: Scope, session: str) -> list[Record]:
    """Read the digest items of a session, in the order in which they were stored."""
    rows = db.execute(
        f"SELECT {_COLUMNS} FROM memories m INDEXED BY digest_items"
        " WHERE scope = ? AND session = ? AND role = 'digest' ORDER BY id",
        (scope_key(db, scope), session),
    )
    return [_to_record(scope, row) for row in rows]


def replacing_items(db: Connection, scope: Scope) -> list[Record]:
    return _select(db, scope, "role = 'digest' AND supersedes NOT NULL")


def items_citing(db: Connection, records: Iterable[Record]) -> list[Record]:
    """Read the digest items that cite any of `records`."""
    ids: defaultdict[tuple[Scope, str], set[str]] = defaultdict(set)
    for record in records:
        ids[record.scope, record.session].add(record.source_id)
    return [
        each
        for (scope, session), cited in ids.items()
        for each in digest_items(db, scope, session)
        if each.item and not cited.isdisjoint(each.item.sources)
    ]


def superseding(db: Connection, scope: Scope, ids: list[str]) -> dict[str, tuple[Record, ...]]:
    """Map each superseded id in `ids` to the corrections and digest items that supersede it."""
    found: defaultdict[str, tuple[Record, ...]] = defaultdict(tuple)
    for role, index in (("correction", "corrections"), ("digest", "digest_items")):
        for row in db.execute(
            f"SELECT {_COLUMNS} FROM memories m INDEXED BY {index} WHERE scope = ?"
            f" AND role = '{role}' AND supersedes IN (SELECT value FROM json_each(?)) ORDER BY id",
            (scope_key(db, scope), json.dumps(ids)),
        ):
            record = _to_record(scope, row)
            found[record.supersedes or ""] += (record,)
    return dict(found)


def of_session(db: Connection, scope: Scope, session: str) -> list[Record]:
    """Read the memories of a session, oldest first."""
    return _select(db, scope, "session = ? ORDER BY created_at, id", session, one_session=True)


def at_time(db: Connection, scope: Scope, time: datetime, after: int = 0) -> dict[int, Record]:
    """Read the memories that have exactly this time, by row id, starting after the row `after`."""
    rows = db.execute(
        f"SELECT id, {_COLUMNS} FROM memories m INDEXED BY memories_by_time"
        " WHERE scope = ? AND created_at = ? AND id > ? ORDER BY id",
        (scope_key(db, scope), to_micros(time), after),
    )
    return {id_: _to_record(scope, row) for id_, *row in rows}


def of_passages(db: Connection, scope: Scope, numbers: Sequence[int]) -> Iterator[Record]:
    """Read the memories that hold some passages, each once, in the order of `numbers`."""
    key = scope_key(db, scope)
    holders = db.execute(
        "SELECT memory FROM json_each(?) CROSS JOIN passages ON scope = ? AND number = value",
        (json.dumps(numbers), key),
    )
    for (id_,) in dict.fromkeys(holders):
        row = db.execute(f"SELECT {_COLUMNS} FROM memories m WHERE id = ?", (id_,)).fetchone()
        yield _to_record(scope, row)


def exists(db: Connection, scope: Scope) -> bool:
    return bool(_select(db, scope, "true LIMIT 1"))


def of_delivery(db: Connection, scope: Scope, delivery_id: str) -> tuple[Record, ...]:
    """Read the records of one delivery, with a prompt before its reply."""
    return prompt_first(_select(db, scope, "delivery_id = ?", delivery_id))


def by_delivery(records: Iterable[Record]) -> dict[str, tuple[Record, ...]]:
    """Group records by their delivery id, each record once and a prompt before its reply."""
    grouped: dict[str, dict[str, Record]] = {}
    for record in records:
        grouped.setdefault(record.delivery_id, {})[record.source_id] = record
    return {id_: prompt_first(group.values()) for id_, group in grouped.items()}


def prompt_first(records: Iterable[Record]) -> tuple[Record, ...]:
    return tuple(sorted(records, key=lambda record: record.role == "assistant"))


def has(db: Connection, scope: Scope, source_id: str) -> bool:
    return get(db, scope, source_id) is not None


def get(db: Connection, scope: Scope, source_id: str) -> Record | None:
    return next(iter(_select(db, scope, "source_id = ?", source_id)), None)


def of_scope(db: Connection, scope: Scope) -> list[Record]:
    """Read all the memories of `scope`, in the order in which they were stored."""
    return _select(db, scope, "true ORDER BY id")


def of_peer(db: Connection, scope: Scope, peer: str) -> list[Record]:
    """Read the memories that have `peer` as their human, observer or author."""
    return _select(db, scope, "? IN (?, observer, created_by_peer)", peer, scope.human)


def every_row(db: Connection) -> Iterator[tuple[int, int, Record]]:
    """Yield the row id, scope key and record of each row. The store must have no blanked rows."""
    scopes = all_scopes(db)
    for id_, key, *row in db.execute(f"SELECT id, scope, {_COLUMNS} FROM memories m ORDER BY id"):
        yield id_, key, _to_record(scopes[key], row)


def project_row_ids(db: Connection, workspace: str, project: str) -> list[int]:
    """List the row ids of a project's memories, of any human, without the cards."""
    select = f"SELECT m.id FROM scopes s CROSS JOIN memories m ON {_OF_PROJECT} ORDER BY m.id"
    return [id_ for (id_,) in db.execute(select, (workspace, project))]


def project_rows(db: Connection, workspace: str, project: str, ids: list[int]) -> list[Record]:
    """Read some of the rows that `project_row_ids` listed, skipping any removed since."""
    rows = db.execute(
        f"SELECT s.human, {_COLUMNS} FROM json_each(?) wanted"
        " CROSS JOIN memories m ON m.id = wanted.value"
        f" CROSS JOIN scopes s ON {_OF_PROJECT} ORDER BY wanted.key",
        (json.dumps(ids), workspace, project),
    )
    return [_to_record(Scope(workspace, human, project), row) for human, *row in rows]


def passage_spans(
    db: Connection, scope: Scope, numbers: Sequence[int]
) -> list[tuple[Record, int, int]]:
    """Read the memory of each passage, with the passage's start and stop in its text."""
    rows = db.execute(
        f"SELECT p.start, p.stop, {_COLUMNS} FROM json_each(?) wanted"
        " CROSS JOIN passages p ON p.scope = ? AND p.number = wanted.value"
        " CROSS JOIN memories m ON m.id = p.memory ORDER BY wanted.key",
        (json.dumps(numbers), scope_key(db, scope)),
    )
    return [(_to_record(scope, row), start, stop) for start, stop, *row in rows]


def join_to_reply(db: Connection, prompt: Record) -> bool:
    """Move a prompt that was stored alone into the delivery of its whole exchange.

    Return False if there is no such prompt, or if it has already been queued for Honcho.
    """
    alone = delivery_id(prompt.scope, [prompt.source_id])
    cursor = db.execute(
        "UPDATE memories SET delivery_id = ? WHERE (scope, source_id, delivery_id) = (?, ?, ?)"
        " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE delivery_id = ?)",
        (prompt.delivery_id, scope_key(db, prompt.scope), prompt.source_id, alone, alone),
    )
    return cursor.rowcount > 0


def _select(
    db: Connection, scope: Scope, condition: str, *values: object, one_session: bool = False
) -> list[Record]:
    """Read the records of `scope` that meet an SQL condition on `memories m`."""
    # To sort one session by time, SQLite would otherwise walk the whole project.
    index = "INDEXED BY memories_by_session" if one_session else ""
    rows = db.execute(
        f"SELECT {_COLUMNS} FROM memories m {index} WHERE m.scope = ? AND {condition}",
        (scope_key(db, scope), *values),
    )
    return [_to_record(scope, row) for row in rows]


def first_with_prefix(db: Connection, scope: Scope, prefix: str) -> list[Record]:
    """Read the first two records whose `source_id` starts with `prefix`."""
    condition = "source_id >= ? AND source_id < ? ORDER BY source_id LIMIT 2"
    usable = prefix and prefix.isprintable()
    return _select(db, scope, condition, prefix, prefix + "\U0010ffff") if usable else []


def with_prefix(db: Connection, scope: Scope, prefix: str) -> Record:
    """Find the one record whose `source_id` is, or starts with, `prefix`."""
    if not (found := first_with_prefix(db, scope, prefix)):
        raise unknown_source_id()
    if len(found) > 1 and found[0].source_id != prefix:
        raise ambiguous_id()
    return found[0]


def ambiguous_id() -> InputError:
    return InputError(
        "ambiguous_id",
        "Several memories have an id that starts with this prefix.",
        "Give more of the id.",
    )


def unknown_source_id() -> InputError:
    return InputError(
        "unknown_source_id",
        "No memory of this project has that id.",
        "Search for the memory, and use the source_id that comes with it.",
    )


def newest(db: Connection, scope: Scope, filter: Filter, limit: int) -> list[Record]:
    """Read the newest memories that `filter` admits, without the cards."""
    tests, values = _conditions(filter)
    condition = f"role != 'card' AND {tests} ORDER BY created_at DESC, id DESC LIMIT ?"
    return _select(db, scope, condition, *values, limit, one_session=filter.session is not None)


def count(db: Connection, scope: Scope, filter: Filter) -> int:
    tests, values = _conditions(filter)
    select = f"SELECT count(*) FROM memories WHERE scope = ? AND {tests}"
    return int(db.execute(select, (scope_key(db, scope), *values)).fetchone()[0])


def count_cards(db: Connection, scope: Scope, filter: Filter) -> int:
    """Count the cards that `filter` admits. All versions of a card end with the same id line."""
    tests, values = _conditions(replace(filter, role="card"))
    return len({card.text.rpartition("\n")[2] for card in _select(db, scope, tests, *values)})


def _conditions(filter: Filter) -> tuple[str, list[object]]:
    conditions = {
        "created_at >= ?": filter.since and to_micros(filter.since),
        "created_at < ?": filter.until and to_micros(filter.until),
        "role = ?": filter.role,
        "session = ?": filter.session,
    }
    given = {test: value for test, value in conditions.items() if value is not None}
    return " AND ".join(given) or "true", [*given.values()]


def count_corrections(db: Connection, scope: int) -> tuple[int, int]:
    """Count the corrections, and how many of the memories that they supersede are stored.

    The second count can grow alone, because a memory may arrive after its correction.
    """
    corrections, targets = db.execute(
        "SELECT count(*), count(target.id) FROM memories m INDEXED BY corrections"
        " LEFT JOIN memories target ON target.scope = m.scope AND target.source_id = m.supersedes"
        " WHERE m.scope = ? AND m.role = 'correction'",
        (scope,),
    ).fetchone()
    return corrections, targets


def corrections(db: Connection, scope: Scope) -> list[Record]:
    """Read the memories that corrections supersede, followed by all the corrections."""
    found = _select(db, scope, "role = 'correction' ORDER BY id")
    targets = {record.supersedes for record in found} - {record.source_id for record in found}
    return [target for id_ in targets if id_ and (target := get(db, scope, id_))] + found


def summary(db: Connection, scope: Scope) -> tuple[int, datetime | None]:
    """Return the number of memories in `scope`, and the time of the newest."""
    count, micros = db.execute(
        "SELECT count(*), max(created_at) FROM memories WHERE scope = ?", (scope_key(db, scope),)
    ).fetchone()
    return count, from_micros(micros) if count else None
