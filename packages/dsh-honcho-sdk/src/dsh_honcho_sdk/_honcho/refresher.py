"""Keeps the projects in use up to date with Honcho, in the background."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from dsh_honcho import Scope, StorageError
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.mirror import Mirror, Pulled
from dsh_honcho_sdk._honcho.reader import Reader
from dsh_honcho_sdk._search.local import LocalStore
from dsh_honcho_sdk._store import destinations, rules

_IN_USE_SECONDS = 3600
_FULL_LISTING_SECONDS = 3600  # A full listing finds sessions stamped by a slow clock.
_ROUNDS_PER_PROFILE = 5
"""The profile is fetched once in this many rounds, since Honcho updates it only in batches."""
_NEWEST_SESSIONS = 20


@dataclass(slots=True)
class _Watch:
    """A project in use."""

    used_at: float = 0
    pulled_at: float = 0
    """When its sessions were last listed. Like stamps, this uses the wall clock."""
    listed_all_at: float = 0
    profile_round: float = -math.inf


class Refresher:
    """Polls Honcho in rounds. An idle round makes at most ten requests for all open projects.

    `on_deletion` is called when a session has gone from Honcho.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        reader: Reader,
        mirror: Mirror,
        local: LocalStore,
        on_deletion: Callable[[], None],
    ) -> None:
        self._endpoint, self._reader, self._mirror, self._local = endpoint, reader, mirror, local
        self._on_deletion = on_deletion
        self._watches: dict[Scope, _Watch] = {}
        self._personal: dict[Scope, _Watch] = {}
        self._wanted = asyncio.Event()
        self._rounds, self._due_at = 0, 0.0
        self._newest: dict[str, tuple[int, str]] = {}
        """For each human: how many sessions there were, and the id of the newest."""

    def watch(self, scope: Scope) -> None:
        if scope not in self._watches:
            self._watches[scope] = _Watch()
            self._wanted.set()
        self._watches[scope].used_at = time.monotonic()

    def hurry(self, scope: Scope) -> None:
        """Start a round soon, so that a recovery from a failure is noticed without a query."""
        self.watch(scope)
        self._due_at = 0
        self._wanted.set()

    async def run(self) -> None:
        circuit = self._endpoint.reads
        while True:
            self._wanted.clear()
            oldest = time.monotonic() - _IN_USE_SECONDS
            self._watches = {s: w for s, w in self._watches.items() if w.used_at > oldest}
            if self._watches and not circuit.pause:
                try:
                    await self._work()
                except HonchoError:  # `_reporting` has recorded it in the circuit.
                    self._due_at = 0
                except StorageError:  # Reads and writes report it.
                    pass
            wait = max(self._due_at - time.monotonic(), circuit.pause) if self._watches else None
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._wanted.wait()

    async def refresh(self, scope: Scope) -> Pulled:
        """Bring all of `scope` up to date now."""
        async with self._reporting(scope):
            pulled = await self._mirror.pull_all([scope])
            await self._mirror.pull_all([rules.personal(scope)])
            await self._mirror.pull_profile(scope)
            await self._refresh_queue()
        return pulled

    async def _work(self) -> None:
        """Run a round if one is due. Between rounds, pull only the projects just opened."""
        watches = dict(self._watches)
        opened = [scope for scope, watch in watches.items() if not watch.pulled_at]
        is_round = time.monotonic() >= self._due_at
        if is_round:
            self._due_at = time.monotonic() + self._endpoint.settings.mirror_interval_ms / 1000
        elif not opened:
            return
        scopes = list(watches) if is_round else opened
        async with self._reporting(scopes[0]):
            for human in {scope.human for scope in scopes}:
                if is_round and await self._has_lost_sessions(human):
                    self._on_deletion()
                    for watch in watches.values():
                        watch.listed_all_at = 0
                await self._pull(own := {s: watches[s] for s in scopes if s.human == human})
                await self._pull_personal_rules(rules.personal(next(iter(own))), is_round=is_round)
            stale = [
                scope
                for scope in sorted(scopes, key=lambda scope: -watches[scope].used_at)
                if self._rounds - watches[scope].profile_round >= _ROUNDS_PER_PROFILE
            ]
            for scope in dict.fromkeys([*opened, *stale[:1]]):
                await self._mirror.pull_profile(scope)
                watches[scope].profile_round = self._rounds
            if is_round and self._rounds % _ROUNDS_PER_PROFILE == 0:
                await self._refresh_queue()
        self._rounds += is_round

    async def _pull_personal_rules(self, scope: Scope, *, is_round: bool) -> None:
        """Pull the personal rules in a request of their own.

        A listing that covers several projects would return the sessions of all projects.
        """
        if is_round or scope not in self._personal:
            await self._pull({scope: self._personal.setdefault(scope, _Watch())})

    async def _pull(self, scopes: Mapping[Scope, _Watch]) -> None:
        now, watches = time.time(), scopes.values()
        if all(0 <= now - watch.listed_all_at < _FULL_LISTING_SECONDS for watch in watches):
            await self._mirror.pull_changes(scopes, min(watch.pulled_at for watch in watches))
        else:
            await self._mirror.pull_all(scopes)
            for watch in watches:
                watch.listed_all_at = now
        for watch in watches:
            watch.pulled_at = now

    async def _has_lost_sessions(self, human: str) -> bool:
        """Return whether a session may have been deleted since the last round, in one request.

        If none was, the previously newest session is still at the same position in the list.
        """
        filters = {"metadata": {"contains": {"human_peer_id": human}}}
        total, newest = await self._endpoint.retrying(
            self._endpoint.client.newest, "sessions/list", filters, _NEWEST_SESSIONS
        )
        positions = [(total - behind, item["id"]) for behind, item in enumerate(newest)]
        before = self._newest.pop(human, None)
        if positions:
            self._newest[human] = positions[0]
        return before is not None and before not in positions

    @asynccontextmanager
    async def _reporting(self, scope: Scope) -> AsyncIterator[None]:
        """Record the success or failure of the enclosed requests in the read circuit."""
        endpoint = self._endpoint
        failing = (await endpoint.reads.load()).error
        try:
            yield
            # Search can fail while other routes work, so only a search proves a recovery.
            if failing:
                await endpoint.retrying(self._reader.search, scope, "memory")
                await endpoint.reads.succeeded()
        except HonchoError as error:
            await endpoint.reads.failed(error)
            raise
        finally:
            self._local.wake()

    async def _refresh_queue(self) -> None:
        endpoint = self._endpoint
        done, pending = await endpoint.retrying(self._reader.queue)
        known = await endpoint.read_state(destinations.gauges)
        stuck = pending and known.get("queue_pending") and done == known.get("queue_done")
        await endpoint.database.write(
            destinations.set_gauges,
            endpoint.destination,
            queue_done=done,
            queue_pending=pending,
            queue_moved_at=known["queue_moved_at"] if stuck else time.time(),
            queue_seen_at=time.time(),
        )
