"""Decides when each session is sent, and which process sends it."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dsh_honcho import StorageError, file_lock, name_key
from dsh_honcho_sdk._delivery.outbox import Outbox
from dsh_honcho_sdk._delivery.sender import BATCH, Later, Sender
from dsh_honcho_sdk._delivery.sessions import Key
from dsh_honcho_sdk._honcho.circuit import is_open
from dsh_honcho_sdk._honcho.failure import HonchoError
from dsh_honcho_sdk._honcho.link import Link
from dsh_honcho_sdk._store.database import storage_errors
from dsh_honcho_sdk._store.ledger import Entry

_PARALLEL_SESSIONS = 4
_POLL_SECONDS = 2.0
"""How soon a process notices what another has left in the outbox."""
_LOCK_SECONDS = 0.1
_BLOCKED_SECONDS = 30.0
_FLUSH_PATIENCE_SECONDS = 35.0

log = logging.getLogger("dsh_honcho")


class Courier:
    """Works in rounds. The lock is held for a round, so any process can take the next."""

    def __init__(self, link: Link, outbox: Outbox) -> None:
        self._link, self._outbox, self._circuit = link, outbox, link.writes
        self._sender = Sender(link, outbox)
        self._due_at: dict[Key, float] = {}
        self._wanted = asyncio.Event()
        self._one_round = asyncio.Lock()

    def wake(self) -> None:
        self._wanted.set()

    async def run(self) -> None:
        """Deliver whatever comes, until cancelled."""
        while True:
            self._wanted.clear()
            pause = None
            try:
                pause = await self._round()
            except StorageError as error:
                log.debug("Delivery waits for the disk: %s.", error.code)
            if self._circuit.pause:  # New turns do not end it, and must not cost a scan each.
                await asyncio.sleep(min(self._circuit.pause, _POLL_SECONDS))
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if pause is None else pause):
                    await self._wanted.wait()

    async def drain(self, seconds: float) -> None:
        """Deliver what can go within `seconds`, without waiting out a failure."""
        with suppress(TimeoutError, StorageError):  # What is left stays in the outbox.
            async with asyncio.timeout(seconds):
                while (pause := await self._round()) is not None and pause <= _LOCK_SECONDS:
                    await asyncio.sleep(pause)

    async def flush(self) -> None:
        """Try at once, and go on until all is delivered or nothing more is getting through."""
        self._due_at.clear()
        left, moved_at, forced = len(self._outbox.pending.ids()), time.monotonic(), True
        while (pause := await self._round(forced=forced)) is not None:
            forced = forced and pause == _LOCK_SECONDS  # It has not had its turn yet.
            if (now_left := len(self._outbox.pending.ids())) < left:
                left, moved_at = now_left, time.monotonic()
            health = self._circuit.health
            broken = not forced and is_open(health) and health.error != "honcho_rate_limited"
            blocked = pause and self._due_at and health.error == "session_missing"
            if broken or blocked or time.monotonic() + pause - moved_at > _FLUSH_PATIENCE_SECONDS:
                return
            await asyncio.sleep(pause)

    async def _round(self, *, forced: bool = False) -> float | None:
        """Send what is due. Give the seconds until more is, or None if nothing is pending."""
        database, circuit = self._link.database, self._circuit
        async with self._one_round:
            await circuit.load()
            if circuit.pause and not forced:
                return circuit.pause
            if not self._outbox.pending.ids():
                return None
            with self._lock() as held:
                if not held:
                    return _LOCK_SECONDS
                if await database.read(self._outbox.unrecorded):
                    await database.write(self._outbox.heal)
                queues: defaultdict[Key, list[Entry]] = defaultdict(list)
                for entry in await database.read(self._outbox.waiting, self._link.destination):
                    queues[entry.scope, entry.session].append(entry)
                now = time.monotonic()
                self._due_at = {k: at for k, at in self._due_at.items() if k in queues and at > now}
                if due := {key: queues[key] for key in queues if key not in self._due_at}:
                    await self._send(due)
                    return circuit.pause
                return min(min(self._due_at.values()) - now, _POLL_SECONDS) if queues else None

    async def _send(self, queues: dict[Key, list[Entry]]) -> None:
        """Send sessions side by side, until Honcho fails in a way that concerns them all."""
        remaining = iter(queues.items())
        failures: list[HonchoError] = []

        async def lane() -> None:
            try:
                for key, entries in remaining:
                    for start in range(0, len(entries), BATCH):
                        if failures or not await self._send_batch(
                            key, entries[start : start + BATCH]
                        ):
                            break
            except HonchoError as error:
                failures.append(error)

        try:
            await self._sender.sessions.look_up(queues)
        except HonchoError as error:
            failures.append(error)
        # Every lane ends before the lock is released, even if the disk fails under one of them.
        lanes = [lane() for _ in range(_PARALLEL_SESSIONS)]
        for outcome in await asyncio.gather(*lanes, return_exceptions=True):
            if outcome:
                raise outcome
        if failures:  # Requests that fail together count once.
            await self._circuit.failed(max(failures, key=lambda error: error.retry_after))

    async def _send_batch(self, key: Key, batch: list[Entry]) -> bool:
        try:
            await self._sender.send(key, batch)
        except Later as later:
            seconds, code = later.seconds, later.code
        except HonchoError as error:
            # A session that is being deleted answers 404, and that is no reason to stop others.
            if error.code not in ("session_missing", "honcho_not_found"):
                raise
            seconds, code = _BLOCKED_SECONDS, error.code
        else:
            return True
        self._due_at[key] = time.monotonic() + seconds
        if code:
            await self._circuit.note(code)
        return False

    @contextmanager
    def _lock(self) -> Iterator[bool]:
        path = self._outbox.path / f"{name_key(self._link.destination)}.lock"
        lock = file_lock(path)
        with storage_errors(path), suppress(TimeoutError):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()
