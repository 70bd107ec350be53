"""Queries about whole sessions: where one starts, and which are the latest."""

from contextlib import closing
from sqlite3 import Connection

from dsh_honcho import Scope
from dsh_honcho_sdk._store.keys import scope_key

_FEWEST_PROMPTS, _MOST_PROMPTS = 100, 1000
"""Bounds on how many of the newest prompts `latest` scans. Sessions may be interleaved."""


def thread(db: Connection, scope: Scope, session: str) -> int:
    """Return the number of a session's first passage, or 0 if it has no turn."""
    select = "SELECT first_passage FROM threads WHERE scope = ? AND session = ?"
    row = db.execute(select, (scope_key(db, scope), session)).fetchone()
    return int(row[0]) if row else 0


def latest(db: Connection, scope: Scope, current: str, count: int) -> list[list[str]]:
    """List the `count` latest sessions other than `current`, newest first.

    A session is given as the delivery ids of its prompts, in the order in which they were said.
    """
    rows = db.execute(
        "SELECT session, delivery_id FROM memories WHERE scope = ? AND role = 'user'"
        " AND session != ? ORDER BY created_at DESC, id DESC LIMIT ?",
        (scope_key(db, scope), current, _MOST_PROMPTS),
    )
    found: dict[str, list[str]] = {}
    with closing(rows):
        for scanned, (session, delivery_id) in enumerate(rows):
            if len(found) > count and scanned >= _FEWEST_PROMPTS:
                break
            found.setdefault(session, []).insert(0, delivery_id)
    return list(found.values())[:count]
