"""Sends the outbox's sessions concurrently, and each session's deliveries in order."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Collection

from dsh_honcho_sdk._honcho.delivery.honcho_sessions import Key, Sessions
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.delivery.sender import BATCH, BLOCKED_SECONDS, RetryLater, Sender
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.mirror import Mirror
from dsh_honcho_sdk._store.ledger import Entry

_PARALLEL_SESSIONS = 4
_SHORTEST_SCAN_PAUSE = 0.1
_SCAN_SHARE = 0.05
"""The largest share of time that is spent rescanning the outbox."""


class Dispatcher:
    """Schedules the sessions that have pending deliveries. The caller holds the delivery lock."""

    def __init__(
        self, endpoint: Endpoint, outbox: Outbox, sessions: Sessions, mirror: Mirror
    ) -> None:
        self._mirror = mirror
        self._endpoint, self._outbox, self._sessions = endpoint, outbox, sessions
        self._sender = Sender(endpoint, outbox, self._sessions)
        self._waits: dict[Key, RetryLater] = {}
        self._failures: list[BaseException] = []
        self._recovered = False
        self.scan_pause = _SHORTEST_SCAN_PAUSE
        """Seconds to wait between two scans of the outbox."""

    async def send_due(self, *, forced: bool) -> list[RetryLater]:
        """Send until nothing is due, and return why each remaining session must wait.

        A failure that concerns all sessions is raised once the requests in flight have ended.
        """
        if forced:
            self._waits.clear()
        self._failures.clear()
        busy: dict[asyncio.Task[None], Key] = {}
        try:
            await self._dispatch(busy)
        finally:  # No request may outlive the delivery lock.
            for task in busy:
                task.cancel()
            await asyncio.gather(*busy, return_exceptions=True)
        if self._failures:
            raise max(self._failures, key=lambda error: getattr(error, "retry_after", 0))
        return list(self._waits.values())

    async def _dispatch(self, busy: dict[asyncio.Task[None], Key]) -> None:
        """Keep several sessions in flight, so that a slow one does not delay the others."""
        due: deque[tuple[Key, list[Entry]]] = deque()
        while True:
            if not (due or self._failures) and len(busy) < _PARALLEL_SESSIONS:
                try:
                    due.extend((await self._find_due(busy.values())).items())
                except HonchoError as error:
                    self._failures.append(error)
            while due and not self._failures and len(busy) < _PARALLEL_SESSIONS:
                key, entries = due.popleft()
                busy[asyncio.create_task(self._send_session(key, entries))] = key
            if not busy:
                return
            ended, _ = await asyncio.wait(
                busy, timeout=self.scan_pause, return_when=asyncio.FIRST_COMPLETED
            )
            for task in ended:
                del busy[task]
                if failure := task.exception():
                    self._failures.append(failure)

    async def _find_due(self, busy: Collection[Key]) -> dict[Key, list[Entry]]:
        database, started_at = self._endpoint.database, time.monotonic()
        unrecorded = await database.read(self._outbox.unrecorded)
        if unrecorded or not self._recovered:
            await database.write(self._outbox.recover)
            self._recovered = True
        queues: defaultdict[Key, list[Entry]] = defaultdict(list)
        for entry in await database.read(self._outbox.waiting, self._endpoint.destination):
            queues[entry.scope, entry.session].append(entry)
        now = time.monotonic()
        self.scan_pause = min(max((now - started_at) / _SCAN_SHARE, _SHORTEST_SCAN_PAUSE), 2)
        self._waits = {k: w for k, w in self._waits.items() if k in queues and w.until > now}
        due = {key: queues[key] for key in queues if key not in self._waits and key not in busy}
        in_doubt = [key for key in due if any(e.in_doubt_until is not None for e in due[key])]
        for key in in_doubt:
            self._sessions.forget(key)  # The session may have changed too.
        if due:
            await self._sessions.look_up(due)
        # Another machine may have had these memories, and may have forgotten them since.
        for scope in {scope for scope, _ in in_doubt}:
            await self._mirror.pull_tombstones(scope)
        return due

    async def _send_session(self, key: Key, entries: list[Entry]) -> None:
        try:
            for start in range(0, len(entries), BATCH):
                if self._failures:
                    return
                await self._sender.send(
                    key, entries[start : start + BATCH], entries[-1].delivery_id
                )
        except RetryLater as later:
            self._postpone(key, later)
        except HonchoError as error:
            # These concern one session, and are no reason to stop the others.
            if error.code == "session_missing":
                self._sessions.forget(key)
                self._postpone(key, RetryLater(BLOCKED_SECONDS, error.code, stuck=True))
            elif error.code != "honcho_not_found":
                raise
            # The session was deleted. The next scan of the outbox picks another id for it.
            elif not self._sessions.avoid(key, self._sessions.id(key)):
                self._postpone(key, RetryLater(BLOCKED_SECONDS, "session_deleted", stuck=True))

    def _postpone(self, key: Key, later: RetryLater) -> None:
        self._waits[key] = later.with_traceback(None)  # A traceback would retain the texts.
