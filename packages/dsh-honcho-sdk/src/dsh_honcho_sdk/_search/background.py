"""A work loop and a backlog lock, shared by the embedder and the indexer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from dsh_honcho import StorageError, file_lock
from dsh_honcho_sdk._store.database import storage_errors

_SETTLE_SECONDS = 0.25
_RETRY_SECONDS = 2.0


class BacklogLockedError(Exception):
    """Another process is working on the backlog."""


def lock_backlog(path: Path) -> AbstractContextManager[object]:
    """Take the lock at `path`, or raise `BacklogLockedError`."""
    with storage_errors(path):
        try:
            return file_lock(path).acquire(blocking=False)
        except TimeoutError:
            raise BacklogLockedError from None


async def work_when_woken(step: Callable[[], Awaitable[object]], woken: asyncio.Event) -> None:
    """Repeat `step` until it finds nothing to do, and again whenever `woken` is set."""
    while True:
        # The pause lets a first prompt run before the work starts, and batches recent writes.
        await asyncio.sleep(_SETTLE_SECONDS)
        woken.clear()
        retry_seconds = None
        try:
            while await step():
                pass
        except BacklogLockedError:
            # The process that holds the lock may exit before it has finished.
            retry_seconds = _RETRY_SECONDS
        except StorageError:
            pass  # The caller's own reads and writes report the error. The next wake retries.
        with suppress(TimeoutError):
            async with asyncio.timeout(retry_seconds):
                await woken.wait()
