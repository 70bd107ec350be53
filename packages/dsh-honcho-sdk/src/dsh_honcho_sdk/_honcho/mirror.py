"""Keeps the local store in step with Honcho: new messages, tombstones and deleted sessions.

The mirror lists the sessions whose stamp has changed (see `stamps`), and reads each from its
cursor. A cursor is a position, not a time, so a message that is delivered late is not missed.
"""

import time
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Json, Scope, is_id
from dsh_honcho_sdk._honcho import messages, tombstone_sessions
from dsh_honcho_sdk._honcho.client import PAGE
from dsh_honcho_sdk._honcho.delivery.erasure import Eraser
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.reader import Reader
from dsh_honcho_sdk._honcho.receiver import Receiver
from dsh_honcho_sdk._honcho.stamps import LEASE_SECONDS, OPEN_LEASE, STAMP_KEY, Stamp
from dsh_honcho_sdk._store import destinations, ledger, tombstones
from dsh_honcho_sdk._store.destinations import Cursor
from dsh_honcho_sdk._store.tombstones import Tombstone

_WATCH_SECONDS = LEASE_SECONDS + 120  # The last request under a stamp may commit late.
_CLOCK_SKEW_SECONDS = 300  # Machines' clocks may differ by this much without delaying a pull.
_HISTORY_SECONDS = 3600
"""If a stamp is already this old when it is first seen, no more messages are expected."""
_OPEN_LEASES_READ = 2


class Pulled(NamedTuple):
    """How many memories a pull has added to this machine, and how many it has erased."""

    added: int = 0
    erased: int = 0


def cursor_after(cursor: Cursor, stamp: Stamp, awaiting: str | None) -> Cursor:
    """Return `cursor` updated with a new stamp, after which the session is polled for a while."""
    watch_until = time.time() + _WATCH_SECONDS
    return cursor._replace(stamp=stamp.at, watch_until=watch_until, awaiting=awaiting)


