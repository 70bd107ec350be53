"""Quick reads for a person who is waiting: none of them contacts Honcho."""

from collections.abc import Iterable, Mapping

from dsh_honcho import Filter, Found, Query, Record, Scope
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._store import memories, overview

_QUERY_CHARS = 4000
_INDEXING_SECONDS = 0.02
"""How long a search may spend on indexing new memories. Their words are found in any case."""


class Lookup:
    """Reads the local store of an open `Provider`. Scopes are given as configured."""

    def __init__(self, provider: Provider) -> None:
        self._provider, self._local = provider, provider.parts.local
        self._identity, self._database = provider.admission.identity, self._local.database

    async def project_name(self, scope: Scope) -> str:
        """Return the project's display name, or else its id."""
        scope = self._identity.scope(scope)
        read = self._database.read_briefly
        names = await read(overview.project_names, scope.workspace, scope.human)
        return names.get(scope.project) or scope.project

    async def warm(self, scope: Scope) -> None:
        """Load the project's indexes and the model, so that its first search is quick."""
        await self._local.warm(self._identity.scope(scope))

    async def search(self, scope: Scope, text: str, filter: Filter, limit: int) -> Found:
        """Search this machine only, so that a query can be run at every keystroke."""
        await self._provider.recover()
        text = self._provider.admission.sanitizer.clean(text, max_chars=_QUERY_CHARS).text
        query = Query(text, limit, timeout=_INDEXING_SECONDS, filter=filter)
        return await self._local.search(self._identity.scope(scope), query)

    async def superseding(
        self, scope: Scope, records: Iterable[Record]
    ) -> Mapping[str, tuple[Record, ...]]:
        """Return what has corrected or replaced any of `records`, by the older `source_id`."""
        ids = [record.source_id for record in records]
        return await self._database.read(memories.superseding, self._identity.scope(scope), ids)
