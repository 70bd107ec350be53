"""Copies a scope's messages from Honcho into the local store.

Honcho lists messages only by session, and a session has no time of last change. So a sender
stamps a session's metadata with a marker, and sends for at most `MARKER_SECONDS` before it stamps
it again. The mirror lists sessions with a recent marker, and watches each for that long. Within a
session its cursor is a position, not a time, so a message that is delivered late is not missed.
"""

import re
import time
from collections.abc import Collection, Sequence
from sqlite3 import Connection

from dsh_honcho import Json, Record, Scope
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.client import PAGE
from dsh_honcho_sdk._honcho.link import Link
from dsh_honcho_sdk._store import ledger, remotes
from dsh_honcho_sdk._store.remotes import Cursor

MARKER = "dsh_touched_at"
"""In milliseconds since 1970."""
MARKER_SECONDS = 900

_WATCH_SECONDS = MARKER_SECONDS + 120  # The last request under a marker may commit late.
_LISTING_OVERLAP_SECONDS = 300  # Clocks may differ by this much and delay nothing.
_FULL_LISTING_SECONDS = 3600  # It finds the sessions of a machine whose clock is behind.


class Mirror:
    def __init__(self, link: Link, scope: Scope) -> None:
        self._link, self._scope = link, scope
        self._listed_at = self._listed_all_at = 0.0

    async def pull(self, *, everything: bool = False) -> int:
        """Bring in what is new, and count it.

        The first pull, and one an hour, list all sessions. The others make at most four requests,
        and one for each session with a new marker. `everything` spares no request.
        """
        link, scope, now = self._link, self._scope, time.time()
        thorough = everything or not 0 <= now - self._listed_all_at < _FULL_LISTING_SECONDS
        cursors = await link.database.read(remotes.cursors, link.destination, scope)
        changed = {
            session: Cursor(session, known.position, marker, 0, now + _WATCH_SECONDS)
            for session, marker in (await link.patiently(self._markers, thorough)).items()
            if (known := cursors.get(session, Cursor(session, marker=-1))).marker != marker
        }
        watched = [
            c for c in cursors.values() if c.read_at < c.watch_until and c.session not in changed
        ]
        if not everything:
            watched = _due(watched, now, thorough)
        added = 0
        for cursor in dict.fromkeys([*changed.values(), *watched]):
            added += await self._read(cursor)
        self._listed_at = now
        if thorough:
            self._listed_all_at = now
        return added

    async def _markers(self, thorough: bool) -> dict[str, float]:
        since = int((self._listed_at - _LISTING_OVERLAP_SECONDS) * 1000)
        filters: Json = {"metadata": {"contains": messages.owner(self._scope)}}
        if not thorough:
            filters = {"AND": [filters, {"metadata": {MARKER: {"gt": since}}}]}
        return {
            item["id"]: marker if isinstance(marker := item["metadata"].get(MARKER), int) else 0
            async for item in self._link.client.items("sessions/list", filters)
            if messages.owned_by(self._scope, item) and re.fullmatch(r"[\w-]+", item["id"], re.A)
        }

    async def _read(self, cursor: Cursor) -> int:
        link, added, started_at = self._link, 0, time.time()
        route = f"sessions/{cursor.session}/messages/list"
        while True:
            page = cursor.position // PAGE
            items = await link.patiently(link.client.page, route, None, page + 1)
            if len(items) < cursor.position % PAGE:  # It was deleted, and made anew.
                cursor = cursor._replace(position=0)
                continue
            records = link.received(self._scope, items[cursor.position % PAGE :])
            ended = len(items) < PAGE
            cursor = cursor._replace(position=page * PAGE + len(items))
            if ended:
                cursor = cursor._replace(read_at=started_at)
            added += await link.database.write(self._keep, records, cursor)
            if ended:
                return added

    def _keep(self, db: Connection, records: Sequence[Record], cursor: Cursor) -> int:
        remotes.set_cursor(db, self._link.destination, self._scope, cursor)
        return len(ledger.add_received(db, self._link.destination, records))


def _due(watched: Collection[Cursor], now: float, thorough: bool) -> list[Cursor]:
    """Choose which of the watched sessions to read this time."""
    recent, old = [], []
    for cursor in watched:
        seen_at = cursor.watch_until - _WATCH_SECONDS
        if seen_at - cursor.marker / 1000 < _FULL_LISTING_SECONDS:
            recent.append(cursor)
        elif now >= cursor.watch_until:
            # Most likely history. But its sender's clock may be behind, so it gets one last read.
            old.append(cursor)
    if recent and not thorough:
        # The session most likely to be in use, and the one that has waited longest.
        recent = [max(recent, key=lambda c: c.marker), min(recent, key=lambda c: c.read_at)]
    return recent + sorted(old, key=lambda c: -c.marker)[:1]
