"""The provider: admission in front of the local store and, if it is set up, Honcho."""

import asyncio
import logging
import os
from collections.abc import Collection, Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from dsh_honcho import (
    Admission,
    Brief,
    Draft,
    DshHonchoError,
    EventLog,
    Filter,
    Found,
    Opened,
    Progress,
    Query,
    Receipt,
    Record,
    Sanitizer,
    Scope,
    Status,
    StorageError,
    browsing,
    check_root,
)
from dsh_honcho_sdk._admin import citations
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._admin.recalls import Recalls
from dsh_honcho_sdk._admin.rules import Rules
from dsh_honcho_sdk._background import keep_running
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.retention import HonchoOnly, LocalCopy
from dsh_honcho_sdk._search.brief import read_brief
from dsh_honcho_sdk._search.browsing import list_period, open_id
from dsh_honcho_sdk._search.local import LocalStore
from dsh_honcho_sdk._settings import ProviderSettings
from dsh_honcho_sdk._status import read_status, why_pending, with_digests
from dsh_honcho_sdk._store import digests, memories

if TYPE_CHECKING:
    from dsh_honcho_sdk._honcho.remote import Remote

_QUERY_CHARS, _OUTGOING_CHARS = 4000, 2000
_SHORTEST_KEY = 12
"""A shorter key is a placeholder such as "test". Redacting it would damage ordinary words."""

log = logging.getLogger("dsh_honcho")


