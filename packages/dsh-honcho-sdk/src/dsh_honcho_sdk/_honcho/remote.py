"""Honcho behind the provider: what a write and a search do when there is a `baseURL`."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from dsh_honcho import Found, Query, Record, Scope
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.delivery.worker import DeliveryWorker
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.mirror import MessageMirror, Mirror
from dsh_honcho_sdk._honcho.profile import relevant_profile
from dsh_honcho_sdk._honcho.reader import Reader
from dsh_honcho_sdk._honcho.refresher import Refresher
from dsh_honcho_sdk._honcho.remote_derived import fetch_derived
from dsh_honcho_sdk._honcho.remote_query import Answer, query_honcho
from dsh_honcho_sdk._honcho.retention import Retention
from dsh_honcho_sdk._search.local import LocalStore
from dsh_honcho_sdk._store import memories

_QUERY_CHARS = 2000


class Remote:
    """Composes reading, delivery and mirroring for one Honcho workspace."""

    def __init__(
        self, endpoint: Endpoint, outbox: Outbox, local: LocalStore, retention: Retention
    ) -> None:
        self.endpoint, self._outbox, self._local = endpoint, outbox, local
        self._retention = retention
        self._reader = Reader(endpoint)
        mirror = MessageMirror if retention.has_local_copy else Mirror
        self._mirror = mirror(endpoint, self._reader, outbox)
        self.worker = DeliveryWorker(endpoint, outbox, self._mirror)
        self.refresher = Refresher(
            endpoint, self._reader, self._mirror, local, self.worker.recheck_sessions
        )
        self._already_asked: set[Scope] = set()

    async def write(self, records: tuple[Record, ...]) -> bool:
        """Store and queue `records`, and return whether they are in the outbox."""
        queued = await self.endpoint.write_state(self._outbox.admit, records)
        self._local.wake()
        self.worker.wake()
        return queued

    async def search(self, scope: Scope, query: Query, outgoing: str) -> Found:
        """Rank Honcho's hits together with local ones. Only the text `outgoing` is sent."""
        self.refresher.watch(scope)
        ask = partial(self._ask, scope, query, outgoing)
        found = await self._retention.search(scope, query, ask, self.endpoint, self._outbox)
        return replace(found, user_context=relevant_profile(found.user_context, query, found))

    async def _ask(self, scope: Scope, query: Query, outgoing: str) -> Answer:
        """Query Honcho for `outgoing`, or return an empty answer if that is not needed."""
        if not (outgoing.strip() and await self._must_ask(scope, query)):
            return Answer()
        asked = replace(query, text=outgoing)
        answer = await query_honcho(self.endpoint, self._reader, self._mirror, scope, asked)
        if answer.error:
            self.refresher.hurry(scope)
        return answer

    async def fetch(
        self, scope: Scope, source_ids: Collection[str]
    ) -> tuple[dict[Record, str], list[Record]]:
        """Read from Honcho the exchanges with these ids, and the messages most like them.

        The exchanges are followed by what was derived from them, which is forgotten with them.
        """
        if not (found := await self._reader.exchanges(scope, source_ids)):
            return {}, []
        text = "\n".join(record.text for record in found)[:_QUERY_CHARS]
        found |= await fetch_derived(self.endpoint.database, self._reader, scope, found)
        return found, list(await self._reader.search(scope, text))

    async def _must_ask(self, scope: Scope, query: Query) -> bool:
        """Return whether to query Honcho. A prompt does so only without a local copy of `scope`."""
        if query.purpose != "prompt" or not self._retention.has_local_copy:
            return True
        if scope in self._already_asked:
            return False
        self._already_asked.add(scope)
        return not await self.endpoint.database.read(memories.exists, scope)
