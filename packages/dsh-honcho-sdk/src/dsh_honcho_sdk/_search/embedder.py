"""Embeds new passages in the background, so that neither a write nor a turn waits for the model."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from sqlite3 import Connection
from typing import TYPE_CHECKING

from dsh_honcho import Progress, Scope, StorageError, UnavailableError, file_lock
from dsh_honcho_sdk._search.model_files import ModelFiles
from dsh_honcho_sdk._store import vectors
from dsh_honcho_sdk._store.database import Database, storage_errors

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model

_BATCH = 8
_SETTLE_SECONDS = 0.25
_SMALL_BACKLOG = 64
"""A scope with more unembedded passages than this is embedded only under the backlog lock."""
_LARGE_BACKLOG = 1000
"""Backlogs are counted only up to this size, and a search does not wait for one so large."""
_BACKGROUND_RETRY_SECONDS, _FOREGROUND_RETRY_SECONDS = 2.0, 0.005
"""Delays between tries for the backlog lock. A command tries more often, so it soon takes over."""
_STALLED_SECONDS = 15.0
"""A command stops waiting for a process that holds the lock this long, such as a suspended one."""
_OLDER_PASSAGES = 256
"""To reach its own passages, a command embeds this many older ones: a few seconds of work."""

log = logging.getLogger("dsh_honcho")


class _BacklogLockedError(Exception):
    """Another process is embedding the backlog."""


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
        while True:
            # The pause lets a first prompt run before the model loads, and batches recent writes.
            await asyncio.sleep(_SETTLE_SECONDS)
            self._wanted.clear()
            retry_seconds = None
            try:
                while await self._embed_batch():
                    pass
            except _BacklogLockedError:
                retry_seconds = _BACKGROUND_RETRY_SECONDS  # The other process may exit halfway.
            except StorageError:
                pass  # Reads and writes report it, and the next wake retries.
            with suppress(TimeoutError):
                async with asyncio.timeout(retry_seconds):
                    await self._wanted.wait()

    async def catch_up(self, scope: Scope, seconds: float) -> None:
        """Load the model, and embed the new passages of `scope` for about `seconds` at most."""
        if not (model := await self.load()):
            return
        waiting = await self._database.read(vectors.backlogs, model.id, [scope], _LARGE_BACKLOG)
        if 0 < sum(waiting.values()) < _LARGE_BACKLOG:
            deadline = time.monotonic() + seconds
            # A passage that gets no vector can still be found by its words.
            with suppress(StorageError, _BacklogLockedError):
                while await self._embed_batch(waiting) and time.monotonic() < deadline:
                    pass

    async def embed_all(
        self,
        progress: Progress | None = None,
        scopes: Collection[Scope] | None = None,
        newest: int | None = None,
    ) -> int:
        """Embed the backlog of `scopes`, or of all, on every core. Return how many passages remain.

        If `newest` is given, the caller needs only that many of the latest memories. A scope is
        embedded in order, so it is skipped if far more passages come before those memories.
        """
        if not (model := await self.load()):
            return 0
        waiting = await self._database.read(vectors.backlogs, model.id, scopes)
        chosen = await self._database.read(_worth_waiting_for, model.id, waiting, newest)
        done, total = 0, sum(waiting[key] for key in chosen)
        last_batch_at = time.monotonic()
        while time.monotonic() - last_batch_at < _STALLED_SECONDS:
            try:
                count = await self._embed_batch(chosen, self._cores)
            except _BacklogLockedError:
                await asyncio.sleep(_FOREGROUND_RETRY_SECONDS)
                continue
            if not count:
                break
            done, last_batch_at = done + count, time.monotonic()
            if progress:
                progress(done, max(done, total))
        if progress and 0 < done < total:  # Another process did some of them.
            progress(done, done)
        return sum((await self._database.read(vectors.backlogs, model.id, scopes)).values())

    async def load(self) -> "Model | None":
        """Load and return the model, or return None if it is missing or cannot run."""
        if self.name and not self.model:
            with suppress(UnavailableError):  # `problem` reports it.
                await asyncio.wrap_future(self._threads.submit(self._load_or_raise))
        return self.model

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _embed_batch(self, scopes: Collection[int] | None = None, cores: int = 1) -> int:
        """Embed one batch from the scope with the smallest backlog, and return the batch's size."""
        if not (model := await self.load()):
            return 0
        async with self._embedding:
            waiting = await self._database.read(vectors.backlogs, model.id, None, _LARGE_BACKLOG)
            sizes = [
                (size, key) for key, size in waiting.items() if scopes is None or key in scopes
            ]
            if not sizes:
                return 0
            size, scope = min(sizes)
            with self._lock_backlog() if size > _SMALL_BACKLOG else nullcontext():
                limit = _BATCH * cores**2
                batch = await self._database.read(vectors.missing, model.id, scope, limit)
                embedded = await self._embed(model, [passage.text for passage in batch], cores)
                if model.broken:
                    return 0
                await self._database.write(vectors.add, model.id, batch, embedded)
            return len(batch) or 1  # Another process finished this scope, but others may wait.

    async def _embed(self, model: "Model", texts: list[str], cores: int) -> list[bytes]:
        loop, size = asyncio.get_running_loop(), -(-len(texts) // cores) or 1
        shares = await asyncio.gather(
            *(
                loop.run_in_executor(self._threads, model.embed_passages, texts[i : i + size])
                for i in range(0, len(texts), size)
            )
        )
        return [vector for share in shares for vector in share]

    def _lock_backlog(self) -> AbstractContextManager[object]:
        path = self._database.path.with_name("embedding.lock")
        with storage_errors(path):
            try:
                return file_lock(path).acquire(blocking=False)
            except TimeoutError:
                raise _BacklogLockedError from None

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


def _worth_waiting_for(
    db: Connection, model: int, waiting: dict[int, int], newest: int | None
) -> set[int]:
    """Choose the scopes whose older passages would at most double the wait for the newest."""
    return {
        key
        for key, size in waiting.items()
        if newest is None
        or size <= 2 * vectors.backlog_of_newest(db, model, key, newest) + _OLDER_PASSAGES
    }
