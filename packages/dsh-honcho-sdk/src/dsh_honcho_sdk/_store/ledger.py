"""The state of each delivery to Honcho. The text is in the outbox's files, not here."""

import time
from collections.abc import Iterable, Mapping, Sequence
from sqlite3 import Connection
from typing import Literal, NamedTuple

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._store import destinations, tombstones
from dsh_honcho_sdk._store.keys import all_scopes, ensure_scope, scope_key
from dsh_honcho_sdk._store.tombstones import Tombstone

WITHDRAWN = "forgotten"
"""Marks a delivery that must not be sent. The row stays until its file has been removed."""
_LOST = "lost"
"""Marks a delivery that was sent, and that Honcho no longer has."""
_HELD = f"delivered AND code IS NOT '{_LOST}'"
_EXPERIMENT_ID_CHARS = 56
_LATEST_CARDS = (
    "SELECT max(id) FROM memories WHERE scope = :scope AND role = 'card'"
    f" GROUP BY substr(text, -{_EXPERIMENT_ID_CHARS})"
)
"""Selects each experiment's latest card. A card's text ends with the id of its experiment."""

CopyState = Literal["withdrawn", "possibly_held", "held"]
Received = Mapping[Record, str | None]
"""Records that came from Honcho, oldest first, each with the Honcho session that holds it."""


class Entry(NamedTuple):
    """A delivery that is not yet known to be in Honcho."""

    delivery_id: str
    destination: str
    scope: Scope
    session: str
    in_doubt_until: float | None
    """None if the delivery is certainly not in Honcho.

    Otherwise an earlier attempt may have stored it, or may still do so until this time.
    """
    code: str | None
    """The error code, if the delivery was set aside as a dead letter."""


class Withdrawn(NamedTuple):
    """The state of a delivery at the moment when it was withdrawn."""

    destination: str
    state: CopyState
    honcho_session: str | None


def enqueue(db: Connection, destination: str, record: Record, *, in_doubt: bool = False) -> None:
    """Queue the delivery of `record`, unless it is already queued or in Honcho."""
    key = record.delivery_id, destination
    db.execute(
        f"DELETE FROM deliveries WHERE delivery_id = ? AND destination = ? AND code = '{_LOST}'",
        key,
    )
    db.execute(
        "INSERT OR IGNORE INTO deliveries (delivery_id, destination, scope, session, unsure_until)"
        " VALUES (?, ?, ?, ?, ?)",
        (*key, ensure_scope(db, record.scope), record.session, 0 if in_doubt else None),
    )


def knows(db: Connection, delivery_id: str) -> bool:
    select = "SELECT 1 FROM deliveries WHERE delivery_id = ?"
    return db.execute(select, (delivery_id,)).fetchone() is not None


def is_queued(db: Connection, delivery_id: str) -> bool:
    select = "SELECT 1 FROM deliveries WHERE delivery_id = ? AND NOT delivered AND code IS NOT ?"
    return db.execute(select, (delivery_id, WITHDRAWN)).fetchone() is not None


def is_delivered(db: Connection, destination: str, delivery_id: str) -> bool:
    select = f"SELECT 1 FROM deliveries WHERE delivery_id = ? AND destination = ? AND {_HELD}"
    return db.execute(select, (delivery_id, destination)).fetchone() is not None


def undelivered(db: Connection) -> list[Entry]:
    """List the entries of every destination, in the order of their admission."""
    scopes = all_scopes(db)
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


def set_in_doubt(db: Connection, destination: str, ids: Iterable[str], until: float | None) -> None:
    update = "UPDATE deliveries SET unsure_until = ? WHERE delivery_id = ? AND destination = ?"
    db.executemany(update, [(until, id_, destination) for id_ in ids])


def set_code(db: Connection, delivery_id: str, code: str | None) -> None:
    update = "UPDATE deliveries SET code = ? WHERE delivery_id = ? AND NOT delivered"
    db.execute(f"{update} AND code IS NOT ?", (code, delivery_id, WITHDRAWN))


def set_delivered(db: Connection, destination: str, ids: Mapping[str, str]) -> None:
    """Record that deliveries have arrived. `ids` maps each one to its Honcho session."""
    db.executemany(
        "UPDATE deliveries SET delivered = 1, honcho_session = ?"
        " WHERE delivery_id = ? AND destination = ?",
        [(honcho_session, id_, destination) for id_, honcho_session in ids.items()],
    )
    destinations.set_gauges(db, destination, last_delivery_at=time.time())


def note_received(db: Connection, destination: str, received: Received) -> list[Record]:
    """Record that Honcho holds these records, and return those that are not forgotten."""
    keys = {scope: ensure_scope(db, scope) for scope in {record.scope for record in received}}
    db.executemany(
        "INSERT INTO deliveries"
        " (delivery_id, destination, scope, session, delivered, honcho_session)"
        " VALUES (?, ?, ?, ?, 1, ?) ON CONFLICT DO UPDATE"
        f" SET honcho_session = excluded.honcho_session, code = nullif(code, '{_LOST}')"
        " WHERE delivered",
        [(r.delivery_id, destination, keys[r.scope], r.session, at) for r, at in received.items()],
    )
    kept = tombstones.without_forgotten(db, received)
    kept_ids = {record.source_id for record in kept}
    forgotten = {r: holder for r, holder in received.items() if r.source_id not in kept_ids}
    note_forgotten(db, destination, forgotten)
    return kept


