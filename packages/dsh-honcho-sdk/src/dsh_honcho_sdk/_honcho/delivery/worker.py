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
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.delivery.sessions import Sessions
from dsh_honcho_sdk._honcho.delivery.tombstone_sender import TombstoneSender
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._store import tombstones
from dsh_honcho_sdk._store.database import storage_errors

_POLL_SECONDS = 2.0
"""How soon a process notices what another has left in the outbox."""
_LOCK_SECONDS = 0.1
_FLUSH_PATIENCE_SECONDS = 35.0
"""Longer than any wait for a late commit."""

log = logging.getLogger("dsh_honcho")


class _Rest(NamedTuple):
    """Why a round ended, and how long it is until the next is due."""

    why: Literal["done", "locked", "waiting", "stuck"]
    """`waiting` will pass by itself. `stuck` lasts until something changes in Honcho."""
    seconds: float = _POLL_SECONDS


class DeliveryWorker:
    """Works in rounds. The lock is held for a round, so any process can take the next."""

    def __init__(self, endpoint: Endpoint, outbox: Outbox) -> None:
        self._endpoint, self._outbox, self._circuit = endpoint, outbox, endpoint.writes
        self._sessions = Sessions(endpoint)
        self._dispatcher = Dispatcher(endpoint, outbox, self._sessions)
        self._tombstones = TombstoneSender(endpoint, self._sessions)
        self._was_woken = False
        self._wanted = asyncio.Event()
        self._one_round = asyncio.Lock()

    def wake(self) -> None:
        """Say that there is something new to deliver."""
        self._was_woken = True
        self._wanted.set()

    def recheck_sessions(self) -> None:
        """Have the sessions in use looked up again, as one of them may have been deleted."""
        self._sessions.doubt_everything()
        self._wanted.set()

    @property
    def has_written(self) -> bool:
        """Whether this process has left work that it should finish before it exits."""
        return self._was_woken or self._sessions.has_leases

    async def run(self) -> None:
        """Deliver whatever comes, until cancelled."""
        while True:
            self._wanted.clear()
            try:
                rest = await self._round()
            except StorageError as error:
                log.debug("Delivery waits for the disk: %s.", error.code)
                rest = _Rest("stuck")
            with suppress(TimeoutError):
                async with asyncio.timeout(min(rest.seconds, _POLL_SECONDS)):
                    if rest.why != "done":  # A new turn must not cost a scan of the backlog.
                        await asyncio.sleep(self._circuit.pause or self._dispatcher.scan_pause)
                    await self._wanted.wait()

    async def drain(self, seconds: float) -> None:
        """Deliver what can go within `seconds`, without waiting out a failure."""
        with suppress(TimeoutError, StorageError):  # What is left stays in the outbox.
            async with asyncio.timeout(seconds):
                while (rest := await self._round()).why == "locked":
                    await asyncio.sleep(rest.seconds)
                self._sessions.expire_leases()
                await self._round()

    async def send_tombstones(self) -> None:
        """Send the tombstones that wait, now, or raise the reason why not."""
        endpoint = self._endpoint
        forgotten = await endpoint.database.read(tombstones.unsent, endpoint.destination)
        for wait in await self._tombstones.send(forgotten, forced=True):
            raise HonchoError(wait.code or "session_missing")

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Keep every process of this machine from delivering."""
        async with self._one_round:
            while True:
                with self._lock() as held:
                    if held:
                        yield
                        return
                await asyncio.sleep(_LOCK_SECONDS)

    async def flush(self) -> None:
        """Try at once, and go on until all is delivered or nothing more is getting through."""
        left, moved_at = self._outbox.pending.ids(), time.monotonic()
        rest = await self._round(forced=True)
        while rest.why in ("locked", "waiting"):
            before, left = left, self._outbox.pending.ids()
            if before - left:
                moved_at = time.monotonic()
            if time.monotonic() + rest.seconds - moved_at > _FLUSH_PATIENCE_SECONDS:
                return
            await asyncio.sleep(rest.seconds)
            rest = await self._round(forced=rest.why == "locked")

    async def _round(self, *, forced: bool = False) -> _Rest:
        """Send all that is due. If `forced`, everything is."""
        async with self._one_round:
            await self._circuit.load()
            endpoint = self._endpoint
            forgotten = await endpoint.database.read(tombstones.unsent, endpoint.destination)
            has_files = not self._outbox.pending.is_empty()
            if not (has_files or forgotten or self._sessions.has_expired_leases):
                return _Rest("done")
            if self._circuit.pause and not forced:
                return self._paused()
            with self._lock() as held:
                if not held:
                    return _Rest("locked", _LOCK_SECONDS)
                try:
                    waits = await self._tombstones.send(forgotten, forced=forced)
                    await self._sessions.close_leases()
                    waits += await self._dispatcher.send_due(forced=forced) if has_files else []
                except HonchoError as error:
                    await self._circuit.failed(error)
                    return self._paused()
            if not waits:
                return _Rest("done")
            if code := next((wait.code for wait in waits if wait.code), None):
                await self._circuit.note(code)
            why: Literal["stuck", "waiting"] = "stuck" if all(w.stuck for w in waits) else "waiting"
            return _Rest(why, min(wait.until for wait in waits) - time.monotonic())

    def _paused(self) -> _Rest:
        health = self._circuit.health
        broken = is_open(health) and health.error != "honcho_rate_limited"
        return _Rest("stuck" if broken else "waiting", self._circuit.pause)

    @contextmanager
    def _lock(self) -> Iterator[bool]:
        path = self._outbox.path / f"{name_key(self._endpoint.destination)}.lock"
        lock = file_lock(path)
        with storage_errors(path), suppress(TimeoutError):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()
