"""Honcho behind the provider: what a write and a search do when there is a `baseURL`."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from sqlite3 import Connection

from dsh_honcho import DshHonchoError, Found, Query, Record, Scope, StorageError
from dsh_honcho_sdk._delivery.courier import Courier
from dsh_honcho_sdk._delivery.files import BadDelivery
from dsh_honcho_sdk._delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.circuit import is_open
from dsh_honcho_sdk._honcho.failure import HonchoError
from dsh_honcho_sdk._honcho.link import Link
from dsh_honcho_sdk._honcho.reader import Reader
from dsh_honcho_sdk._honcho.refresher import Refresher
from dsh_honcho_sdk._local import LocalStore
from dsh_honcho_sdk._search.text import terms
from dsh_honcho_sdk._store import ledger, memories, remotes

_NETWORK_SHARE = 0.85
"""Of a query's timeout. The rest is for ranking what arrived."""
_PENDING_SEARCHED = 200


@dataclass(slots=True)
class _Answer:
    """Whatever arrived in time."""

    records: list[Record] = field(default_factory=list)
    profile: str | None = None
    error: DshHonchoError | None = None


class Remote:
    def __init__(self, link: Link, outbox: Outbox, local: LocalStore) -> None:
        self.link, self._outbox, self._local = link, outbox, local
        self._reader = Reader(link)
        self.courier = Courier(link, outbox)
        self.refresher = Refresher(link, self._reader, local)
        self._looked_at: set[Scope] = set()

    async def write(self, records: tuple[Record, ...]) -> bool:
        """Keep and queue `records`. Tell whether they are in the outbox."""
        queued = await self.link.database.write(self._outbox.admit, self.link.destination, records)
        self._local.embedder.wake()
        self.courier.wake()
        return queued

    async def search(self, scope: Scope, query: Query, outgoing: str) -> Found:
        """Rank Honcho's hits with our own, so that both pass one floor. Only `outgoing` is sent."""
        link = self.link
        self.refresher.watch(scope)
        answer = _Answer()
        if outgoing.strip() and await self._must_ask(scope, query):
            answer = await self._ask(scope, query, outgoing)
        if link.settings.local_store:
            if answer.records:
                with suppress(StorageError):  # A full disk must not hide what is already here.
                    await link.database.write(ledger.add_received, link.destination, answer.records)
            found = await self._local.search(scope, query)
            if answer.profile is None:
                key = link.destination, scope, link.settings.user_context
                answer.profile = await link.database.read(remotes.profile, *key)
        else:
            pending = await link.database.read(self._pending_records, scope)
            found = await self._local.search_among([*pending, *answer.records], scope, query)
            if answer.error and not (found.hits or answer.profile):
                raise answer.error
        return replace(
            found,
            user_context=answer.profile if _wants(answer.profile, query, found) else None,
            remote_error=answer.error.code if answer.error else None,
        )

    async def _must_ask(self, scope: Scope, query: Query) -> bool:
        """A turn waits for Honcho only where there is no local copy, and then only once."""
        if query.purpose != "prompt" or not self.link.settings.local_store:
            return True
        if scope in self._looked_at:
            return False
        self._looked_at.add(scope)
        return not await self.link.database.read(memories.exists, scope)

    async def _ask(self, scope: Scope, query: Query, text: str) -> _Answer:
        link, reader, answer = self.link, self._reader, _Answer()
        health = await link.reads.load()
        if link.missing_key:
            return _Answer(error=link.missing_key)
        if health.error and link.reads.pause and (is_open(health) or "rate" in health.error):
            return _Answer(error=HonchoError(health.error))

        seconds = query.timeout * _NETWORK_SHARE
        chat = query.purpose == "question" and link.settings.dialectic
        short = seconds
        if query.purpose != "prompt":
            short = min(seconds, link.settings.search_timeout_ms / 1000)

        async def messages(corrections: bool) -> None:
            found = await reader.search(scope, text, corrections=corrections)
            answer.records += found

        async def profile() -> None:
            asked = reader.chat(scope, text, seconds) if chat else reader.profile(scope)
            answer.profile = await asked or (None if chat else "")

        # A hit may have been corrected in words that the query does not match.
        halves = [_within(short, messages(False)), _within(short, messages(True))]
        if query.purpose != "search":
            halves.append(_within(seconds if chat else short, profile()))
        if error := next(filter(None, await asyncio.gather(*halves)), None):
            await link.reads.failed(error)
            answer.error = error
        else:
            await link.reads.succeeded()
        return answer

    def _pending_records(self, db: Connection, scope: Scope) -> list[Record]:
        """With no local store, what was just written is found in the outbox."""
        entries = [e for e in self._outbox.waiting(db, self.link.destination) if e.scope == scope]
        records: list[Record] = []
        for entry in entries[-_PENDING_SEARCHED:]:
            with suppress(BadDelivery):  # Delivery sets it aside.
                if delivery := self._outbox.pending.read(entry.delivery_id):
                    records += [record for record in delivery.records if record.scope == scope]
        return records


async def _within(seconds: float, request: Awaitable[None]) -> HonchoError | None:
    try:
        async with asyncio.timeout(seconds):
            await request
    except TimeoutError:
        return HonchoError("honcho_timeout")
    except HonchoError as error:
        return error
    return None


def _wants(profile: str | None, query: Query, found: Found) -> bool:
    """A picture of the user is no reason for a block when the prompt has nothing to do with it."""
    if not profile or query.purpose == "search":
        return False
    if query.purpose == "question" or found.hits:
        return True
    return not set(terms(profile, query=True)).isdisjoint(terms(query.text, query=True))
