"""The state of each destination: circuit breakers, gauges, mirror cursors and profiles."""

import json
import time
from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Scope
from dsh_honcho_sdk._store.keys import ensure_scope, scope_key
from dsh_honcho_sdk._store.tombstones import Tombstone

_CURSOR = "session, position, marker, read_at, watch_until, last_message, awaiting"


class CircuitState(NamedTuple):
    """A circuit breaker's consecutive failures, and when it allows the next attempt."""

    failures: int = 0
    failed_at: float = 0
    retry_at: float = 0
    error: str | None = None


class Cursor(NamedTuple):
    """How far the mirror has read one Honcho session."""

    session: str
    position: int = 0
    """How many of its messages have been read."""
    stamp: float = -1
    """The session's stamp when it was last read to its end."""
    read_at: float = 0
    watch_until: float = 0
    """Until this time, the session may gain messages without a new stamp."""
    last_message: str | None = None
    """Honcho's id of the last message read. It reveals a session that was deleted and recreated."""
    awaiting: str | None = None
    """The delivery that the stamp announced and the mirror has yet to read. See `Stamp.last`."""


class UnpurgedCopy(NamedTuple):
    """A delivery that was forgotten locally, but that Honcho may still hold and reason from."""

    scope: Scope
    session: str
    delivery_id: str
    noted_at: float


def circuit_state(db: Connection, destination: str, lane: str) -> CircuitState:
    select = (
        "SELECT failures, failed_at, retry_at, error FROM health WHERE (destination, lane) = (?, ?)"
    )
    return CircuitState(*db.execute(select, (destination, lane)).fetchone() or ())


def set_circuit_state(db: Connection, destination: str, lane: str, state: CircuitState) -> None:
    db.execute("REPLACE INTO health VALUES (?, ?, ?, ?, ?, ?)", (destination, lane, *state))


def gauges(db: Connection, destination: str) -> dict[str, float]:
    """Return the figures that `status` reports, such as the time of the last delivery."""
    return dict(db.execute("SELECT name, value FROM facts WHERE destination = ?", (destination,)))


def set_gauges(db: Connection, /, destination: str, **values: float) -> None:
    rows = [(destination, name, value) for name, value in values.items()]
    db.executemany("REPLACE INTO facts VALUES (?, ?, ?)", rows)


def cursors(db: Connection, destination: str, scope: Scope) -> dict[str, Cursor]:
    rows = db.execute(
        f"SELECT {_CURSOR} FROM cursors WHERE destination = ? AND scope = ?",
        (destination, scope_key(db, scope)),
    )
    return {row[0]: Cursor(*row) for row in rows}


