"""Keeps an import's drafts in batches, and tells the new from the known and the forgotten."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from sqlite3 import Connection
from typing import Literal

from dsh_honcho import (
    Admission,
    Draft,
    InputError,
    Receipt,
    Record,
    Scope,
)
from dsh_honcho_sdk._admin.earlier import EarlierIds
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._search.local import LocalStore
from dsh_honcho_sdk._store import ledger, memories, scopes, tombstones
from dsh_honcho_sdk._store.database import WRITER_PAUSE_SECONDS

Outcome = Literal["added", "known", "forgotten", "conflict"]
Report = Callable[[str, InputError], None]
"""Called with where a problem is, and what it is."""

_BATCH_DRAFTS, _BATCH_CHARS = 1000, 250_000
_LOCK_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class _Admitted:
    records: tuple[Record, ...]
    places: tuple[str | None, ...]
    """Where each record came from, if its source named it: only then can its text conflict."""
    keys: tuple[str | None, ...]
    """What the id of each record is derived from, if its source gave none."""


class Intake:
    """Admits drafts one by one, and keeps them a batch at a time."""

    def __init__(
        self, admission: Admission, local: LocalStore, writer: "BatchWriter", report: Report
    ) -> None:
        self.counts: defaultdict[Scope, Counter[Outcome]] = defaultdict(Counter)
        """What became of the records that have been flushed."""
        self._admission, self._local, self._writer, self._report = admission, local, writer, report
        self._batch: list[_Admitted] = []
        self._chars = 0

    async def add(self, draft: Draft, places: Sequence[str] = ()) -> Receipt:
        """Admit `draft`, whose parts are from `places`. It is durable after the next `flush`.

        Unlike a live write, a correction may come before the memory that it supersedes.
        """
        receipt = self._admission.admit(draft)
        named = (part.source_id and place for part, place in zip_longest(draft.parts, places))
        keys = (None if part.source_id else part.key or draft.key for part in draft.parts)
        self._batch.append(_Admitted(receipt.records, tuple(named), tuple(keys)))
        self._chars += sum(len(record.text) for record in receipt.records)
        if len(self._batch) >= _BATCH_DRAFTS or self._chars >= _BATCH_CHARS:
            await self.flush()
        return receipt

    async def flush(self) -> None:
        """Keep what has been admitted, in transactions too short to hold up a live capture."""
        batch, self._batch, self._chars = self._batch, [], 0
        database = self._local.database
        transaction = database.read if self._writer.dry_run else database.write
        while batch:
            done = await transaction(self._writer.keep_some, batch)
            for admitted, outcomes in zip(batch, done, strict=False):
                self.counts[admitted.records[0].scope].update(outcomes)
                for place, outcome in zip(admitted.places, outcomes, strict=True):
                    if place and outcome == "conflict":
                        self._report(place, _conflict())
            if batch := batch[len(done) :]:
                await asyncio.sleep(WRITER_PAUSE_SECONDS)
        self._local.embedder.wake()


class BatchWriter:
    """The part of an import that runs inside a transaction."""

    def __init__(
        self, parts: Parts, earlier: EarlierIds, destination: str | None, dry_run: bool
    ) -> None:
        self._earlier = earlier
        self._outbox, self._destination, self.dry_run = parts.outbox, destination, dry_run
        self._retention = parts.retention
        self._unstored: dict[tuple[Scope, str], int] = {}
        """Hashes of what this import has taken but the store will not show."""

    def keep_some(self, db: Connection, batch: Sequence[_Admitted]) -> list[list[Outcome]]:
        """Keep as many of `batch` as there is time for, and say what became of those."""
        deadline, done = time.monotonic() + _LOCK_SECONDS, []
        for admitted in batch:
            done.append(self._keep(db, admitted))
            if time.monotonic() > deadline and not self.dry_run:
                break
        return done

    def _keep(self, db: Connection, admitted: _Admitted) -> list[Outcome]:
        records = self._earlier.restore(db, admitted.records, admitted.keys)
        scope = records[0].scope
        stored = [memories.get(db, scope, r.source_id) for r in records]
        outcomes = [
            self._judge(db, record, row.text if row else None, is_named=place is not None)
            for record, row, place in zip(records, stored, admitted.places, strict=True)
        ]
        wanted = [r for r, outcome in zip(records, outcomes, strict=True) if outcome == "added"]
        new = tuple(tombstones.without_forgotten(db, wanted))
        if len(new) < len(wanted):  # An exchange is forgotten as a whole.
            return ["forgotten" if outcome == "added" else outcome for outcome in outcomes]
        if self.dry_run or not self._retention.mirrors:
            self._unstored |= {(scope, r.source_id): hash(r.text) for r in new}
        if self.dry_run:
            return outcomes
        known = [
            row.delivery_id for row, o in zip(stored, outcomes, strict=True) if row and o == "known"
        ]
        if 0 < len(new) < len(records):
            if outcomes[0] == "known" and memories.join_to_reply(db, records[0]):
                known = [records[0].delivery_id]
            else:  # The other half of the exchange is in a delivery of its own.
                new = scopes.rescoped(new, scope)
        if new:
            self._retention.keep(db, new)
        if self._destination:
            for delivery in [*(memories.of_delivery(db, scope, id_) for id_ in known), new]:
                if delivery and not self._is_sent(db, delivery[0]):
                    # Another machine may have uploaded the same history, so Honcho is asked first.
                    self._outbox.queue(db, self._destination, delivery, in_doubt=True)
        return outcomes

    def _judge(
        self, db: Connection, record: Record, stored: str | None, *, is_named: bool
    ) -> Outcome:
        """Compare `record` with the text that is `stored` under its id, if any."""
        seen = hash(stored) if stored else self._unstored.get((record.scope, record.source_id))
        if seen is not None:
            return "conflict" if is_named and seen != hash(record.text) else "known"
        return "known" if not self._retention.mirrors and self._is_sent(db, record) else "added"

    def _is_sent(self, db: Connection, record: Record) -> bool:
        id_, destination = record.delivery_id, self._destination or ""
        return ledger.is_queued(db, id_) or ledger.is_delivered(db, destination, id_)


def _conflict() -> InputError:
    return InputError(
        "source_id_conflict",
        "A memory with this source_id and another text exists, and stays as it is.",
        "Give the row an id of its own, or none.",
    )
