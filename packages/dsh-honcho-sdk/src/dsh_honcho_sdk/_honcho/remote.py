"""Honcho behind the provider: what a write and a search do when there is a `baseURL`."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Filter, Found, Query, Record, Scope, StorageError
from dsh_honcho_sdk._honcho.delivery.erasure import Eraser
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.delivery.worker import DeliveryWorker
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.mirror import Mirror
from dsh_honcho_sdk._honcho.profile import fitting
from dsh_honcho_sdk._honcho.reader import Reader
from dsh_honcho_sdk._honcho.refresher import Refresher
from dsh_honcho_sdk._honcho.remote_query import Answer, query_honcho
from dsh_honcho_sdk._search.local import LocalStore
from dsh_honcho_sdk._store import destinations, ledger, memories, tombstones

_PENDING_SEARCHED = 200
_QUERY_CHARS = 2000


class Remote:
    def __init__(self, endpoint: Endpoint, outbox: Outbox, local: LocalStore) -> None:
        self.endpoint, self._outbox, self._local = endpoint, outbox, local
        self._reader = Reader(endpoint)
        self.worker = DeliveryWorker(endpoint, outbox)
        self._mirror = Mirror(endpoint, Eraser(endpoint.database, outbox).apply)
        self.refresher = Refresher(
            endpoint, self._reader, self._mirror, local, self.worker.recheck_sessions
        )
        self._looked_at: set[Scope] = set()

    async def write(self, records: tuple[Record, ...]) -> bool:
        """Keep and queue `records`. Tell whether they are in the outbox."""
        queued = await self.endpoint.database.write(
            self._outbox.admit, self.endpoint.destination, records
        )
        self._local.embedder.wake()
        self.worker.wake()
        return queued

    async def search(self, scope: Scope, query: Query, outgoing: str) -> Found:
        """Rank Honcho's hits with our own, so that both pass one floor. Only `outgoing` is sent."""
        self.refresher.watch(scope)
        answer = Answer()
        if outgoing.strip() and await self._must_ask(scope, query):
            asked = replace(query, text=outgoing)
            answer = await query_honcho(self.endpoint, self._reader, self._mirror, scope, asked)
        if answer.error:
            self.refresher.hurry(scope)
        merge = self._with_store if self.endpoint.settings.local_store else self._with_outbox
        found = await merge(scope, query, answer)
        return replace(
            found,
            user_context=fitting(found.user_context, query, found),
            remote_error=answer.error.code if answer.error else None,
        )

    async def fetch(
        self, scope: Scope, source_ids: Collection[str]
    ) -> tuple[dict[Record, str], list[Record]]:
        """Read from Honcho the exchanges with these ids, and the messages most like them."""
        if not (found := await self._reader.exchanges(scope, source_ids)):
            return {}, []
        text = "\n".join(record.text for record in found)[:_QUERY_CHARS]
        return found, list(await self._reader.search(scope, text))

    async def _must_ask(self, scope: Scope, query: Query) -> bool:
        """A turn waits for Honcho only where there is no local copy, and then only once."""
        if query.purpose != "prompt" or not self.endpoint.settings.local_store:
            return True
        if scope in self._looked_at:
            return False
        self._looked_at.add(scope)
        return not await self.endpoint.database.read(memories.exists, scope)

    async def _with_store(self, scope: Scope, query: Query, answer: Answer) -> Found:
        endpoint, profile = self.endpoint, answer.profile
        if answer.records:
            with suppress(StorageError):  # A full disk must not hide what is already here.
                await endpoint.database.write(
                    ledger.add_received, endpoint.destination, answer.records
                )
        if profile is None:
            reach = endpoint.settings.user_context
            profile = await endpoint.database.read(
                destinations.profile, endpoint.destination, scope, reach
            )
        return replace(await self._local.search(scope, query), user_context=profile)

    async def _with_outbox(self, scope: Scope, query: Query, answer: Answer) -> Found:
        """With no local store, what was just written is found in the outbox."""
        pending = await self.endpoint.database.read(self._pending_records, scope)
        records = [*await self._local_cards(scope, query), *pending, *(answer.records or ())]
        records = await self.endpoint.database.read(tombstones.without_forgotten, records)
        found = await self._local.search_among(records, scope, query)
        if answer.error and answer.records is None and not (found.hits or answer.profile):
            raise answer.error
        return replace(found, user_context=answer.profile)

    async def _local_cards(self, scope: Scope, query: Query) -> list[Record]:
        if not query.cards:
            return []
        found = await self._local.search(scope, replace(query, filter=Filter(role="card")))
        return [hit.record for hit in found.hits]

    def _pending_records(self, db: Connection, scope: Scope) -> list[Record]:
        entries = [
            e for e in self._outbox.waiting(db, self.endpoint.destination) if e.scope == scope
        ]
        return self._outbox.records(scope, [e.delivery_id for e in entries[-_PENDING_SEARCHED:]])
