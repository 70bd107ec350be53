"""Decides when to deliver, and which process does it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Literal, NamedTuple

from dsh_honcho import StorageError, file_lock, name_key
from dsh_honcho_sdk._honcho.circuit import is_open
from dsh_honcho_sdk._honcho.delivery.dispatcher import Dispatcher
from dsh_honcho_sdk._honcho.delivery.honcho_sessions import Sessions
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.delivery.tombstone_sender import TombstoneSender
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.mirror import Mirror
from dsh_honcho_sdk._store import tombstones
from dsh_honcho_sdk._store.database import storage_errors

_POLL_SECONDS = 2.0
"""How soon a process notices what another has left in the outbox."""
_LOCK_RETRY_SECONDS = 0.1
_FLUSH_STALL_SECONDS = 35.0
"""A flush stops after this long without progress. It exceeds any wait for a late commit."""

log = logging.getLogger("dsh_honcho")


class _RoundResult(NamedTuple):
    """How a round ended, and how many seconds to wait before the next one.

    `locked`: another process is delivering. `waiting`: a backoff or a late commit must pass.
    `stuck`: retrying is unlikely to help until something changes in Honcho or on the disk.
    """

    state: Literal["done", "locked", "waiting", "stuck"]
    seconds: float = _POLL_SECONDS


class DeliveryWorker:
    """Empties the outbox in rounds. A file lock lets one process at a time run a round."""

    def __init__(self, endpoint: Endpoint, outbox: Outbox, mirror: Mirror) -> None:
        self._endpoint, self._outbox, self._circuit = endpoint, outbox, endpoint.writes
        self._sessions = Sessions(endpoint)
        self._dispatcher = Dispatcher(endpoint, outbox, self._sessions, mirror)
        self._tombstones = TombstoneSender(endpoint, self._sessions)
        self._was_woken = False
        self._wakeup = asyncio.Event()
        self._round_lock = asyncio.Lock()

    def wake(self) -> None:
        """Signal that there is something new to deliver."""
        self._was_woken = True
        self._wakeup.set()

    def recheck_sessions(self) -> None:
        """Look up the sessions in use again, because one of them may have been deleted."""
        self._sessions.invalidate()
        self._wakeup.set()

    @property
    def has_written(self) -> bool:
        """Whether this process has left work that it should finish before it exits."""
        return self._was_woken or self._sessions.has_leases

    async def run(self) -> None:
        """Run rounds until cancelled."""
        while True:
            self._wakeup.clear()
            try:
                outcome = await self._round()
            except StorageError as error:
                log.debug("Delivery waits for the disk: %s.", error.code)
                outcome = _RoundResult("stuck")
            with suppress(TimeoutError):
                async with asyncio.timeout(min(outcome.seconds, _POLL_SECONDS)):
                    if outcome.state != "done":  # Do not rescan the backlog for each new turn.
                        await asyncio.sleep(self._circuit.pause or self._dispatcher.scan_pause)
                    await self._wakeup.wait()

    async def drain(self, seconds: float) -> None:
        """Deliver for at most `seconds` at shutdown, without waiting for a backoff to end."""
        with suppress(TimeoutError, StorageError):  # What is left stays in the outbox.
            async with asyncio.timeout(seconds):
                while (outcome := await self._round()).state == "locked":
                    await asyncio.sleep(outcome.seconds)
                self._sessions.expire_leases()
                await self._round()

    async def send_tombstones(self) -> None:
        """Send the queued tombstones now, or raise the `HonchoError` that prevents it."""
        forgotten = await self._endpoint.read_state(tombstones.unsent)
        if waits := await self._tombstones.send(forgotten, forced=True):
            raise HonchoError(waits[0].code or "honcho_rejected")

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Keep every process of this machine from delivering."""
        async with self._round_lock:
            while True:
                with self._try_lock() as held:
                    if held:
                        yield
                        return
                await asyncio.sleep(_LOCK_RETRY_SECONDS)

    async def flush(self) -> None:
        """Deliver at once, and go on until the outbox is empty or stops shrinking."""
        pending, progress_at = self._outbox.pending.ids(), time.monotonic()
        outcome = await self._round(forced=True)
        while outcome.state in ("locked", "waiting"):
            before, pending = pending, self._outbox.pending.ids()
            if before - pending:
                progress_at = time.monotonic()
            if time.monotonic() + outcome.seconds - progress_at > _FLUSH_STALL_SECONDS:
                return
            await asyncio.sleep(outcome.seconds)
            outcome = await self._round(forced=outcome.state == "locked")

    async def _round(self, *, forced: bool = False) -> _RoundResult:
        """Send everything that is due. `forced` ignores every backoff."""
        async with self._round_lock:
            await self._circuit.load()
            forgotten = await self._endpoint.read_state(tombstones.unsent)
            has_files = not self._outbox.pending.is_empty()
            if not (has_files or forgotten or self._sessions.has_expired_leases):
                return _RoundResult("done")
            if self._circuit.pause and not forced:
                return self._backing_off()
            with self._try_lock() as held:
                if not held:
                    return _RoundResult("locked", _LOCK_RETRY_SECONDS)
                try:
                    waits = await self._tombstones.send(forgotten, forced=forced)
                    await self._sessions.close_leases()
                    if has_files:
                        waits += await self._dispatcher.send_due(forced=forced)
                        # Applying other machines' tombstones before an upload may have queued more.
                        forgotten = await self._endpoint.read_state(tombstones.unsent)
                        waits += await self._tombstones.send(forgotten, forced=False)
                except HonchoError as error:
                    await self._circuit.failed(error)
                    return self._backing_off()
            if not waits:
                return _RoundResult("done")
            if code := next((wait.code for wait in waits if wait.code), None):
                await self._circuit.note(code)
            seconds = min(wait.until for wait in waits) - time.monotonic()
            return _RoundResult(
                "stuck" if all(wait.stuck for wait in waits) else "waiting", seconds
            )

    def _backing_off(self) -> _RoundResult:
        state = self._circuit.state
        is_down = is_open(state) and state.error != "honcho_rate_limited"
        return _RoundResult("stuck" if is_down else "waiting", self._circuit.pause)

    @contextmanager
    def _try_lock(self) -> Iterator[bool]:
        path = self._outbox.path / f"{name_key(self._endpoint.destination)}.lock"
        lock = file_lock(path)
        with storage_errors(path), suppress(TimeoutError):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()
