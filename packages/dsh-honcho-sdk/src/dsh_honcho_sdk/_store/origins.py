"""Records where each turn ran, which decides which model may digest it. This is never synced.

A turn is keyed by its session and time, which are known before it is stored and survive a change
of its ids. A turn that has no row here was imported, or stored outside DSH or by release 0.1.0.
"""

import json
import time
from datetime import datetime
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Record
from dsh_honcho_sdk._store.keys import from_micros, to_micros


class Origin(NamedTuple):
    """The model that a turn ran on in DSH, and the folders in which it worked."""

    provider: str
    model: str
    folders: tuple[str, ...] = ()


def note(db: Connection, session: str, created_at: datetime, origin: Origin, worker: str) -> None:
    """Record a turn that has just ended in the DSH process that `worker` serves."""
    row = session, to_micros(created_at), time.time(), origin.provider, origin.model
    db.execute(
        "REPLACE INTO turn_origins VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*row, json.dumps(origin.folders), worker),
    )


def note_received(db: Connection, prompt: Record) -> None:
    """Record that a turn came from Honcho, unless it is known to have run here."""
    db.execute(
        "INSERT OR IGNORE INTO turn_origins (session, created_at, noted_at) VALUES (?, ?, ?)",
        (prompt.session, to_micros(prompt.created_at), time.time()),
    )


def of_session(db: Connection, session: str) -> dict[datetime, Origin | None]:
    """Return the origins of a session's turns by their times. None stands for another machine."""
    select = "SELECT created_at, provider, model, folders FROM turn_origins WHERE session = ?"
    return {
        from_micros(micros): provider and Origin(provider, model, tuple(json.loads(folders)))
        for micros, provider, model, folders in db.execute(select, (session,))
    }
