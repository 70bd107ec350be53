"""Stores an import in batches, and counts which records are new, known or forgotten."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from sqlite3 import Connection
from typing import Literal

from dsh_honcho import Draft, EventLog, InputError, Receipt, Record, Scope
from dsh_honcho_sdk._admin import citations
from dsh_honcho_sdk._admin.artifacts import ArtifactAdmin
from dsh_honcho_sdk._admin.earlier import EarlierIds
from dsh_honcho_sdk._admin.forgetting import Forgetting
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._store import ledger, memories, scopes, tombstones
from dsh_honcho_sdk._store.database import WRITER_PAUSE_SECONDS
from dsh_honcho_sdk._store.tombstones import Tombstone
from dsh_honcho_sdk._text import analysis

Outcome = Literal["added", "known", "forgotten", "conflict"]
Report = Callable[[str, InputError], None]
"""Called with the location of a problem, such as `file:line`, and the error."""

_BATCH_DRAFTS, _BATCH_CHARS = 1000, 250_000
_LOCK_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class _Admitted:
    records: tuple[Record, ...]
    places: tuple[str | None, ...]
    """The location of each record that came with its own id. Only those can conflict."""
    keys: tuple[str | None, ...]
    """The key from which each id was derived, or None if the record came with its own id."""


class Intake:
    """One import. It redacts and validates each draft like a live write, and stores in batches."""

    def __init__(
        self,
        parts: Parts,
        report: Report,
        artifacts: ArtifactAdmin | None,
        destination: str | None,
        dry_run: bool,
    ) -> None:
        self.dry_run = dry_run
        self.counts: defaultdict[Scope, Counter[Outcome]] = defaultdict(Counter)
        """The outcomes of the records that have been flushed."""
        self.tally: Counter[str] = Counter()
        """Counts the drafts that were `redacted`, `truncated`, `private`, `excluded` or
        `untrusted`, the `tombstones`, and the memories that those `erased`.
        """
        self.passages = 0
        """How many passages the admitted records have."""
        self.not_erased: list[Record] = []
        """The stored memories that match a tombstone added with `moved=True`. They are kept."""
        self._parts, self._report, self._artifacts = parts, report, artifacts
        # A dry run must not add to the event log.
        self._admission = (
            replace(parts.admission, events=EventLog()) if dry_run else parts.admission
        )
        self._writer = _BatchWriter(parts, destination, dry_run)
        self._tombstones: defaultdict[bool, list[Tombstone]] = defaultdict(list)
        """The import's tombstones, keyed by whether they may erase a memory that is stored here."""
        self._batch: list[_Admitted] = []
        self._chars = 0
        self._items: list[tuple[str, _Admitted]] = []
        """The digest items, with their locations. They wait for the turns that they cite."""

    async def add(self, draft: Draft, places: Sequence[str] = ()) -> Receipt:
        """Admit `draft`, whose parts were read at `places`. It is durable after the next `flush`.

        Unlike a live write, a correction may come before the memory that it supersedes. A digest
        item may come before its turns too, so it is checked and stored only by `finish`.
        """
        parts = draft.parts
        if artifacts := self._artifacts:
            parts = tuple(replace(p, text=artifacts.conceal(draft.scope, p.text)) for p in parts)
        try:
            receipt = self._admission.admit(replace(draft, parts=parts))
        except InputError as error:
            self.tally["private"] += error.code == "not_to_be_remembered"
            raise
        self.tally["redacted"] += receipt.redacted or parts != draft.parts
        self.tally["truncated"] += receipt.truncated
        named = (part.source_id and place for part, place in zip_longest(draft.parts, places))
        keys = (None if part.source_id else part.key or draft.key for part in draft.parts)
        admitted = _Admitted(receipt.records, tuple(named), tuple(keys))
        if parts[0].item:
            self._items.append((places[0] if places else "", admitted))
        else:
            self._batch.append(admitted)
        self.passages += sum(len(analysis.passages(record.text)) for record in receipt.records)
        self._chars += sum(len(record.text) for record in receipt.records)
        if len(self._batch) >= _BATCH_DRAFTS or self._chars >= _BATCH_CHARS:
            await self.flush()
        return receipt

    def add_tombstone(self, tombstone: Tombstone, *, moved: bool = False) -> None:
        """Keep a tombstone for `finish`. One that was `moved` to another project erases nothing."""
        self._tombstones[not moved].append(tombstone)

    async def finish(self) -> None:
        """Store the last batch and the digest items, and erase what the tombstones name."""
        await self.flush()
        items, self._items = self._items, []
        for place, admitted in items:
            checked = await self._parts.local.database.read(self._writer.check_item, admitted)
            if isinstance(checked, InputError):
                self._report(place, checked)
            else:
                self._batch.append(checked)
        await self.flush()
        forgetting = Forgetting(self._parts)
        erasing, moved = self._tombstones[True], self._tombstones[False]
        erased = await forgetting.import_tombstones(erasing, dry_run=self.dry_run)
        self.not_erased = await forgetting.import_moved_tombstones(moved, dry_run=self.dry_run)
        self.tally.update(erased=erased, tombstones=len(erasing) + len(moved))

    async def flush(self) -> None:
        """Store the admitted drafts, in transactions short enough not to delay a live capture."""
        batch, self._batch, self._chars = self._batch, [], 0
        database = self._parts.local.database
        transaction = database.read if self.dry_run else database.write
        while batch:
            done = await transaction(self._writer.store_some, batch)
            for admitted, outcomes in zip(batch, done, strict=False):
                self.counts[admitted.records[0].scope].update(outcomes)
                for place, outcome in zip(admitted.places, outcomes, strict=True):
                    if place and outcome == "conflict":
                        self._report(place, _conflict())
            if batch := batch[len(done) :]:
                await asyncio.sleep(WRITER_PAUSE_SECONDS)
        self._parts.local.wake()


