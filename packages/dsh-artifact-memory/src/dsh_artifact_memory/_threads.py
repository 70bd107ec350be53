"""Runs blocking work on threads of our own, so that recall never queues behind it."""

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


def checkpoint() -> None:
    """End the work on this thread if its caller has given up."""
    if (cancelled := _cancelled.get(None)) and cancelled.is_set():
        raise CancelledError


class Threads:
    """A pool whose work can be cancelled, and whose disk errors come back as `StorageError`."""

    def __init__(self, name: str) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS, f"dsh-artifact-{name}")
        self._running: dict[asyncio.Future[Any], Event] = {}

    async def run(self, work: Callable[[*Args], T], *args: *Args) -> T:
        cancelled, context = Event(), copy_context()
        context.run(_cancelled.set, cancelled)

        def call() -> T:
            checkpoint()
            return work(*args)

        future = asyncio.get_running_loop().run_in_executor(self._pool, context.run, call)
        self._running[future] = cancelled
        future.add_done_callback(self._running.pop)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            cancelled.set()
            await asyncio.gather(asyncio.shield(future), return_exceptions=True)  # It clears up.
            raise
        except OSError as error:
            raise StorageError(
                "artifact_storage",
                f"Artifact storage failed: {error.strerror or type(error).__name__}.",
                "Check the free space and the permissions of artifactRoot and stateRoot.",
            ) from error

    async def close(self) -> None:
        """Stop all work, and wait until it has cleared up."""
        for cancelled in self._running.values():
            cancelled.set()
        await asyncio.gather(*map(asyncio.shield, self._running), return_exceptions=True)
        self._pool.shutdown()
