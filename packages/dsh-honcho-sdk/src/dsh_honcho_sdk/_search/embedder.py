"""Embeds passages in the background, newest first, so that no write or turn waits for the model."""

import asyncio
import logging
import math
import os
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from dsh_honcho import Progress, Scope, StorageError, UnavailableError
from dsh_honcho_sdk._search.background import BacklogLockedError, lock_backlog, work_when_woken
from dsh_honcho_sdk._search.model_files import ModelFiles
from dsh_honcho_sdk._store import vectors
from dsh_honcho_sdk._store.database import Database

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model

_BATCH = 8
_LARGE_BACKLOG = 1000
"""If more passages than this lack a vector, a search waits only for the newest ones."""
_RETRY_SECONDS = 0.005
"""A command retries the backlog lock this often, so that it wins over background tasks."""
_STALLED_SECONDS = 15.0
"""A command stops waiting for a process that holds the lock this long, such as a suspended one."""

log = logging.getLogger("dsh_honcho")


class Embedder:
    """Owns the embedding model, and stores a vector for each passage that lacks one."""

    def __init__(self, name: str, database: Database) -> None:
        self.name, self._database = name, database
        self._loaded: tuple[ModelFiles, Model] | None = None
        self._failure: tuple[ModelFiles, UnavailableError] | None = None
        """The model files that failed to run, and the error. They are retried when they change."""
        self._cores = min(os.cpu_count() or 1, 8)
        self._threads = ThreadPoolExecutor(self._cores, "dsh-honcho-embed")
        self._loading, self._embedding = threading.Lock(), asyncio.Lock()
        self._wanted = asyncio.Event()
        self._reached: dict[int, tuple[int, vectors.Moment]] = {}
        """For each scope: its backlog's newest memory, and the time at which embedding resumes."""

    @property
    def model(self) -> "Model | None":
        """The model, once it is loaded and for as long as it works."""
        loaded = self._loaded
        return loaded[1] if loaded and not loaded[1].broken else None

    @property
    def problem(self) -> str | None:
        """Why the configured model cannot be used and what to do about it, or None.

        This loads the model only if no process has checked its current files yet.
        """
        try:
            if self.name and not self.model:
                files = ModelFiles.find(self.name)
                if self._loaded or self._failure or not files.are_checked():
                    self._load_or_raise()
        except UnavailableError as error:
            return str(error)
        return None

    def wake(self) -> None:
        """Make `run` check for passages without a vector."""
        self._wanted.set()

    async def run(self) -> None:
        """Embed in the background, on one core, whenever woken."""

        async def step() -> int:
            # Let a running search finish first: loading would slow it.
            if self.name and not self.model:
                await self._database.read(lambda _: None)
            return await self._embed_batch()

        await work_when_woken(step, self._wanted)

    async def catch_up(self, scope: Scope, seconds: float) -> None:
        """Load the model, and embed the new passages of `scope` for about `seconds` at most."""
        await self.load()
        deadline = time.monotonic() + seconds
        # A passage that gets no vector can still be found by its words.
        with suppress(StorageError, BacklogLockedError):
            while await self._embed_batch([scope], largest=_LARGE_BACKLOG):
                if time.monotonic() > deadline:
                    break

    async def embed_all(
        self,
        progress: Progress | None = None,
        scopes: Collection[Scope] | None = None,
        limit: int | None = None,
    ) -> int:
        """Embed the backlog of `scopes`, or of all, on every core. Return how many passages remain.

        With a `limit`, stop working on a long backlog after about that many passages.
        """
        if not (model := await self.load()):
            return 0

        async def count_waiting() -> int:
            backlogs = await self._database.read(vectors.backlogs, model.id, scopes)
            return sum(backlog.size for backlog in backlogs)

        done, total = 0, await count_waiting()
        total = total if limit is None else min(total, limit)
        last_batch_at = time.monotonic()
        while time.monotonic() - last_batch_at < _STALLED_SECONDS:
            largest = 0 if limit is not None and done >= limit else math.inf
            try:
                count = await self._embed_batch(scopes, self._cores, largest)
            except BacklogLockedError:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if not count:
                break
            done, last_batch_at = done + count, time.monotonic()
            if progress:
                progress(done, max(done, total))
        if progress and 0 < done < total:  # Another process did some of them.
            progress(done, done)
        return await count_waiting()

    async def load(self) -> "Model | None":
        """Load and return the model, or return None if it is missing or cannot run."""
        if self.name and not self.model:
            with suppress(UnavailableError):  # `problem` reports it.
                await asyncio.wrap_future(self._threads.submit(self._load_or_raise))
        return self.model

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _embed_batch(
        self, scopes: Collection[Scope] | None = None, cores: int = 1, largest: float = math.inf
    ) -> int:
        """Embed one batch and return its size.

        Newly written passages go first and need no lock, so a new turn never waits for a
        backlog. Older passages are embedded only if their backlog's size is at most `largest`.
        """
        if not (model := await self.load()):
            return 0
        async with self._embedding:
            backlogs = await self._database.read(vectors.backlogs, model.id, scopes)
            due = [each for each in backlogs if each.just_written or each.size <= largest]
            if not due:
                return 0
            backlog = max(due, key=lambda each: (each.just_written > 0, each.latest_memory))
            lock = self._database.path.with_name("embedding.lock")
            with nullcontext() if backlog.just_written else lock_backlog(lock):
                batch = await self._next_batch(model.id, backlog, _BATCH * cores**2)
                embedded = await self._embed(model, [passage.text for passage in batch], cores)
                if model.broken:
                    return 0
                await self._database.write(vectors.add, model.id, batch, embedded)
            return len(batch) or 1  # There may be more, in this scope or in another.

    async def _next_batch(
        self, model: int, backlog: vectors.Backlog, limit: int
    ) -> list[vectors.Unembedded]:
        scope, database = backlog.scope, self._database
        if backlog.just_written:
            limit = min(limit, backlog.just_written)
            return await database.read(vectors.missing, model, scope, limit)
        latest_memory, until = self._reached.get(scope, (0, vectors.END_OF_TIME))
        if backlog.latest_memory > latest_memory:
            until = vectors.END_OF_TIME
        # Resume at `until`, because skipping the passages that have a vector is slow.
        batch, until = await database.read_slowly(
            vectors.missing_by_time, model, scope, limit, until
        )
        self._reached[scope] = backlog.latest_memory, until
        return batch

    async def _embed(self, model: "Model", texts: list[str], cores: int) -> list[bytes]:
        loop, size = asyncio.get_running_loop(), -(-len(texts) // cores) or 1
        shares = await asyncio.gather(
            *(
                loop.run_in_executor(self._threads, model.embed_passages, texts[i : i + size])
                for i in range(0, len(texts), size)
            )
        )
        return [vector for share in shares for vector in share]

    def _load_or_raise(self) -> None:
        """Load the model unless it is loaded already. Raise `UnavailableError` if that fails."""
        with self._loading:
            if self.model:
                return
            if self._loaded:
                files, self._loaded = self._loaded[0], None
                self._failure = files, files.reject("it has started to fail on every text")
            files = ModelFiles.find(self.name)
            if self._failure and self._failure[0] == files:
                raise self._failure[1].with_traceback(None)
            try:
                self._loaded, self._failure = (files, files.load()), None
            except UnavailableError as error:
                self._failure = files, error
                log.warning("The embedding model cannot be loaded. Run `dsh-honcho doctor`.")
                raise
