"""Inspects, retries and sends the outbox's deliveries. Nothing here deletes a delivery."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from sqlite3 import Connection
from typing import Literal

from dsh_honcho import InputError, Progress, Scope
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._honcho import tombstone_sessions
from dsh_honcho_sdk._honcho.delivery.files import BadDelivery, Folder
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.mirror import Pulled
from dsh_honcho_sdk._honcho.stamps import honcho_ids
from dsh_honcho_sdk._store import ledger, memories, scopes, tombstones

_UPLOADS_AT_ONCE = 200
_PROGRESS_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Undelivered:
    """A delivery in the outbox, without its text. An unreadable file leaves most fields None."""

    delivery_id: str
    state: Literal["pending", "dead-letter"]
    code: str | None = None
    destination: str | None = None
    project: str | None = None
    honcho_session: str | None = None


class Deliveries:
    """Manages the traffic to and from Honcho. Scopes are given as configured."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._identity = parts, parts.admission.identity
        self._database, self._outbox = parts.local.database, parts.outbox

    async def undelivered(self) -> list[Undelivered]:
        """List the dead letters, then what is pending, each in the order of admission."""
        return await self._database.read(_list, self._outbox) + await self.unsent_tombstones()

    async def retry(self, prefixes: Collection[str] = ()) -> int:
        """Queue dead letters again, by id prefix or else all, and return how many."""
        dead = self._outbox.dead.ids()
        if not all(any(id_.startswith(prefix) for id_ in dead) for prefix in prefixes):
            raise InputError(
                "unknown_delivery", "No dead letter has that id.", "Run `dsh-honcho outbox list`."
            )
        ids = [id_ for id_ in dead if id_.startswith(tuple(prefixes) or "")]
        if ids:
            await self._database.write(_requeue, self._outbox, ids)
        return len(ids)

    async def redirect(self) -> int:
        """Readdress deliveries for another server or workspace to this one, and return how many."""
        return await self._database.write(_redirect, self._outbox, self._parts.honcho().endpoint)

    async def flush(self, progress: Progress | None = None) -> int:
        """Deliver now, ignoring the backoff, and return how many deliveries are still pending."""
        if total := await self._count_pending():
            flushing = asyncio.create_task(self._parts.online().worker.flush())
            try:
                while not flushing.done():
                    await asyncio.wait([flushing], timeout=_PROGRESS_SECONDS)
                    if progress:
                        progress(max(0, total - len(self._outbox.pending.ids())), total)
            finally:
                flushing.cancel()
                await flushing
        return await self._count_pending()

    async def refresh(self, scope: Scope) -> Pulled:
        """Fetch Honcho's memories of `scope`, and record those that it has lost, for `upload`."""
        remote = self._parts.online()
        pulled = await remote.refresher.refresh(self._identity.scope(scope))
        if await self.unsent_tombstones():  # Reading can queue them, and other machines need them.
            remote.worker.wake()
        return pulled

    async def upload(self, scope: Scope) -> int:
        """Queue the deliveries that Honcho never had or has lost, and return how many."""
        scope, destination = self._identity.scope(scope), self._parts.honcho().endpoint.destination
        await self._database.write(self._outbox.recover)
        ids = await self._database.read(ledger.never_queued, destination, scope)
        for start in range(0, len(ids), _UPLOADS_AT_ONCE):
            batch = ids[start : start + _UPLOADS_AT_ONCE]
            await self._database.write(_queue, self._outbox, destination, scope, batch)
        return len(ids)

    async def _count_pending(self) -> int:
        return len(self._outbox.pending.ids()) + len(await self.unsent_tombstones())

    async def unsent_tombstones(self) -> list[Undelivered]:
        """List each batch of tombstones as one delivery, which is named after its session."""
        if self._parts.remote is None:
            return []
        destination = self._parts.remote.endpoint.destination
        unsent = await self._database.read(tombstones.unsent, destination)
        return [
            Undelivered(
                session, "pending", "tombstones", destination, batch[0].scope.project, session
            )
            for batch in tombstone_sessions.batches(unsent)
            if (session := tombstone_sessions.session_id(batch))
        ]


def _list(db: Connection, outbox: Outbox) -> list[Undelivered]:
    entries = {entry.delivery_id: entry for entry in ledger.undelivered(db)}

    def in_order(ids: set[str]) -> list[str]:
        return [id_ for id_ in entries if id_ in ids] + sorted(ids - entries.keys())

    def describe(id_: str, state: Literal["pending", "dead-letter"]) -> Undelivered:
        entry, code = entries.get(id_), None
        if state == "dead-letter":
            code = (entry.code if entry else None) or _damage(outbox.dead, id_)
        if entry is None:
            return Undelivered(id_, state, code)
        session = honcho_ids(entry.scope, entry.session)[0]
        return Undelivered(id_, state, code, entry.destination, entry.scope.project, session)

    dead = [describe(id_, "dead-letter") for id_ in in_order(outbox.dead.ids())]
    return dead + [describe(id_, "pending") for id_ in in_order(outbox.pending.ids())]


def _damage(folder: Folder, delivery_id: str) -> str | None:
    try:
        folder.read(delivery_id)
    except BadDelivery as damage:
        return damage.code
    return None


def _requeue(db: Connection, outbox: Outbox, ids: list[str]) -> None:
    for delivery_id in ids:
        ledger.set_code(db, delivery_id, None)
        outbox.dead.move(delivery_id, outbox.pending)
    outbox.recover(db)


def _redirect(db: Connection, outbox: Outbox, endpoint: Endpoint) -> int:
    outbox.recover(db)
    count = 0
    for entry in ledger.undelivered(db):
        # A damaged file stays, and is set aside when its destination is next used.
        with suppress(BadDelivery):
            if entry.destination != endpoint.destination and (
                delivery := outbox.pending.read(entry.delivery_id)
            ):
                scope = replace(entry.scope, workspace=endpoint.settings.workspace_id)
                records = scopes.rescoped(delivery.records, scope)
                ledger.drop(db, [entry.delivery_id])
                outbox.queue(db, endpoint.destination, records, in_doubt=True)
                if records[0].delivery_id != entry.delivery_id:
                    outbox.pending.remove(entry.delivery_id)
                count += 1
    return count


def _queue(db: Connection, outbox: Outbox, destination: str, scope: Scope, ids: list[str]) -> None:
    for delivery_id in ids:
        if records := memories.of_delivery(db, scope, delivery_id):
            # Another machine may have uploaded the same history, so Honcho is asked first.
            outbox.queue(db, destination, records, in_doubt=True)
