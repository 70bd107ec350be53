"""Combines the database, the search indexes, the indexer and the embedder."""

import asyncio
import functools
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING

from dsh_honcho import Found, Query, Record, Scope, StorageError
from dsh_honcho_sdk._search.background import work_when_woken
from dsh_honcho_sdk._search.embedder import Embedder
from dsh_honcho_sdk._search.indexer import Indexer
from dsh_honcho_sdk._store import memories, vectors
from dsh_honcho_sdk._store.database import Database, scratch_store

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model
    from dsh_honcho_sdk._search.searcher import Searcher

_LOADED_SCOPES = 8
_CATCH_UP_SECONDS = 2.0
_EMBEDDING_SHARE = 0.1
"""The share of a query's timeout that may be spent embedding records that are not stored."""


class LocalStore:
    """Stores records on this machine, and searches them without the network."""

    def __init__(self, path: Path, model: str) -> None:
        self.database = Database(path)
        self.embedder = Embedder(model, self.database)
        self.indexer = Indexer(self.database, self.embedder)
        # The indexes are cached per connection, since a new connection may open another file.
        self._searcher = functools.lru_cache(_LOADED_SCOPES)(lambda _, scope: _new_searcher(scope))
        self._searched: set[Scope] = set()
        self._last_searched: Scope | None = None
        self._woken, self._is_maintained = asyncio.Event(), False

    def wake(self) -> None:
        """Make the background tasks check for new passages."""
        self.embedder.wake()
        self._woken.set()

    async def maintain(self) -> None:
        """Keep the stored index current, and the loaded one ready for the next search."""

        async def step() -> bool:
            scope = self._last_searched
            has_more = scope is not None and await self.database.read(self._read_ahead, scope)
            return has_more or await self.indexer.step()

        self._is_maintained = True
        await work_when_woken(step, self._woken)

    async def add(self, records: Sequence[Record]) -> list[Record]:
        """Store the records that are new, in one transaction, and return them."""
        added = await self.database.write(memories.add, records)
        self.indexer.scopes.update(record.scope for record in added)
        self.wake()
        return added

    async def search(self, scope: Scope, query: Query) -> Found:
        """Answer `query`. Automatic recall does not wait for new passages to be embedded."""
        self._use(scope)
        if scope not in self._searched:
            self._searched.add(scope)
            # A process without background work also merges here, or its searches would slow down.
            with suppress(TimeoutError):
                async with asyncio.timeout(min(query.timeout / 4, _CATCH_UP_SECONDS)):
                    await self.indexer.catch_up([scope], merge=not self._is_maintained)
        if query.purpose == "prompt":
            self.embedder.wake()
        else:
            await self.catch_up(scope, query.timeout)
        return await self.database.read(self._search, scope, query)

    async def search_among(self, records: Sequence[Record], scope: Scope, query: Query) -> Found:
        """Answer `query` from `records` alone, without storing them."""
        if not records:
            return Found()
        model = self.embedder.model if query.purpose == "prompt" else await self.embedder.load()
        return await asyncio.to_thread(_search_among, records, scope, query, model)

    async def warm(self, scope: Scope) -> None:
        """Load the word index and then the vector index of `scope`, ahead of its first search."""
        self._use(scope)
        with suppress(StorageError):  # The first search will report the error.
            await self.database.read(self._read_ahead, scope)
            await self.embedder.load()
            while await self.database.read(self._read_ahead, scope):
                pass

    async def catch_up(self, scope: Scope, seconds: float) -> None:
        """Load the model, and spend a short time embedding the new passages of `scope`."""
        await self.embedder.catch_up(scope, min(seconds, _CATCH_UP_SECONDS))

    async def close(self) -> None:
        self.embedder.close()
        await self.database.close()

    def _use(self, scope: Scope) -> None:
        self._last_searched = scope
        self.indexer.scopes.add(scope)
        self._woken.set()

    def _read_ahead(self, db: Connection, scope: Scope) -> bool:
        return self._searcher(db, scope).read_ahead(db, self.embedder.model)

    def _search(self, db: Connection, scope: Scope, query: Query) -> Found:
        return self._searcher(db, scope).search(db, query, self.embedder.model)


def _search_among(
    records: Sequence[Record], scope: Scope, query: Query, model: "Model | None"
) -> Found:
    deadline = time.monotonic() + min(query.timeout * _EMBEDDING_SHARE, _CATCH_UP_SECONDS)
    with scratch_store() as db:
        memories.add(db, records)
        while model and time.monotonic() < deadline:
            if not (batch := vectors.missing(db, model.id, None, 4)):
                break
            embedded = model.embed_passages([each.text for each in batch])
            if model.broken:
                break
            vectors.add(db, model.id, batch, embedded)
        return _new_searcher(scope).search(db, query, model)


def _new_searcher(scope: Scope) -> "Searcher":
    from dsh_honcho_sdk._search.searcher import Searcher  # Imports numpy, which is slow.

    return Searcher(scope)
