"""What has become of each delivery. The outbox's files hold the text; this holds none."""

import time
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._store import memories, remotes, tombstones

WITHDRAWN = "forgotten"
"""The code of a delivery that must not be made, until its file has been removed."""


class Entry(NamedTuple):
    """A delivery that is not yet known to be in Honcho."""

    delivery_id: str
    destination: str
    scope: Scope
    session: str
    unsure_until: float | None
    """None if it is surely not in Honcho. Otherwise it may be, or may appear until this time."""
    code: str | None
    """Why it was set aside, if it was."""


def enqueue(db: Connection, destination: str, record: Record, *, unsure: bool = False) -> None:
    """Put the delivery of `record` at the end of the line, unless it is known."""
    db.execute(
        "INSERT OR IGNORE INTO deliveries (delivery_id, destination, scope, session, unsure_until)"
        " VALUES (?, ?, ?, ?, ?)",
        (
            *(record.delivery_id, destination, memories.ensure_scope(db, record.scope)),
            *(record.session, 0 if unsure else None),
        ),
    )


def knows(db: Connection, delivery_id: str) -> bool:
    select = "SELECT 1 FROM deliveries WHERE delivery_id = ?"
    return db.execute(select, (delivery_id,)).fetchone() is not None


def is_queued(db: Connection, delivery_id: str) -> bool:
    select = "SELECT 1 FROM deliveries WHERE delivery_id = ? AND NOT delivered AND code IS NOT ?"
    return db.execute(select, (delivery_id, WITHDRAWN)).fetchone() is not None


def is_delivered(db: Connection, destination: str, delivery_id: str) -> bool:
    select = "SELECT 1 FROM deliveries WHERE delivery_id = ? AND destination = ? AND delivered"
    return db.execute(select, (delivery_id, destination)).fetchone() is not None


def undelivered(db: Connection) -> list[Entry]:
    """List the entries of every destination, in the order of their admission."""
    scopes = {key: Scope(*ids) for key, *ids in db.execute(memories.SCOPES)}
    rows = db.execute(
        "SELECT delivery_id, destination, scope, session, unsure_until, code FROM deliveries"
        " WHERE NOT delivered ORDER BY id"
    )
    return [Entry(id_, to, scopes[key], *rest) for id_, to, key, *rest in rows]


def count_elsewhere(db: Connection, destination: str) -> int:
    """Count the deliveries that wait for another server or workspace."""
    select = (
        "SELECT count(*) FROM deliveries WHERE NOT delivered AND code IS NULL AND destination != ?"
    )
    return int(db.execute(select, (destination,)).fetchone()[0])


def set_unsure(db: Connection, destination: str, ids: Iterable[str], until: float | None) -> None:
    update = "UPDATE deliveries SET unsure_until = ? WHERE delivery_id = ? AND destination = ?"
    db.executemany(update, [(until, id_, destination) for id_ in ids])


def set_code(db: Connection, delivery_id: str, code: str | None) -> None:
    update = "UPDATE deliveries SET code = ? WHERE delivery_id = ? AND NOT delivered"
    db.execute(f"{update} AND code IS NOT ?", (code, delivery_id, WITHDRAWN))


def set_delivered(db: Connection, destination: str, ids: Iterable[str]) -> None:
    update = "UPDATE deliveries SET delivered = 1 WHERE delivery_id = ? AND destination = ?"
    db.executemany(update, [(id_, destination) for id_ in ids])
    remotes.set_facts(db, destination, last_delivery_at=time.time())


def add_received(db: Connection, destination: str, records: Sequence[Record]) -> list[Record]:
    """Keep records that came from Honcho, so that they are never uploaded to it again."""
    note_received(db, destination, records)
    kept = {record.source_id for record in tombstones.sift(db, records)}
    for record in records:
        if record.source_id not in kept:
            remotes.add_remnant(db, destination, record.scope, record.session, record.delivery_id)
    return memories.add(db, records)


def note_received(db: Connection, destination: str, records: Sequence[Record]) -> None:
    keys = {scope: memories.ensure_scope(db, scope) for scope in {r.scope for r in records}}
    db.executemany(
        "INSERT OR IGNORE INTO deliveries (delivery_id, destination, scope, session, delivered)"
        " VALUES (?, ?, ?, ?, 1)",
        [(r.delivery_id, destination, keys[r.scope], r.session) for r in records],
    )


def withdraw(db: Connection, delivery_id: str, session: str) -> list[tuple[str, int, float | None]]:
    """Stop a delivery. Give each destination, whether it has arrived, and its `unsure_until`."""
    return db.execute(
        "UPDATE deliveries SET code = ? WHERE delivery_id = ? AND session = ?"
        " RETURNING destination, delivered, unsure_until",
        (WITHDRAWN, delivery_id, session),
    ).fetchall()


def take_withdrawn(db: Connection) -> list[str]:
    """Remove the withdrawn deliveries, and list them for their files to be removed too."""
    delete = f"DELETE FROM deliveries WHERE code = '{WITHDRAWN}' RETURNING delivery_id"
    return [id_ for (id_,) in db.execute(delete)]


def begin_sending(db: Connection, destination: str, ids: Sequence[str], until: float) -> bool:
    """Note that deliveries may reach Honcho, unless one has been withdrawn since it was read."""
    if not all(is_queued(db, id_) for id_ in ids):
        return False
    set_unsure(db, destination, ids, until)
    return True


def drop(db: Connection, ids: Iterable[str]) -> None:
    """Forget deliveries that will not be made."""
    delete = "DELETE FROM deliveries WHERE delivery_id = ? AND NOT delivered"
    db.executemany(delete, [(id_,) for id_ in ids])


def never_queued(db: Connection, destination: str, scope: Scope) -> list[str]:
    """List, oldest first, the deliveries of `scope` that are in neither Honcho nor the outbox."""
    rows = db.execute(
        "SELECT delivery_id FROM memories m WHERE scope = ? AND NOT EXISTS ("
        " SELECT 1 FROM deliveries d WHERE d.delivery_id = m.delivery_id"
        " AND (d.destination = ? OR NOT d.delivered)) ORDER BY id",
        (memories.scope_key(db, scope), destination),
    )
    return list(dict.fromkeys(id_ for (id_,) in rows))