class Mirror:
    """Follows Honcho's tombstones and deleted sessions, but copies no text to this machine.

    It covers any number of one human's projects with the same few requests.
    """

    def __init__(self, endpoint: Endpoint, reader: Reader, outbox: Outbox) -> None:
        self._endpoint, self._reader, self._outbox = endpoint, reader, outbox
        self._eraser = Eraser(endpoint.database, outbox)
        self._tombstones_listed_at: dict[Scope, float] = {}

    async def pull_all(self, scopes: Collection[Scope]) -> Pulled:
        """List every session of `scopes`, read what is new, and note what Honcho has lost."""
        endpoint = self._endpoint
        # Read first: a session that is created during the listing must not look deleted.
        expected = {scope: await endpoint.database.read(self._sessions, scope) for scope in scopes}
        listed = await endpoint.retrying(self._list, scopes, {})
        pulled = await self._pull(scopes, listed, thorough=True)
        for scope, sessions in expected.items():
            gone = sessions - {item["id"] for item in listed if messages.owned_by(scope, item)}
            await endpoint.database.write(self._note_lost, scope, gone)
        return pulled

    async def pull_changes(self, scopes: Collection[Scope], since: float) -> Pulled:
        """Read the sessions that were stamped after `since`, and at most three others."""
        listed = await self._endpoint.retrying(self._list, scopes, {}, since)
        return await self._pull(scopes, listed, thorough=False)

    async def pull_tombstones(self, scope: Scope) -> int:
        """Apply the tombstones of other machines, in one request, and count the new batches."""
        started_at, since = time.time(), self._tombstones_listed_at.get(scope)
        listed = await self._list([scope], tombstone_sessions.FORMAT_METADATA, since)
        cursors = await self._endpoint.read_state(destinations.cursors, scope)
        new = _changed(scope, listed, cursors)
        await self._take_tombstones(scope, new)
        self._tombstones_listed_at[scope] = started_at
        return len(new)

    async def pull_profile(self, scope: Scope) -> None:
        """Do nothing.

        Without a local store the profile is not cached, and each query fetches it.
        """

    async def _list(
        self, scopes: Collection[Scope], metadata: Json, since: float | None = None
    ) -> list[Json]:
        scope, *others = scopes
        owner = messages.owner(scope)
        if others:
            del owner["project_id"]
        filters: Json = {"metadata": {"contains": owner | metadata}}
        if since is not None:
            stamped = {STAMP_KEY: {"gt": int((since - _CLOCK_SKEW_SECONDS) * 1000)}}
            filters = {"AND": [filters, {"metadata": stamped}]}
        listed = self._endpoint.client.items("sessions/list", filters)
        return [item async for item in listed if is_id(item["id"])]

    async def _pull(
        self, scopes: Collection[Scope], listed: Sequence[Json], *, thorough: bool
    ) -> Pulled:
        endpoint, added, erased = self._endpoint, 0, 0
        receiver = Receiver(self._outbox)
        watched: dict[Cursor, Scope] = {}
        for scope in scopes:
            cursors = await endpoint.read_state(destinations.cursors, scope)
            changed = _changed(scope, listed, cursors)
            erased += await self._take_tombstones(scope, changed)
            for item in changed:
                cursor = cursors.pop(item["id"], Cursor(item["id"]))
                if not tombstone_sessions.carries_tombstones(item):
                    added += await self._read(receiver, scope, cursor, Stamp.of(item["metadata"]))
            watched |= {c: scope for c in cursors.values() if c.read_at < c.watch_until}
        if thorough:  # A deleted session stays readable until it is purged.
            existing = {item["id"] for item in listed}
            watched = {c: scope for c, scope in watched.items() if c.session in existing}
        for cursor in _due(watched, thorough):
            added += await self._read(receiver, watched[cursor], cursor)
        return Pulled(added, erased)

    async def _take_tombstones(self, scope: Scope, sessions: Sequence[Json]) -> int:
        carried = [
            (item, tombstone_sessions.to_tombstones(scope, item))
            for item in filter(tombstone_sessions.carries_tombstones, sessions)
        ]
        if not carried:
            return 0
        received = [each for _, batch in carried for each in batch]
        erased = await self._eraser.apply(received)
        await self._endpoint.write_state(destinations.add_unpurged_copies, dict.fromkeys(received))
        for item, batch in carried:
            stamp = Stamp.of(item["metadata"])
            await self._endpoint.write_state(
                note_tombstone_session, scope, item["id"], stamp, batch
            )
        return erased

    async def _read(
        self, receiver: Receiver, scope: Scope, cursor: Cursor, stamp: Stamp | None = None
    ) -> int:
        return 0  # Only `MessageMirror` reads messages.

    def _sessions(self, db: Connection, scope: Scope) -> set[str]:
        destination = self._endpoint.destination
        cursors = destinations.cursors(db, destination, scope)
        return ledger.honcho_sessions(db, destination, scope) | cursors.keys()

    def _note_lost(self, db: Connection, scope: Scope, gone: set[str]) -> None:
        ledger.set_lost(db, self._endpoint.destination, scope, [*gone])
        destinations.drop_cursors(db, self._endpoint.destination, scope, gone)
        # Resend lost tombstones, or another machine could keep forgotten text and upload it.
        tombstones.queue_lost(db, self._endpoint.destination, scope)