def set_cursor(db: Connection, destination: str, scope: Scope, cursor: Cursor) -> None:
    row = (destination, ensure_scope(db, scope), *cursor)
    db.execute("REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def cursor(db: Connection, destination: str, scope: Scope, session: str) -> Cursor | None:
    row = db.execute(
        f"SELECT {_CURSOR} FROM cursors WHERE (destination, scope, session) = (?, ?, ?)",
        (destination, scope_key(db, scope), session),
    ).fetchone()
    return Cursor(*row) if row else None


def drop_cursors(db: Connection, destination: str, scope: Scope, sessions: Iterable[str]) -> None:
    key = scope_key(db, scope)
    db.executemany(
        "DELETE FROM cursors WHERE (destination, scope, session) = (?, ?, ?)",
        [(destination, key, session) for session in sessions],
    )


def profile(db: Connection, destination: str, scope: Scope, context: str) -> str | None:
    """Return the cached Honcho profile of the user, if it was fetched with this `userContext`."""
    row = db.execute(
        "SELECT text FROM profiles WHERE (destination, scope, reach) = (?, ?, ?)",
        (destination, scope_key(db, scope), context),
    ).fetchone()
    return (row and row[0]) or None


def set_profile(db: Connection, destination: str, scope: Scope, context: str, text: str) -> None:
    # A memory may have been forgotten while the profile was being fetched.
    if not unpurged_copies(db, destination, scope, context):
        row = (destination, ensure_scope(db, scope), context, text)
        db.execute("REPLACE INTO profiles VALUES (?, ?, ?, ?)", row)


def add_unpurged_copies(
    db: Connection, destination: str, forgotten: Mapping[Tombstone, str | None]
) -> None:
    """Record forgotten memories that Honcho may hold, and drop profiles that may quote them.

    Each comes with the Honcho session that holds it, if that is known.
    """
    if not forgotten:
        return
    keys = {scope: ensure_scope(db, scope) for scope in {each.scope for each in forgotten}}
    db.executemany(
        "INSERT INTO remnants VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET honcho_session = coalesce(excluded.honcho_session, honcho_session)",
        [
            (destination, each.delivery_id, keys[each.scope], each.session, time.time(), holder)
            for each, holder in forgotten.items()
            if each.delivery_id and each.session
        ],
    )
    # Emptying the table zeroes its pages. Deleting single rows could leave stale copies.
    kept = [
        (server, key, context, text)
        for server, key, context, text in db.execute("SELECT * FROM profiles")
        if server != destination or (key not in keys.values() and context != "global")
    ]
    db.execute("DELETE FROM profiles")
    db.executemany("INSERT INTO profiles VALUES (?, ?, ?, ?)", kept)


def all_unpurged_copies(db: Connection, destination: str) -> list[UnpurgedCopy]:
    rows = db.execute(
        "SELECT workspace, human, project, session, delivery_id, noted_at FROM remnants"
        " JOIN scopes s ON s.id = scope WHERE destination = ?",
        (destination,),
    )
    return [UnpurgedCopy(Scope(*row[:3]), *row[3:]) for row in rows]


def unpurged_copies(
    db: Connection, destination: str, scope: Scope, context: str
) -> list[UnpurgedCopy]:
    """List the unpurged copies that could influence a profile with this `userContext`."""
    return [
        each
        for each in all_unpurged_copies(db, destination)
        if each.scope == scope or (context == "global" and each.scope.human == scope.human)
    ]


def holding_forgotten(db: Connection, destination: str, scope: Scope) -> set[str]:
    """List the Honcho sessions that are known to hold forgotten text of `scope`."""
    rows = db.execute(
        "SELECT DISTINCT honcho_session FROM remnants"
        " WHERE destination = ? AND scope = ? AND honcho_session IS NOT NULL",
        (destination, scope_key(db, scope)),
    )
    return {session for (session,) in rows}


def clear_holding_forgotten(
    db: Connection, destination: str, scope: Scope, honcho_sessions: Iterable[str | None]
) -> None:
    """Note that these Honcho sessions are gone, or are about to be read again."""
    db.execute(
        "UPDATE remnants SET honcho_session = NULL WHERE destination = ? AND scope = ?"
        " AND honcho_session IN (SELECT value FROM json_each(?))",
        (destination, scope_key(db, scope), json.dumps(list(honcho_sessions))),
    )


def with_unfinished_forgetting(db: Connection, project: str) -> list[str]:
    """List the destinations that hold forgotten text of `project`, or still lack a tombstone."""
    rows = db.execute(
        "SELECT DISTINCT destination FROM ("
        " SELECT destination, scope FROM remnants WHERE honcho_session IS NOT NULL UNION"
        " SELECT destination, scope FROM tombstone_deliveries WHERE honcho_session IS NULL"
        ") JOIN scopes s ON s.id = scope WHERE project = ? ORDER BY destination",
        (project,),
    )
    return [destination for (destination,) in rows]


def drop_unpurged_copies(db: Connection, destination: str, delivery_ids: Iterable[str]) -> None:
    delete = "DELETE FROM remnants WHERE destination = ? AND delivery_id = ?"
    db.executemany(delete, [(destination, id_) for id_ in delivery_ids])
