"""The viewer's search and small lookups. They must be quick, so none contacts Honcho."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from dsh_honcho import Filter, Found, Query, Record, Scope
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._store import completion, memories, overview
from dsh_honcho_sdk._text.analysis import terms
from dsh_honcho_sdk._text.matches import matched_spans

_QUERY_CHARS, _WORD_CHARS, _HITS_CHECKED = 4000, 40, 5
_LAST_WORD = re.compile(r"[^\W\d_\u3040-\u9fff]{3,}$")  # Chinese is searched by its characters.
_INDEXING_SECONDS = 0.02
"""How long a search may spend embedding new memories. Keyword search finds them regardless."""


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

    async def search(
        self, scope: Scope, text: str, filter: Filter, limit: int
    ) -> tuple[str, Found]:
        """Search this machine only, so that a query can be run at every keystroke.

        If the last word seems half typed, its likeliest completion is searched for too. The result
        is the text that was searched for, and what was found.
        """
        await self._provider.recover()
        scope = self._identity.scope(scope)
        text = self._provider.admission.sanitizer.clean(text, max_chars=_QUERY_CHARS).text
        query = Query(text, limit, timeout=_INDEXING_SECONDS, filter=filter)
        found = await self._local.search(scope, query)
        last = _LAST_WORD.search(text[-_WORD_CHARS:])
        # A stop word such as "the" needs no completion.
        if not (last and terms(last[0], query=True)):
            return text, found
        if any(matched_spans(last[0], hit.text) for hit in found.hits[:_HITS_CHECKED]):
            return text, found
        if word := await self._database.read(completion.complete, scope, last[0]):
            text = f"{text} {word}"
            found = await self._local.search(scope, replace(query, text=text))
        return text, found

    async def superseding(
        self, scope: Scope, records: Iterable[Record]
    ) -> Mapping[str, tuple[Record, ...]]:
        """Return what has corrected or replaced any of `records`, by the older `source_id`."""
        ids = [record.source_id for record in records]
        return await self._database.read(memories.superseding, self._identity.scope(scope), ids)
