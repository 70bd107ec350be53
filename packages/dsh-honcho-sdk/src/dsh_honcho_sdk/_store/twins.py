"""Finds twins: memories with the same session, role, time and text, but different ids.

Ids are derived from the workspace and the human, so one turn gets different ids if two machines
import it under different ones.
"""

from collections.abc import Iterator
from datetime import datetime
from sqlite3 import Connection

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._store import memories


def content_of(record: Record) -> tuple[str, str, datetime, str]:
    """Return what twins have in common."""
    return record.session, record.role, record.created_at, record.text


class Twins:
    """Matches new records to stored twins, during one import or one pull.

    Any number of imported rows can have the same time, so it reads each of them only once.
    """

    def __init__(self) -> None:
        self._last_rows: dict[tuple[Scope, datetime], int] = {}
        self._ids: dict[tuple[Scope, int], list[str]] = {}
        """The stored ids that are not matched to a new record yet, by scope and hash of content."""

    def take(self, db: Connection, record: Record) -> Iterator[Record]:
        """Yield the twins of a record that is not stored, oldest first. None is yielded twice."""
        scope, time, content = record.scope, record.created_at, content_of(record)
        unread = memories.at_time(db, scope, time, self._last_rows.get((scope, time), 0))
        for row, stored in unread.items():
            self._ids.setdefault((scope, hash(content_of(stored))), []).append(stored.source_id)
            self._last_rows[scope, time] = row
        ids = self._ids.get((scope, hash(content)))
        while ids:
            if (twin := memories.get(db, scope, ids.pop(0))) and content_of(twin) == content:
                yield twin
