"""Queries about whole sessions: where one starts, and which are the latest."""

from sqlite3 import Connection

from dsh_honcho import Scope
from dsh_honcho_sdk._store.keys import scope_key

_NEWEST_MEMORIES = 2000
"""Memories are not indexed by session, so `latest` scans this many of the newest."""


def thread(db: Connection, scope: Scope, session: str) -> int:
    """Return the number of a session's first passage, or 0 if it has no turn."""
    select = "SELECT first_passage FROM threads WHERE scope = ? AND session = ?"
    row = db.execute(select, (scope_key(db, scope), session)).fetchone()
    return int(row[0]) if row else 0


def latest(db: Connection, scope: Scope, current: str) -> list[list[str]]:
    """List the latest sessions other than `current`, newest first.

    A session is given as the delivery ids of its prompts, in the order in which they were said.
    """
    rows = db.execute(
        "SELECT session, delivery_id FROM (SELECT session, delivery_id, role FROM memories"
        " WHERE scope = ? ORDER BY created_at DESC, id DESC LIMIT ?)"
        " WHERE role = 'user' AND session != ?",
        (scope_key(db, scope), _NEWEST_MEMORIES, current),
    )
    found: dict[str, list[str]] = {}
    for session, delivery_id in rows:
        found.setdefault(session, []).insert(0, delivery_id)
    return list(found.values())
