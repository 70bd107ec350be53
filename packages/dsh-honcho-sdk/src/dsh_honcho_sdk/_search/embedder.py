"""Loads the model and embeds new passages, so that neither a write nor a turn waits for it."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from sqlite3 import Connection
from typing import TYPE_CHECKING

from dsh_honcho import Progress, Scope, StorageError, UnavailableError, file_lock
from dsh_honcho_sdk._search.model_files import ModelFiles
from dsh_honcho_sdk._store import vectors
from dsh_honcho_sdk._store.database import Database, storage_errors
from dsh_honcho_sdk._store.keys import scope_key

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model


_BATCH = 8
_SETTLE_SECONDS = 0.25
_SMALL_BACKLOG = 64
"""Any process embeds up to this many passages of a scope at once. More need the backlog lock."""
_COUNTED_PASSAGES = 1000
"""The smallest backlog goes first. Beyond this size, backlogs are not told apart."""
_BACKGROUND_RETRY_SECONDS, _FOREGROUND_RETRY_SECONDS = 2.0, 0.005
"""Waits for the backlog lock. It is free between batches, so a command soon takes over."""
_STALLED_SECONDS = 15.0
"""A command stops waiting for a process that holds the lock this long, such as a suspended one."""
_OLDER_PASSAGES = 256
"""A command embeds this many older passages, a few seconds' worth, to get to its own."""

log = logging.getLogger("dsh_honcho")


class _BacklogLockedError(Exception):
    """Another process is embedding the backlog."""


class Embedder:
    def __init__(self, name: str, database: Database) -> None:
        self.name, self._database = name, database
        self._loaded: tuple[ModelFiles, Model] | None = None
        self._failure: tuple[ModelFiles, UnavailableError] | None = None
        """Files that did not run. They are tried again once they have changed."""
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
        """Why search cannot go by meaning although the user has asked for that, and what to do.

        This loads the model only if no process has checked its present files yet.
        """
        try:
            if self.name and not self.model:
                files = ModelFiles.find(self.name)
                if self._loaded or self._failure or not files.are_checked():
                    self._read_model()
        except UnavailableError as error:
            return str(error)
        return None

    def wake(self) -> None:
        """Have `run` look for passages without a vector."""
        self._wanted.set()

    async def run(self) -> None:
        """Embed in the background, on one core, whenever woken."""
        while True:
            # The pause lets a first prompt go ahead of the model, and writes share a transaction.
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

    async def catch_up(self, scope: int, seconds: float) -> None:
        """Load the model and embed what is new in `scope`, for about `seconds` at most."""
        deadline = time.monotonic() + seconds
        with suppress(StorageError, _BacklogLockedError):  # Words find what has no vector.
            while await self._embed_batch({scope}) and time.monotonic() < deadline:
                pass

    async def embed_all(
        self,
        progress: Progress | None = None,
        scopes: Collection[Scope] | None = None,
        newest: int | None = None,
    ) -> int:
        """Embed what waits in `scopes`, or in all, on every core. Give how many passages are left.

        `newest` says that the caller waits only for that many of the latest memories. A scope is
        embedded in order, so one with a far larger backlog ahead of them is left for later.
        """
        if not (model := await self.load()):
            return 0
        waiting = await self._database.read(_backlogs_of, model.id, scopes)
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
        return sum((await self._database.read(_backlogs_of, model.id, scopes)).values())

    async def load(self) -> "Model | None":
        """Give the model, or None if it is not here or cannot run."""
        if self.name and not self.model:
            with suppress(UnavailableError):  # `problem` reports it.
                await asyncio.wrap_future(self._threads.submit(self._read_model))
        return self.model

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _embed_batch(self, scopes: Collection[int] | None = None, cores: int = 1) -> int:
        """Embed some passages of the scope with the smallest backlog, and give their number."""
        if not (model := await self.load()):
            return 0
        async with self._embedding:
            waiting = await self._database.read(vectors.backlogs, model.id, _COUNTED_PASSAGES)
            sizes = [
                (size, key) for key, size in waiting.items() if scopes is None or key in scopes
            ]
            if not sizes:
                return 0
            size, scope = min(sizes)
            with self._backlog_lock(needed=size > _SMALL_BACKLOG):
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

    @contextmanager
    def _backlog_lock(self, *, needed: bool) -> Iterator[None]:
        with ExitStack() as held:
            if needed:
                path = self._database.path.with_name("embedding.lock")
                with storage_errors(path):
                    try:
                        held.enter_context(file_lock(path).acquire(blocking=False))
                    except TimeoutError:
                        raise _BacklogLockedError from None
            yield

    def _read_model(self) -> None:
        """Load the model, or raise `UnavailableError`."""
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


def _backlogs_of(db: Connection, model: int, scopes: Collection[Scope] | None) -> dict[int, int]:
    waiting = vectors.backlogs(db, model)
    keys = waiting.keys() if scopes is None else {scope_key(db, scope) for scope in scopes}
    return {key: size for key, size in waiting.items() if key in keys}


def _worth_waiting_for(
    db: Connection, model: int, waiting: dict[int, int], newest: int | None
) -> set[int]:
    """Choose the scopes in which older passages would no more than double a short wait."""
    return {
        key
        for key, size in waiting.items()
        if newest is None
        or size <= 2 * vectors.backlog_of_newest(db, model, key, newest) + _OLDER_PASSAGES
    }
