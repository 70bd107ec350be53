"""Where memories are kept: in the local store, or in Honcho only (`localStore = false`).

The provider chooses one of the two implementations. No other code reads the setting.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection
from typing import TYPE_CHECKING

from dsh_honcho import Filter, Found, InputError, Query, Record, Scope, StorageError
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.receiver import Receiver
from dsh_honcho_sdk._search.local import LocalStore
from dsh_honcho_sdk._store import destinations, memories, tombstones

if TYPE_CHECKING:
    from dsh_honcho_sdk._honcho.remote_query import Answer

    Ask = Callable[[], Awaitable[Answer]]

_PENDING_SEARCHED = 200
"""How many of the newest pending deliveries a search reads when there is no local store."""
_PARTIAL_ID = re.compile(r"[0-9a-f]{0,63}")


class Retention(ABC):
    """Decides what this machine keeps, and therefore how it finds a memory."""

    has_local_copy: bool
    """Whether the local store holds every memory, with Honcho's messages and profile copied in."""

    def __init__(self, local: LocalStore) -> None:
        self._local, self._database = local, local.database

    @abstractmethod
    def keep(self, db: Connection, records: Sequence[Record]) -> bool:
        """Store the records that this machine keeps. Return False if it already had them all."""

    @abstractmethod
    async def search(
        self, scope: Scope, query: Query, ask: Ask, endpoint: Endpoint, outbox: Outbox
    ) -> Found:
        """Rank the records that `ask` gets from Honcho together with those on this machine."""

    @abstractmethod
    async def expand_id(self, scope: Scope, prefix: str) -> str:
        """Return the one `source_id` of `scope` that starts with `prefix`."""

    @abstractmethod
    async def rules_out(self, scope: Scope, source_id: str) -> bool:
        """Return whether this machine can tell, without asking Honcho, that the id is unknown."""


class LocalCopy(Retention):
    """The default: every memory is in the local store, whether or not Honcho has it too."""

    has_local_copy = True

    def keep(self, db: Connection, records: Sequence[Record]) -> bool:
        return bool(memories.add(db, records))

    async def search(
        self, scope: Scope, query: Query, ask: Ask, endpoint: Endpoint, outbox: Outbox
    ) -> Found:
        answer = await ask()
        if answer.records:
            with suppress(StorageError):  # A full disk must not hide what is already stored.
                await endpoint.write_state(Receiver(outbox).store, answer.records)
        if (profile := answer.profile) is None:
            reach = endpoint.settings.user_context
            profile = await endpoint.read_state(destinations.profile, scope, reach)
        found = await self._local.search(scope, query)
        return replace(found, user_context=profile, remote_error=answer.error_code)

    async def expand_id(self, scope: Scope, prefix: str) -> str:
        return (await self._database.read(memories.with_prefix, scope, prefix)).source_id

    async def rules_out(self, scope: Scope, source_id: str) -> bool:
        return not await self._database.read(memories.has, scope, source_id)


class HonchoOnly(Retention):
    """A memory stays on this machine only while it is in the outbox. Cards are the exception."""

    has_local_copy = False

    def keep(self, db: Connection, records: Sequence[Record]) -> bool:
        # A card's text is on this machine anyway, and must be found when Honcho is down.
        return records[0].role != "card" or bool(memories.add(db, records))

    async def search(
        self, scope: Scope, query: Query, ask: Ask, endpoint: Endpoint, outbox: Outbox
    ) -> Found:
        # The outbox is read first. Otherwise a memory that is delivered during the search would be
        # missing from both the outbox and Honcho's answer.
        pending = await self._database.read(_pending, outbox, endpoint.destination, scope)
        answer = await ask()
        records = [*await self._cards(scope, query), *pending, *(answer.records or ())]
        records = await self._database.read(tombstones.without_blocked, records)
        found = await self._local.search_among(records, scope, query)
        if answer.error and answer.records is None and not (found.hits or answer.profile):
            raise answer.error
        return replace(found, user_context=answer.profile, remote_error=answer.error_code)

    async def expand_id(self, scope: Scope, prefix: str) -> str:
        if _PARTIAL_ID.fullmatch(prefix):
            raise InputError(
                "ambiguous_id",
                "With localStore = false, an id prefix is not enough.",
                "Give the whole source_id, which `dsh-honcho search --json` shows.",
            )
        return prefix

    async def rules_out(self, scope: Scope, source_id: str) -> bool:
        return False

    async def _cards(self, scope: Scope, query: Query) -> list[Record]:
        if not query.cards:
            return []
        found = await self._local.search(scope, replace(query, filter=Filter(role="card")))
        return [hit.record for hit in found.hits]


def _pending(db: Connection, outbox: Outbox, destination: str, scope: Scope) -> list[Record]:
    ids = [entry.delivery_id for entry in outbox.waiting(db, destination) if entry.scope == scope]
    return outbox.records(scope, ids[-_PENDING_SEARCHED:])