class MessageMirror(Mirror):
    """Also copies Honcho's messages, and its profile of the user, into the local store."""

    async def pull_profile(self, scope: Scope) -> None:
        """Store the profile, so that a recall does not have to wait for Honcho."""
        endpoint, reach = self._endpoint, self._endpoint.settings.user_context
        profile = await endpoint.retrying(self._reader.profile, scope)
        await endpoint.write_state(destinations.set_profile, scope, reach, profile)

    async def _read(
        self, receiver: Receiver, scope: Scope, cursor: Cursor, stamp: Stamp | None = None
    ) -> int:
        """Read a session from its cursor to its end. `stamp` is its new stamp, if it has one."""
        endpoint, added, started_at = self._endpoint, 0, time.time()
        route = f"sessions/{cursor.session}/messages/list"
        awaiting = stamp.last if stamp else cursor.awaiting
        # Start at the page that holds the last message read.
        page = max(0, cursor.position - 1) // PAGE
        while True:
            if cursor.position == 0:
                await endpoint.write_state(ledger.set_unseen, scope, cursor.session)
            items = await endpoint.retrying(endpoint.client.page, route, None, page + 1)
            known = cursor.position - page * PAGE
            if known and [item["id"] for item in items[known - 1 : known]] != [cursor.last_message]:
                # The session was deleted and created again, or restored from a backup.
                cursor, page = cursor._replace(position=0, last_message=None), 0
                continue
            if awaiting in [item["metadata"].get("delivery_id") for item in items]:
                awaiting = None
            if items:
                position = page * PAGE + len(items)
                cursor = cursor._replace(position=position, last_message=items[-1]["id"])
            if ended := len(items) < PAGE:
                cursor = cursor._replace(read_at=started_at, awaiting=awaiting)
                cursor = cursor_after(cursor, stamp, awaiting) if stamp else cursor
            received = endpoint.received(scope, items[known:])
            added += await endpoint.database.write(self._keep, receiver, scope, received, cursor)
            if ended:
                return added
            page += 1

    def _keep(
        self,
        db: Connection,
        receiver: Receiver,
        scope: Scope,
        received: ledger.Received,
        cursor: Cursor,
    ) -> int:
        destinations.set_cursor(db, self._endpoint.destination, scope, cursor)
        return receiver.store(db, self._endpoint.destination, received)

    def _note_lost(self, db: Connection, scope: Scope, gone: set[str]) -> None:
        super()._note_lost(db, scope, gone)
        # Every session has now been read, so a delivery that was seen in none is lost too.
        ledger.set_lost(db, self._endpoint.destination, scope, [None])


def note_tombstone_session(
    db: Connection,
    destination: str,
    scope: Scope,
    session: str,
    stamp: Stamp,
    batch: Sequence[Tombstone],
) -> None:
    """Note that Honcho has these tombstones, and that this machine has applied them."""
    destinations.set_cursor(db, destination, scope, Cursor(session, stamp=stamp.at))
    tombstones.set_sent(db, destination, batch, session)


def _changed(scope: Scope, listed: Sequence[Json], cursors: dict[str, Cursor]) -> list[Json]:
    """Pick the scope's sessions that have a new stamp, oldest stamp first."""
    stamped = [(Stamp.of(item["metadata"]).at, item) for item in listed]
    return [
        item
        for at, item in sorted(stamped, key=lambda pair: pair[0])
        if messages.owned_by(scope, item) and cursors.get(item["id"], Cursor("")).stamp != at
    ]


def _due(watched: Collection[Cursor], thorough: bool) -> list[Cursor]:
    """Choose which sessions to read although their stamps are unchanged."""

    def is_live(cursor: Cursor) -> bool:
        seen_at = cursor.watch_until - _WATCH_SECONDS
        return bool(cursor.awaiting) and seen_at - cursor.stamp / 1000 < _HISTORY_SECONDS

    live = sorted(filter(is_live, watched), key=lambda cursor: cursor.read_at)
    # An upload by release 0.1.0 leaves a lease on every session. Those take turns to be read.
    open_leases = [c for c in live if c.awaiting == OPEN_LEASE and time.time() < c.watch_until]
    skipped = set(open_leases[_OPEN_LEASES_READ:])
    live = [cursor for cursor in live if cursor not in skipped]
    newest_first = sorted(watched, key=lambda cursor: -cursor.stamp)
    # Two machines can write to one session at once, and a sender's clock can be behind. So the
    # newest session is always read, and every session gets one last read when its watch ends.
    ended = [cursor for cursor in newest_first if time.time() >= cursor.watch_until]
    return list(dict.fromkeys([*(live if thorough else live[:1]), *newest_first[:1], *ended[:1]]))
