"""Erases memories from this machine, whether they were forgotten here or on another one."""

import asyncio
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from sqlite3 import Connection

from dsh_honcho import Progress, Record, Scope, StorageError
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.stamps import honcho_ids
from dsh_honcho_sdk._store import derived, ledger, memories, scopes, tombstones
from dsh_honcho_sdk._store.database import WRITER_PAUSE_SECONDS, Database
from dsh_honcho_sdk._store.keys import is_derived
from dsh_honcho_sdk._store.tombstones import Tombstone

Exchange = tuple[Record, ...]
"""What was written together: a prompt and its reply, or one note."""

_EXCHANGES_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class HonchoCopy:
    """What has become of a forgotten exchange that was meant for Honcho."""

    state: ledger.CopyState
    destination: str
    """The workspace's URL."""
    honcho_sessions: tuple[str, ...]
    """The session's id in Honcho or, if that is not known, the two that it can have."""
    source_ids: tuple[str, ...]


class Eraser:
    """Takes text out of the store and the outbox, and leaves tombstones."""

    def __init__(self, database: Database, outbox: Outbox) -> None:
        self._database, self._outbox = database, outbox

    async def erase(
        self, exchanges: Sequence[Exchange], progress: Progress | None = None
    ) -> list[HonchoCopy]:
        """Forget `exchanges`, erase their text from the disk, and return what Honcho still has.

        If this is interrupted, any later call finishes the erasure.
        """
        records = [record for exchange in exchanges for record in exchange]
        first = await self._database.read(derived.everything, records)
        # Derived items go first, so that a crash cannot orphan them.
        exchanges = list(dict.fromkeys([*first, *exchanges]))
        copies: list[HonchoCopy] = []
        for start in range(0, len(exchanges), _EXCHANGES_AT_ONCE):
            await asyncio.sleep(WRITER_PAUSE_SECONDS if start else 0)
            batch = exchanges[start : start + _EXCHANGES_AT_ONCE]
            copies += await self._database.write(self._forget, batch)
            if progress:
                progress(start + len(batch), len(exchanges))
        try:
            await self._database.write(self._clear_outbox, exchanges)
            await self._database.scrub()
        except StorageError as error:
            sent = any(copy.state != "withdrawn" for copy in copies)
            places = "on disk and in Honcho" if sent else "on disk"
            raise StorageError(
                "not_erased",
                f"The memory is forgotten, but its text may still be {places}. {error.cause}",
                "Fix that, then run the same command again.",
            ) from error
        return copies

    async def apply(self, received: Sequence[Tombstone]) -> int:
        """Store another machine's tombstones, and return how many local memories they erased."""
        exchanges = await self._database.write(self._keep, received)
        await self.erase(exchanges)
        return sum(map(len, exchanges))

    def _keep(self, db: Connection, received: Sequence[Tombstone]) -> list[Exchange]:
        exchanges = covered_by(db, received) + self._only_in_outbox(db, received)
        for tombstone in received:
            # A stored tombstone blocks its id, which must not happen to an unrelated memory.
            stored = memories.get(db, tombstone.scope, tombstone.source_id)
            if stored is None or tombstone.names(stored):
                tombstones.add(db, tombstone)
        for scope in {tombstone.scope for tombstone in received}:
            _relink_corrections(db, scope)
        return exchanges

    def _only_in_outbox(self, db: Connection, received: Sequence[Tombstone]) -> list[Exchange]:
        """Find the queued exchanges that `received` covers and that the store does not hold."""
        by_id = {(each.scope, each.source_id): each for each in received}
        traces = {(each.scope.project, each.trace) for each in received}
        sessions = {each.session for each in received}

        def is_forgotten(record: Record) -> bool:
            own = by_id.get((record.scope, record.source_id))
            has_trace = (record.scope.project, tombstones.trace_of(record)) in traces
            return has_trace or (own is not None and own.names(record))

        queued = (
            tuple(self._outbox.records(entry.scope, [entry.delivery_id]))
            for entry in ledger.undelivered(db)
            if (entry.session in sessions or None in sessions)
            and not memories.of_delivery(db, entry.scope, entry.delivery_id)
        )
        return [exchange for exchange in queued if exchange and all(map(is_forgotten, exchange))]

    def _forget(self, db: Connection, exchanges: Sequence[Exchange]) -> list[HonchoCopy]:
        self._outbox.recover(db)
        records = [record for exchange in exchanges for record in exchange]
        # A digest may have been stored since `erase` looked.
        late = [item for item in derived.items(db, records) if item not in records]
        exchanges, records = [*exchanges, *((item,) for item in late)], records + late
        copies = [copy for exchange in exchanges for copy in _withdraw(db, exchange)]
        for record in records:
            tombstones.add(db, Tombstone.of(record))
        for scope in {record.scope for record in records}:
            memories.remove(db, scope, [r.source_id for r in records if r.scope == scope])
            _relink_corrections(db, scope)
        return copies

    def _clear_outbox(self, db: Connection, exchanges: Sequence[Exchange]) -> None:
        self._outbox.recover(db)
        # A file that a crash left damaged is set aside without ever entering the ledger.
        self._outbox.discard(db, [exchange[0].delivery_id for exchange in exchanges])
        for scope in {exchange[0].scope for exchange in exchanges}:
            self._outbox.relink(db, scope)