def note_forgotten(db: Connection, destination: str, records: Received) -> None:
    """Record that Honcho may hold forgotten records, and queue tombstones for other machines."""
    forgotten = {Tombstone.of(record): holder for record, holder in records.items()}
    for tombstone in forgotten:
        tombstones.queue(db, destination, tombstone)
    destinations.add_unpurged_copies(db, destination, forgotten)


def honcho_sessions(db: Connection, destination: str, scope: Scope) -> set[str]:
    """List the Honcho sessions in which the scope's deliveries were last seen."""
    rows = db.execute(
        f"SELECT DISTINCT honcho_session FROM deliveries WHERE destination = ? AND scope = ?"
        f" AND {_HELD} AND honcho_session IS NOT NULL",
        (destination, scope_key(db, scope)),
    )
    return {session for (session,) in rows} | destinations.holding_forgotten(db, destination, scope)


def set_unseen(db: Connection, destination: str, scope: Scope, honcho_session: str) -> None:
    """Mark a session's deliveries as unconfirmed. Reading it again confirms those it still has."""
    destinations.clear_holding_forgotten(db, destination, scope, [honcho_session])
    db.execute(
        "UPDATE deliveries SET honcho_session = NULL"
        " WHERE destination = ? AND scope = ? AND honcho_session = ? AND delivered",
        (destination, scope_key(db, scope), honcho_session),
    )


def set_lost(
    db: Connection, destination: str, scope: Scope, honcho_sessions: Sequence[str | None]
) -> None:
    """Mark the deliveries of these sessions as lost. None selects the unconfirmed deliveries."""
    destinations.clear_holding_forgotten(db, destination, scope, honcho_sessions)
    key = scope_key(db, scope)
    db.executemany(
        f"UPDATE deliveries SET code = '{_LOST}', honcho_session = NULL"
        " WHERE destination = ? AND scope = ? AND honcho_session IS ? AND delivered"
        " AND code IS NULL",
        [(destination, key, honcho_session) for honcho_session in honcho_sessions],
    )


def count_lost(db: Connection, destination: str, scope: Scope) -> int:
    """Count the stored memories that Honcho once had, and no longer has."""
    (count,) = db.execute(
        "SELECT count(*) FROM deliveries d CROSS JOIN memories m USING (scope, delivery_id)"
        " WHERE destination = ? AND d.scope = ? AND delivered AND honcho_session IS NULL"
        f" AND code = '{_LOST}'",
        (destination, scope_key(db, scope)),
    ).fetchone()
    return int(count)


def withdraw(db: Connection, delivery_id: str, session: str) -> list[Withdrawn]:
    """Cancel a delivery to every destination, and return the state that it had at each."""
    key = delivery_id, session
    # A lost delivery is possibly held: other machines may have it, and may upload it again.
    rows = db.execute(
        f"SELECT destination, CASE WHEN {_HELD} THEN 'held'"
        " WHEN delivered OR unsure_until IS NOT NULL THEN 'possibly_held'"
        " ELSE 'withdrawn' END, honcho_session FROM deliveries"
        " WHERE delivery_id = ? AND session = ?",
        key,
    ).fetchall()
    db.execute(
        f"UPDATE deliveries SET code = '{WITHDRAWN}' WHERE delivery_id = ? AND session = ?", key
    )
    return [Withdrawn(*row) for row in rows]


def take_withdrawn(db: Connection) -> list[str]:
    """Remove the withdrawn deliveries, and list them for their files to be removed too."""
    delete = f"DELETE FROM deliveries WHERE code = '{WITHDRAWN}' RETURNING delivery_id"
    return [id_ for (id_,) in db.execute(delete)]


def begin_sending(db: Connection, destination: str, ids: Sequence[str], until: float) -> bool:
    """Mark deliveries as in doubt before sending. Return False if one is no longer queued."""
    if not all(is_queued(db, id_) for id_ in ids):
        return False
    set_in_doubt(db, destination, ids, until)
    return True


def drop(db: Connection, ids: Iterable[str]) -> None:
    """Delete the entries of deliveries that will not be sent."""
    delete = "DELETE FROM deliveries WHERE delivery_id = ? AND NOT delivered"
    db.executemany(delete, [(id_,) for id_ in ids])


def never_queued(db: Connection, destination: str, scope: Scope) -> list[str]:
    """List the deliveries of `scope` that are in neither Honcho nor the outbox, oldest first.

    Of the cards of one experiment, only the latest is listed.
    """
    rows = db.execute(
        "SELECT delivery_id FROM memories m WHERE scope = :scope"
        f" AND (role != 'card' OR id IN ({_LATEST_CARDS})) AND NOT EXISTS ("
        " SELECT 1 FROM deliveries d WHERE d.delivery_id = m.delivery_id"
        f" AND ((d.destination = :destination AND {_HELD}) OR NOT delivered)) ORDER BY id",
        {"scope": scope_key(db, scope), "destination": destination},
    )
    return list(dict.fromkeys(id_ for (id_,) in rows))
