"""Runs blocking work on dedicated threads, so that recall never queues behind it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from threading import Event
from typing import Any, TypeVar, TypeVarTuple

from dsh_honcho import StorageError

T = TypeVar("T")
Args = TypeVarTuple("Args")

_WORKERS = 4
_cancelled: ContextVar[Event] = ContextVar("cancelled")


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if the task that awaits this thread's work has been cancelled."""
    if (cancelled := _cancelled.get(None)) and cancelled.is_set():
        raise CancelledError


class ThreadPool:
    """A pool whose work can be cancelled, and whose disk errors are raised as `StorageError`."""

    def __init__(self, name: str) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS, f"dsh-artifact-{name}")
        self._running: dict[asyncio.Future[Any], Event] = {}

    async def run(self, work: Callable[[*Args], T], *args: *Args) -> T:
        cancelled, context = Event(), copy_context()
        context.run(_cancelled.set, cancelled)

        def call() -> T:
            raise_if_cancelled()
            return work(*args)

        future = asyncio.get_running_loop().run_in_executor(self._pool, context.run, call)
        self._running[future] = cancelled
        future.add_done_callback(self._running.pop)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            cancelled.set()  # The thread removes its temporary files before it ends.
            await asyncio.gather(asyncio.shield(future), return_exceptions=True)
            raise
        except OSError as error:
            raise StorageError(
                "artifact_storage",
                f"Artifact storage failed: {error.strerror or type(error).__name__}.",
                "Check the free space and the permissions of artifactRoot and stateRoot.",
            ) from error

    async def close(self) -> None:
        """Cancel all work, and wait until it has ended."""
        for cancelled in self._running.values():
            cancelled.set()
        await asyncio.gather(*map(asyncio.shield, self._running), return_exceptions=True)
        self._pool.shutdown()
