"""Reindexes outdated passages and merges new ones into segments, in short steps.

A step computes on a snapshot and then writes, so it holds the write lock only briefly, and a kill
loses one step at most. A search never needs the indexer to have finished.
"""

import functools
import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Scope, StorageError
from dsh_honcho_sdk._search.background import BacklogLockedError, lock_backlog
from dsh_honcho_sdk._search.embedder import Embedder
from dsh_honcho_sdk._store import passages, progress, reindex, segments, vectors
from dsh_honcho_sdk._store.database import Database
from dsh_honcho_sdk._store.keys import all_scopes, scope_key
from dsh_honcho_sdk._text import analysis

_REINDEXED_AT_ONCE = 50
"""The passages in one step: about 30 ms of work, which a search may have to wait for."""
_FEW_OUTDATED = 2000
"""Up to this many outdated passages (a second of work) are reindexed before a first search."""

_Write = Callable[[Connection], None]


class _Step(NamedTuple):
    scope: int
    prepare: Callable[[Connection], _Write]
    """Does the work on a snapshot, and returns the function that stores the result."""
    outdated: int = 0
    """For a step of the reindex, how many passages are outdated. It is 0 for a merge."""

    @property
    def is_small_reindex(self) -> bool:
        return 0 < self.outdated <= _FEW_OUTDATED


class Indexer:
    """Maintains the stored index of the scopes that this process uses."""

    def __init__(self, database: Database, embedder: Embedder) -> None:
        self._database, self._embedder = database, embedder
        self.scopes: set[Scope] = set()
        """The scopes that `step` maintains."""

    async def step(self) -> bool:
        """Take the most urgent step in `scopes`, and return whether there was one."""
        return await self._step(self.scopes)

    async def catch_up(self, scopes: Iterable[Scope] | None, *, merge: bool = True) -> None:
        """Do all due indexing for `scopes`, or for all scopes, except for a long reindex."""
        with suppress(StorageError, BacklogLockedError):  # Searches work without it.
            if scopes is None:
                scopes = (await self._database.read(all_scopes)).values()
            while await self._step(scopes, merge=merge, most_outdated=_FEW_OUTDATED):
                pass

    async def _step(
        self, scopes: Iterable[Scope], *, merge: bool = True, most_outdated: float = math.inf
    ) -> bool:
        """Take the most urgent step, and return whether there was one."""
        database, model = self._database, self._embedder.model
        steps = [
            step
            for step in await database.read(_due_steps, list(scopes), model.id if model else None)
            if step.outdated <= most_outdated and (step.outdated or merge)
        ]
        if not steps:
            return False
        # Merges go before a long reindex, because they speed up the start of every process.
        step = min(steps, key=lambda step: (not step.is_small_reindex, step.outdated))
        lock = database.path.with_name("indexing.lock")
        with nullcontext() if step.is_small_reindex else lock_backlog(lock):
            # Tokenizing holds the GIL, and would slow a search more by running beside it than by
            # making it wait. A merge takes longer, but spends its time in SQLite and numpy.
            read = database.read if step.outdated else database.read_slowly
            await database.write(await read(_prepare, step))
        return True


def _prepare(db: Connection, step: _Step) -> _Write:
    _, removals = passages.counters(db, step.scope)
    write = step.prepare(db)

    def write_unless_stale(db: Connection) -> None:
        # The result could bring back what has been forgotten since the snapshot.
        if passages.counters(db, step.scope)[1] == removals:
            write(db)

    return write_unless_stale


def _due_steps(db: Connection, scopes: Iterable[Scope], model: int | None) -> list[_Step]:
    """List the work of `scopes`, each scope's newest passages first."""
    steps = []
    for key in (scope_key(db, scope) for scope in scopes):
        if outdated := reindex.outdated(db, key):
            steps.append(_Step(key, functools.partial(_reindex, key), progress.size(outdated)))
        stored = segments.of_scope(db, key)
        for first, last in reversed(segments.shards(passages.counters(db, key)[0])):
            segment = stored.get(first)
            version = 0 if progress.overlaps(outdated, first, last) else analysis.VERSION
            unmerged = last - (segment.last if segment else first - 1)
            is_full = last - first + 1 == segments.SHARD_PASSAGES
            is_behind = unmerged >= (1 if is_full else segments.UNMERGED_PASSAGES)
            if is_behind or (segment and segment.version < version):
                steps.append(_Step(key, functools.partial(_merge, key, first, last, version)))
            elif segment and model and _can_get_signs(db, key, model, segment):
                steps.append(_Step(key, functools.partial(_merge_signs, key, model, segment)))
    return steps


def _can_get_signs(db: Connection, scope: int, model: int, segment: segments.Segment) -> bool:
    return segment.id not in segments.with_signs(db, model) and not progress.overlaps(
        progress.pending(db, scope, vectors.job(model)), segment.first, segment.last
    )


def _reindex(scope: int, db: Connection) -> _Write:
    entries = reindex.prepare(db, scope, _REINDEXED_AT_ONCE)
    return lambda db: reindex.store(db, scope, entries)


def _merge(scope: int, first: int, last: int, version: int, db: Connection) -> _Write:
    from dsh_honcho_sdk._store.segment_format import pack  # Imports numpy, which is slow.

    content = pack(db, scope, first, last, version)
    return lambda db: segments.add(db, scope, content)


def _merge_signs(scope: int, model: int, segment: segments.Segment, db: Connection) -> _Write:
    from dsh_honcho_sdk._store.segment_format import pack_signs  # Imports numpy, which is slow.

    packed = pack_signs(db, scope, model, segment)
    return lambda db: segments.set_signs(db, segment, model, packed)
