"""Keeps the provider's background work running, whatever goes wrong in it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from sqlite3 import Connection

from dsh_honcho import StorageError
from dsh_honcho_sdk._honcho.circuit import backoff
from dsh_honcho_sdk._store import destinations
from dsh_honcho_sdk._store.database import Database

TASKS = ("delivery", "mirror", "embedding", "indexing", "digest")
_HERE = ""
"""The destination under which the failures of background tasks are stored."""
_RECOVERED_SECONDS = 60
"""A task that has run for so long since its last restart counts as healthy again."""

log = logging.getLogger("dsh_honcho")


async def keep_running(task: str, work: Callable[[], Awaitable[None]], database: Database) -> None:
    """Run `work` until cancelled, and restart it with backoff after an unexpected exception."""
    failures = 0
    while True:
        started_at = time.monotonic()
        try:
            return await work()
        except Exception as error:  # noqa: BLE001 - Only the type is logged: no memory may leak.
            cause = type(error).__name__
        failures = 1 if time.monotonic() - started_at > _RECOVERED_SECONDS else failures + 1
        log.warning("The background %s failed (%s), and will be restarted.", task, cause)
        now, pause = time.time(), backoff(failures)
        with suppress(StorageError):  # The restart matters more than the report.
            state = destinations.CircuitState(failures, now, now + pause, cause)
            await database.write(destinations.set_circuit_state, _HERE, task, state)
        await asyncio.sleep(pause)


def recent_failure(db: Connection) -> str | None:
    """Describe a background task, of any process, that has failed recently, or return None."""
    for task in TASKS:
        state = destinations.circuit_state(db, _HERE, task)
        if state.failed_at <= time.time() < state.retry_at + _RECOVERED_SECONDS:
            return (
                f"The background {task} failed unexpectedly ({state.error}). It restarts by "
                "itself, and nothing is lost. If this goes on, please report it."
            )
    return None
