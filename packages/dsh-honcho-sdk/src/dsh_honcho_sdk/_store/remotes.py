"""What is known of each destination: its health, and how far it has been mirrored."""

import time
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Scope
from dsh_honcho_sdk._store.memories import ensure_scope, scope_key


class Health(NamedTuple):
    failures: int = 0
    """In a row."""
    failed_at: float = 0
    retry_at: float = 0
    error: str | None = None


class Cursor(NamedTuple):
    """The mirror's place in one Honcho session."""

    session: str
    position: int = 0
    """How many of its messages have been read."""
    marker: float = 0
    """The session's marker when it was last listed."""
    read_at: float = 0
    watch_until: float = 0
    """It may gain messages until then without a new marker."""


class Remnant(NamedTuple):
    """A delivery that is forgotten here, from which Honcho may still derive."""

    scope: Scope
    session: str
    delivery_id: str
    noted_at: float


def health(db: Connection, destination: str, lane: str) -> Health:
    select = (
        "SELECT failures, failed_at, retry_at, error FROM health WHERE (destination, lane) = (?, ?)"
    )
    return Health(*db.execute(select, (destination, lane)).fetchone() or ())


def set_health(db: Connection, destination: str, lane: str, health: Health) -> None:
    db.execute("REPLACE INTO health VALUES (?, ?, ?, ?, ?, ?)", (destination, lane, *health))


def facts(db: Connection, destination: str) -> dict[str, float]:
    """Give the figures that `status` reports, such as the time of the last delivery."""
    return dict(db.execute("SELECT name, value FROM facts WHERE destination = ?", (destination,)))


def set_facts(db: Connection, /, destination: str, **values: float) -> None:
    rows = [(destination, name, value) for name, value in values.items()]
    db.executemany("REPLACE INTO facts VALUES (?, ?, ?)", rows)


def cursors(db: Connection, destination: str, scope: Scope) -> dict[str, Cursor]:
    rows = db.execute(
        "SELECT session, position, marker, read_at, watch_until FROM cursors"
        " WHERE destination = ? AND scope = ?",
        (destination, scope_key(db, scope)),
    )
    return {row[0]: Cursor(*row) for row in rows}


def set_cursor(db: Connection, destination: str, scope: Scope, cursor: Cursor) -> None:
    row = (destination, ensure_scope(db, scope), *cursor)
    db.execute("REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def profile(db: Connection, destination: str, scope: Scope, reach: str) -> str | None:
    """Give Honcho's picture of the user, if it was fetched with this `userContext`."""
    row = db.execute(
        "SELECT text FROM profiles WHERE (destination, scope, reach) = (?, ?, ?)",
        (destination, scope_key(db, scope), reach),
    ).fetchone()
    return (row and row[0]) or None


def set_profile(db: Connection, destination: str, scope: Scope, reach: str, text: str) -> None:
    if not remnants(db, destination, scope, reach):  # One may have come while it was fetched.
        row = (destination, ensure_scope(db, scope), reach, text)
        db.execute("REPLACE INTO profiles VALUES (?, ?, ?, ?)", row)


def add_remnant(
    db: Connection, destination: str, scope: Scope, session: str, delivery_id: str
) -> None:
    """Note a remnant, and drop each picture of the user that may be drawn from it."""
    key = ensure_scope(db, scope)
    row = (destination, delivery_id, key, session, time.time())
    db.execute("INSERT OR IGNORE INTO remnants VALUES (?, ?, ?, ?, ?)", row)
    delete = "DELETE FROM profiles WHERE destination = ? AND (scope = ? OR reach = 'global')"
    db.execute(delete, (destination, key))


def remnants(db: Connection, destination: str, scope: Scope, reach: str) -> list[Remnant]:
    """List the remnants that a picture of the user with this `userContext` can draw on."""
    rows = db.execute(
        "SELECT project, session, delivery_id, noted_at FROM remnants JOIN scopes s ON s.id = scope"
        " WHERE destination = ? AND human = ? AND (project = ? OR ? = 'global')",
        (destination, scope.human, scope.project, reach),
    )
    return [Remnant(Scope(scope.workspace, scope.human, project), *rest) for project, *rest in rows]


def drop_remnant(db: Connection, destination: str, delivery_id: str) -> None:
    delete = "DELETE FROM remnants WHERE destination = ? AND delivery_id = ?"
    db.execute(delete, (destination, delivery_id))