def covered_by(db: Connection, received: Sequence[Tombstone]) -> list[Exchange]:
    """Find the stored exchanges that the tombstones match, by id or by trace."""
    found: dict[Exchange, None] = {}
    elsewhere = []
    in_project = cache(partial(scopes.of_project, db))
    for each in received:
        # After an alias or an adoption, the memory can be stored under another human.
        copies = [
            stored
            for scope in in_project(each.scope.project)
            if (stored := memories.get(db, scope, each.source_id))
            and each.names(stored)
            and (scope == each.scope or each.created_at or is_derived(each.source_id))
        ]
        found |= {memories.of_delivery(db, r.scope, r.delivery_id): None for r in copies}
        if not any(stored.scope == each.scope for stored in copies):
            elsewhere.append(each)
    traces = {(each.scope.project, each.trace) for each in elsewhere}
    times = [(s, t.created_at) for t in elsewhere for s in in_project(t.scope.project)]
    traced = matching(db, times, lambda r: (r.scope.project, tombstones.trace_of(r)), traces)
    return [each for each in dict.fromkeys([*found, *traced]) if each[0].role != "card"]


def matching(
    db: Connection,
    times: Iterable[tuple[Scope, datetime | None]],
    key: Callable[[Record], Hashable],
    wanted: Collection[Hashable],
) -> list[Exchange]:
    """Find the exchanges stored at `times` in which every record's `key` is in `wanted`."""
    deliveries = dict.fromkeys(
        (scope, record.delivery_id)
        for scope, time in dict.fromkeys(times)
        for record in (memories.at_time(db, scope, time).values() if time else ())
        if key(record) in wanted
    )
    exchanges = (memories.of_delivery(db, *delivery) for delivery in deliveries)
    return [each for each in exchanges if all(key(record) in wanted for record in each)]


def _relink_corrections(db: Connection, scope: Scope) -> None:
    memories.relink_corrections(db, scope, lambda c: tombstones.relinked(db, c).supersedes)


def _withdraw(db: Connection, exchange: Exchange) -> Iterable[HonchoCopy]:
    """Cancel each delivery of an exchange, and yield the state that each was in.

    An exchange that was adopted or redirected has several deliveries.
    """
    first, ids = exchange[0], tuple(record.source_id for record in exchange)
    has_own_copy = partial(memories.has, db, source_id=first.source_id)
    deliveries = {
        scope: scopes.rescoped(exchange, scope)
        for scope in scopes.of_project(db, first.scope.project)
        if scope != first.scope and not has_own_copy(scope)
    } | {first.scope: exchange}
    for scope, records in deliveries.items():
        for copy in ledger.withdraw(db, records[0].delivery_id, first.session):
            if copy.state != "withdrawn":
                held = dict.fromkeys(records, copy.honcho_session)
                ledger.note_forgotten(db, copy.destination, held)
            for record in records:
                tombstones.add(db, Tombstone.of(record))
            known = (copy.honcho_session,) if copy.honcho_session else None
            sessions = known or honcho_ids(scope, first.session)[:2]
            yield HonchoCopy(copy.state, copy.destination, sessions, ids)
