"""Keeps the projects in use up to date with Honcho, in the background."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from dsh_honcho import Scope, StorageError
from dsh_honcho_sdk._honcho.failure import HonchoError
from dsh_honcho_sdk._honcho.link import Link
from dsh_honcho_sdk._honcho.mirror import Mirror
from dsh_honcho_sdk._honcho.reader import Reader
from dsh_honcho_sdk._local import LocalStore
from dsh_honcho_sdk._store import remotes

_IN_USE_SECONDS = 3600
_PULLS_PER_DERIVED = 5
"""Honcho derives in batches, so asking more often would bring nothing new."""


@dataclass(slots=True)
class _Watch:
    mirror: Mirror
    used_at: float = 0
    pull_at: float = 0
    pulls: int = 0


class Refresher:
    def __init__(self, link: Link, reader: Reader, local: LocalStore) -> None:
        self._link, self._reader, self._local = link, reader, local
        self._watches: dict[Scope, _Watch] = {}
        self._wanted = asyncio.Event()

    def watch(self, scope: Scope) -> None:
        if scope not in self._watches:
            self._watches[scope] = _Watch(Mirror(self._link, scope))
            self._wanted.set()
        self._watches[scope].used_at = time.monotonic()

    def hurry(self, scope: Scope) -> None:
        """Have `scope` refreshed soon, so that the end of a failure is noticed without a query."""
        self.watch(scope)
        self._watches[scope].pull_at = time.monotonic()
        self._wanted.set()

    async def run(self) -> None:
        circuit, interval = self._link.reads, self._link.settings.mirror_interval_ms / 1000
        while True:
            self._wanted.clear()
            for scope, watch in list(self._watches.items()):
                now = time.monotonic()
                if now - watch.used_at > _IN_USE_SECONDS:
                    del self._watches[scope]
                elif now >= watch.pull_at and not circuit.pause:
                    watch.pull_at = now + interval
                    try:
                        await self._refresh(scope, watch)
                    except HonchoError:  # The circuit has it, for `status` and for the pause.
                        watch.pull_at = now
                    except StorageError:  # Reads and writes report it.
                        pass
            due = min((watch.pull_at for watch in self._watches.values()), default=None)
            with suppress(TimeoutError):
                async with asyncio.timeout(due and max(due - time.monotonic(), circuit.pause)):
                    await self._wanted.wait()

    async def refresh(self, scope: Scope) -> int:
        """Bring all of `scope` up to date now, and count the memories that are new."""
        return await self._refresh(scope, _Watch(Mirror(self._link, scope)), everything=True)

    async def _refresh(self, scope: Scope, watch: _Watch, *, everything: bool = False) -> int:
        link, added = self._link, 0
        failing = (await link.reads.load()).error
        try:
            if link.settings.local_store:
                added = await watch.mirror.pull(everything=everything)
            if watch.pulls % _PULLS_PER_DERIVED == 0:
                await self._refresh_derived(scope)
            if failing:  # Search can be down while the rest works, so only it shows a recovery.
                await link.patiently(self._reader.search, scope, "memory")
                await link.reads.succeeded()
        except HonchoError as error:
            await link.reads.failed(error)
            raise
        finally:
            self._local.embedder.wake()
        watch.pulls += 1
        return added

    async def _refresh_derived(self, scope: Scope) -> None:
        link = self._link
        if link.settings.local_store:
            reach = link.settings.user_context
            profile = await link.patiently(self._reader.profile, scope)
            await link.database.write(remotes.set_profile, link.destination, scope, reach, profile)
        done, pending = await link.patiently(self._reader.queue)
        known = await link.database.read(remotes.facts, link.destination)
        stuck = pending and known.get("queue_pending") and done == known.get("queue_done")
        await link.database.write(
            remotes.set_facts,
            link.destination,
            queue_done=done,
            queue_pending=pending,
            queue_moved_at=known["queue_moved_at"] if stuck else time.time(),
            queue_seen_at=time.time(),
        )
