"""Pauses requests after failures, for every process that shares the store."""

import random
import time
from contextlib import suppress
from typing import Literal

from dsh_honcho import StorageError
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._store import destinations
from dsh_honcho_sdk._store.database import Database
from dsh_honcho_sdk._store.destinations import CircuitState

OPENS_AFTER = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0


def backoff(failures: int, first: float = _FIRST_PAUSE) -> float:
    """Return an exponential backoff with jitter, in seconds, capped at half a minute."""
    return min(first * 2.0 ** min(failures - 1, 16), _LONGEST_PAUSE) * random.uniform(0.5, 1)


def is_open(state: CircuitState) -> bool:
    return state.failures >= OPENS_AFTER


class Circuit:
    """A circuit breaker. Reads and writes have one each, because either can fail alone."""

    def __init__(
        self, database: Database, destination: str, lane: Literal["read", "write"]
    ) -> None:
        self._database, self._key = database, (destination, lane)
        self.state = CircuitState()

    @property
    def pause(self) -> float:
        """Seconds until the next request is due."""
        # A clock that was set back must not stretch the pause.
        now = time.time()
        return max(0, self.state.retry_at - now) if now >= self.state.failed_at else 0

    async def load(self) -> CircuitState:
        self.state = await self._database.read(destinations.circuit_state, *self._key)
        return self.state

    async def succeeded(self) -> None:
        if self.state.error:
            await self._save(CircuitState())

    async def failed(self, error: HonchoError) -> None:
        failures = self.state.failures + 1
        if error.needs_operator:
            failures = max(failures, OPENS_AFTER)
        now = time.time()
        retry_at = now + max(error.retry_after, backoff(failures))
        await self._save(CircuitState(failures, now, retry_at, error.code))

    async def note(self, code: str) -> None:
        """Record an error that concerns only one session, without pausing other requests."""
        if self.state != CircuitState(error=code):
            await self._save(CircuitState(error=code))

    async def _save(self, state: CircuitState) -> None:
        self.state = state
        with suppress(StorageError):  # On a full disk, this process at least still pauses.
            await self._database.write(destinations.set_circuit_state, *self._key, state)