class _BatchWriter:
    """The part of an import that runs inside a transaction."""

    def __init__(self, parts: Parts, destination: str | None, dry_run: bool) -> None:
        self._earlier = EarlierIds(parts.admission.identity.folds())
        self._outbox, self._destination, self.dry_run = parts.outbox, destination, dry_run
        self._retention = parts.retention
        self._unstored: dict[tuple[Scope, str], int] = {}
        """Hashes of accepted texts that are not in the store: in a dry run, or with no store."""
        self._stored_as: dict[tuple[Scope, str], str] = {}
        """The ids of the records that this store already had under other ids."""

    def check_item(self, db: Connection, admitted: _Admitted) -> _Admitted | InputError:
        """Return a digest item that cites its turns by their local ids, or why it is refused."""
        (record,) = admitted.records
        record = record.renaming(lambda id_: self._stored_as.get((record.scope, id_), id_))
        sources = record.item.sources if record.item else ()
        if self.dry_run and any((record.scope, id_) in self._unstored for id_ in sources):
            return admitted  # A dry run has not stored the turns to check it against.
        checked = citations.checked(db, record)
        return replace(admitted, records=(checked,)) if isinstance(checked, Record) else checked

    def store_some(self, db: Connection, batch: Sequence[_Admitted]) -> list[list[Outcome]]:
        """Store drafts until the time limit, and return the outcomes of those that were stored."""
        deadline, done = time.monotonic() + _LOCK_SECONDS, []
        for admitted in batch:
            done.append(self._keep(db, admitted))
            if time.monotonic() > deadline and not self.dry_run:
                break
        return done

    def _keep(self, db: Connection, admitted: _Admitted) -> list[Outcome]:
        records = self._earlier.restore(db, admitted.records, admitted.keys)
        scope = records[0].scope
        for given, record in zip(admitted.records, records, strict=True):
            if given.source_id != record.source_id:
                self._stored_as[scope, given.source_id] = record.source_id
        stored = [memories.get(db, scope, r.source_id) for r in records]
        outcomes = [
            self._outcome(db, record, row.text if row else None, has_own_id=place is not None)
            for record, row, place in zip(records, stored, admitted.places, strict=True)
        ]
        wanted = [r for r, outcome in zip(records, outcomes, strict=True) if outcome == "added"]
        new = tuple(tombstones.without_blocked(db, wanted))
        if len(new) < len(wanted):  # An exchange is forgotten as a whole.
            return ["forgotten" if outcome == "added" else outcome for outcome in outcomes]
        if self.dry_run or not self._retention.has_local_copy:
            self._unstored |= {(scope, r.source_id): hash(r.text) for r in new}
        if self.dry_run:
            return outcomes
        for record, row in zip(records, stored, strict=True):
            if row and row.by_file and record.by_human and row.text == record.text:
                memories.mark_trusted(db, row)
        known = [
            row.delivery_id for row, o in zip(stored, outcomes, strict=True) if row and o == "known"
        ]
        if 0 < len(new) < len(records):
            if outcomes[0] == "known" and (prompt := stored[0]):
                # A reply stays with its prompt, even if their file has been renamed since.
                new = tuple(replace(record, session=prompt.session) for record in new)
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

    def _outcome(
        self, db: Connection, record: Record, stored: str | None, *, has_own_id: bool
    ) -> Outcome:
        """Compare `record` with the text that is `stored` under its id, if any."""
        seen = hash(stored) if stored else self._unstored.get((record.scope, record.source_id))
        if seen is not None:
            return "conflict" if has_own_id and seen != hash(record.text) else "known"
        return (
            "known" if not self._retention.has_local_copy and self._is_sent(db, record) else "added"
        )

    def _is_sent(self, db: Connection, record: Record) -> bool:
        id_, destination = record.delivery_id, self._destination or ""
        return ledger.is_queued(db, id_) or ledger.is_delivered(db, destination, id_)


def _conflict() -> InputError:
    return InputError(
        "source_id_conflict",
        "A memory with this source_id but different text already exists, and was not changed.",
        "Give the row a different source_id, or leave source_id out.",
    )
