"""The provider: admission in front of the local store."""

import asyncio
from dataclasses import replace
from typing import Self

from dsh_honcho import (
    Admission,
    Draft,
    Filter,
    Found,
    Query,
    Receipt,
    Record,
    Sanitizer,
    Scope,
    Status,
    check_root,
)
from dsh_honcho_sdk._local import LocalStore
from dsh_honcho_sdk._search.embedder import Progress
from dsh_honcho_sdk._settings import ProviderSettings
from dsh_honcho_sdk._store import memories

_QUERY_END_CHARS = 2000


class Provider:
    """A `Memory`, for use inside `async with`. Opening it creates nothing.

    With `background=False`, for a process that is about to exit, no task is started: what is left
    to embed waits for the next reader.
    """

    def __init__(self, settings: ProviderSettings, *, background: bool = True) -> None:
        check_root("stateRoot", settings.state_root)
        self._settings, self._background = settings, background
        self._admission = Admission(settings.assistant_peer_id, Sanitizer(settings.redact_patterns))
        self._local = LocalStore(settings.state_root / "memory.sqlite3", settings.embedding_model)
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        if self._background:
            self._tasks.append(asyncio.create_task(self._local.embedder.run()))
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._local.close()

    async def write(self, draft: Draft) -> Receipt:
        receipt = self._admission.admit(draft)
        for target in filter(None, (record.supersedes for record in receipt.records)):
            if not await self._local.database.read(memories.has, draft.scope, target):
                raise memories.unknown_source_id()
        await self._local.add(receipt.records)
        return receipt

    async def search(self, scope: Scope, query: Query) -> Found:
        clean = self._admission.sanitizer.clean
        start = clean(query.text, max_chars=_QUERY_END_CHARS)
        # A request comes before or after what is pasted with it, so both ends are searched for.
        end = clean(query.text[_QUERY_END_CHARS:][-_QUERY_END_CHARS:])
        text = f"{start.text}\n{end.text}".rstrip()
        if not self._background and query.purpose == "prompt":
            await self._local.catch_up(scope, query.timeout)
        return await self._local.search(scope, replace(query, text=text))

    async def status(self, scope: Scope) -> Status:
        count, last_write_at = await self._local.database.read(memories.summary, scope)
        problem = self._local.embedder.problem
        return Status(
            memories=count,
            search="words+meaning" if self._settings.embedding_model and not problem else "words",
            last_write_at=last_write_at,
            next_step=problem,
        )

    async def history(self, scope: Scope, filter: Filter, limit: int = 50) -> list[Record]:
        """List the memories of `scope`, replaced ones too, newest first."""
        return await self._local.database.read(memories.newest, scope, filter, limit)

    async def expand_id(self, scope: Scope, prefix: str) -> str:
        """Give the one `source_id` of `scope` that starts with `prefix`."""
        return (await self._local.database.read(memories.with_prefix, scope, prefix)).source_id

    async def embed_all(self, progress: Progress | None = None) -> None:
        """Return once every memory can be found by meaning, or at once if there is no model."""
        await self._local.embedder.embed_all(progress)