class Provider:
    """The `Memory` that keeps memories in the local store and, if it is configured, in Honcho.

    Use it inside `async with`. Opening it creates nothing and makes no request. It resolves the
    aliases in every scope that it is given, so pass scopes as they are configured.

    `background=False` suits a process that makes one call: it starts no task, and works without
    Honcho if the key is missing. It still tries to deliver its writes when it closes.
    """

    def __init__(
        self,
        settings: ProviderSettings,
        *,
        environ: Mapping[str, str] = os.environ,
        background: bool = True,
    ) -> None:
        check_root("stateRoot", settings.state_root)
        self._settings, self._background = settings, background
        key = environ.get(settings.api_key_env, "").strip()
        is_secret = len(key) >= _SHORTEST_KEY
        sanitizer = Sanitizer(settings.redact_patterns, secrets=[key] if is_secret else [])
        self.events = EventLog(settings.state_root)
        """The `agent_events` log, to read or to subscribe to."""
        self._identity = identity = settings.identity
        self.admission = Admission(identity, sanitizer, self.events)
        """The validation and redaction that every write passes through."""
        self._local = LocalStore(settings.state_root / "memory.sqlite3", settings.embedding_model)
        self._database = self._local.database
        self._retention = (LocalCopy if settings.local_store else HonchoOnly)(self._local)
        self._outbox = Outbox(settings.state_root, self._retention.keep)
        self._remote: Remote | None = None
        if settings.base_url:
            from dsh_honcho_sdk._honcho import remote  # Loaded only if Honcho is configured.

            resolved = {"assistant_peer_id": identity.assistant}  # It joins Honcho's sessions.
            endpoint = Endpoint(
                settings.model_copy(update=resolved), key, self._database, sanitizer
            )
            self._remote = remote.Remote(endpoint, self._outbox, self._local, self._retention)
        if background:
            self.check_key()
        self.parts = Parts(
            settings, self.admission, self._local, self._outbox, self._retention, self._remote
        )
        """What the administration classes are built from. It is not part of the public API."""
        self.rules, self.recalls = Rules(self.parts), Recalls(self.parts)
        self.digest_policy: digests.Policy | None = None
        """None while digests are off."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._recovered = False

    async def __aenter__(self) -> Self:
        if self._background:
            work = {"embedding": self._local.embedder.run, "indexing": self._local.maintain}
            if remote := self._remote:
                work |= {"delivery": remote.worker.run, "mirror": remote.refresher.run}
            for task, run in work.items():
                self._start(keep_running(task, run, self._database))
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        remote = self._remote
        try:
            await self.recalls.settle()
            has_work = remote and (self._background or remote.worker.has_written)
            if remote and has_work and not remote.endpoint.missing_key:
                await remote.worker.drain(self._settings.drain_timeout_ms / 1000)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            if remote:
                await remote.endpoint.client.close()
            await self._local.close()

    @property
    def has_local_copy(self) -> bool:
        """Whether every memory is in the local store, so that listing and export are complete."""
        return self._retention.has_local_copy

    def enable_digests(
        self, *, history: bool, daily_tokens: int, quiet_seconds: float, retry_seconds: float
    ) -> None:
        """Report digests in `status`, and allow a `digests.Scheduler` to make them."""
        excluded = tuple(map(str, self._settings.exclude))
        self.digest_policy = digests.Policy(
            history, daily_tokens, quiet_seconds, retry_seconds, excluded
        )

    def check_key(self) -> None:
        """Raise `ConfigError` if Honcho is set up and its key is missing."""
        if self._remote:
            self._remote.endpoint.check_key()

    async def prepare(self, scope: Scope) -> None:
        if self._background:
            scope = self._identity.scope(scope)
            self._start(self._local.warm(scope))
            self._start(self.rules.catch_up_quietly(scope))
            if remote := self._remote_of(scope):
                remote.refresher.watch(scope)

    async def write(self, draft: Draft) -> Receipt:
        receipt = self.admission.admit(draft)
        await self.recover()
        first = receipt.records[0]
        if first.item:
            checked = await self._database.read(citations.checked, first)
            if isinstance(checked, Exception):
                raise checked
            receipt = replace(receipt, records=(checked,))
        for target in filter(None, (record.supersedes for record in receipt.records)):
            if await self._retention.rules_out(first.scope, target):
                raise memories.unknown_source_id()
        if not draft.local and (remote := self._remote_of(draft.scope)):
            queued = await remote.write(receipt.records)
            await self.rules.share_after(first)
            return replace(receipt, queued=queued)
        await self._local.add(receipt.records)
        return receipt

    async def search(self, scope: Scope, query: Query) -> Found:
        scope, clean = self._identity.scope(scope), self.admission.sanitizer.clean
        # The user's request may precede or follow a long paste, so `clean` keeps both ends.
        searched = replace(query, text=clean(query.text, max_chars=_QUERY_CHARS).text)
        await self.recover()
        if not self._background and query.purpose == "prompt":
            await self._local.catch_up(scope, query.timeout / 4)
        if remote := self._remote_of(scope):
            outgoing = clean(self.admission.shareable_query(query.text), max_chars=_OUTGOING_CHARS)
            return await remote.search(scope, searched, outgoing.text)
        return await self._local.search(scope, searched)

    async def brief(self, scope: Scope, session: str) -> Brief:
        # Without a local store, what is here is partial and may be stale.
        if not self.has_local_copy:
            return Brief()
        scope = self._identity.scope(scope)
        if await self.rules.catch_up_briefly(scope) and self._background:
            self._start(self.rules.catch_up_quietly(scope))
        return await self._database.read_briefly(read_brief, scope, session)

    async def status(self, scope: Scope) -> Status:
        scope = self._identity.scope(scope)
        status = await self._database.read(read_status, scope, self.parts)
        if policy := self.digest_policy:
            return await self._database.read_slowly(with_digests, status, scope, policy)
        return status

    async def why_pending(self) -> DshHonchoError:
        """Return an error that explains why a flush has left deliveries pending."""
        return await self._database.read(why_pending, self.parts)

    async def history(self, scope: Scope, filter: Filter, limit: int = 50) -> list[Record]:
        """List the memories of `scope`, replaced ones too, newest first."""
        await self.recover()
        return await self._database.read(
            memories.newest, self._identity.scope(scope), filter, limit
        )

    async def expand_id(self, scope: Scope, prefix: str) -> str:
        """Return the one `source_id` of `scope` that starts with `prefix`."""
        await self.recover()
        return await self._retention.expand_id(self._identity.scope(scope), prefix)

    async def open_id(self, scope: Scope, prefix: str) -> Opened:
        if not self.has_local_copy:
            return await browsing(None).open_id(scope, prefix)
        await self.recover()
        return await self._database.read(open_id, self._identity.scope(scope), prefix)

    async def list_period(self, scope: Scope, filter: Filter, limit: int) -> Found:
        if not self.has_local_copy:
            return await browsing(None).list_period(scope, filter, limit)
        await self.recover()
        return await self._database.read(list_period, self._identity.scope(scope), filter, limit)

    async def embed_all(
        self,
        progress: Progress | None = None,
        scopes: Collection[Scope] | None = None,
        limit: int | None = None,
    ) -> int:
        """Embed and index the passages of `scopes`, or of all.

        Aliases in `scopes` are not resolved. See `Embedder.embed_all` for the other arguments and
        the result.
        """
        waiting = await self._local.embedder.embed_all(progress, scopes, limit)
        await self._local.indexer.catch_up(scopes)
        return waiting

    def _remote_of(self, scope: Scope) -> "Remote | None":
        return self._remote if scope.workspace == self._settings.workspace_id else None

    async def recover(self) -> None:
        """Store the writes that a crash left in the outbox only. Later calls do nothing."""
        if not self._recovered:
            with suppress(StorageError):  # Reads work without it, and delivery retries it.
                if await self._database.read(self._outbox.unrecorded):
                    await self._database.write(self._outbox.recover)
            self._recovered = True

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("Background work has stopped (%s).", type(error).__name__)
