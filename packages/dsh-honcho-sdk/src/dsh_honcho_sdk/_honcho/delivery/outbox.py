"""The outbox: its files, kept in step with the ledger and the local store.

A write publishes its file, then commits to the store. A delivery commits, then removes its file.
Every change to either happens inside the store's write transaction, which keeps processes
from interfering with each other. `recover` repairs a crash between the two steps.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from dsh_honcho import Record, Scope, sync_folder
from dsh_honcho_sdk._honcho.delivery.files import BadDelivery, Delivery, Folder
from dsh_honcho_sdk._store import ledger, memories, tombstones
from dsh_honcho_sdk._store.ledger import Entry


class Outbox:
    """The durable queue of deliveries for Honcho.

    A method that takes `db` needs a write transaction, unless its docstring starts with "Read".
    """

    def __init__(
        self, state_root: Path, keep: Callable[[Connection, Sequence[Record]], bool]
    ) -> None:
        self.path = state_root / "outbox"
        self.pending = Folder(self.path / "pending")
        self.dead = Folder(self.path / "dead-letter")
        self._keep = keep
        """Stores what is kept of a write. See `Retention.keep`."""

    def admit(self, db: Connection, destination: str, records: tuple[Record, ...]) -> bool:
        """Store and queue a write, unless it is a replay. Return whether it is pending."""
        if not (records := tuple(tombstones.without_blocked(db, records))):
            return False
        id_ = records[0].delivery_id
        if not ledger.is_queued(db, id_):
            self._adopt(db, [id_])  # An earlier try may have crashed after it wrote the file.
        if ledger.is_delivered(db, destination, id_):
            return False
        if self.pending.file(id_).exists():
            return True
        if ledger.is_queued(db, id_) and self.dead.file(id_).exists():
            return False
        # A replay of what was stored before Honcho was turned on must not upload it.
        if not self._keep(db, records):
            return False
        self.queue(db, destination, records)
        return True

    def queue(
        self,
        db: Connection,
        destination: str,
        records: tuple[Record, ...],
        *,
        in_doubt: bool = False,
    ) -> None:
        if records := tuple(tombstones.without_forgotten(db, records)):
            ledger.enqueue(db, destination, records[0], in_doubt=in_doubt)
            self.pending.put(destination, records)

    def unrecorded(self, db: Connection) -> list[str]:
        """Read the ids of the pending files that have no undelivered entry in the ledger."""
        ids = self.pending.ids()
        return list(ids - {entry.delivery_id for entry in ledger.undelivered(db)}) if ids else []

    def recover(self, db: Connection) -> None:
        """Queue the files of crashed writes, and remove those that were delivered or forgotten."""
        self.discard(db, ledger.take_withdrawn(db))
        self._adopt(db, self.unrecorded(db))
        filed = self.pending.ids() | self.dead.ids()
        ledger.drop(db, {entry.delivery_id for entry in ledger.undelivered(db)} - filed)
        for draft in self.pending.path.glob(".*.tmp"):  # The write lock excludes other writers.
            draft.unlink(missing_ok=True)

    def waiting(self, db: Connection, destination: str) -> list[Entry]:
        """Read what is pending for `destination`, in order."""
        ids = self.pending.ids()
        entries = ledger.undelivered(db) if ids else []
        filed = (e for e in entries if e.delivery_id in ids and e.code != ledger.WITHDRAWN)
        return [entry for entry in filed if entry.destination == destination]

    def records(self, scope: Scope, ids: Iterable[str]) -> list[Record]:
        """Read the records of `scope` from the pending or dead-letter files with these `ids`."""
        records: list[Record] = []
        for id_ in ids:
            with suppress(BadDelivery):  # The sender will set the damaged file aside.
                if delivery := self.pending.read(id_) or self.dead.read(id_):
                    records += [record for record in delivery.records if record.scope == scope]
        return records

    def relink(self, db: Connection, scope: Scope) -> None:
        """Repoint unsent corrections of forgotten corrections at what those superseded.

        Other machines may never see the forgotten ones.
        """
        for entry in ledger.undelivered(db):
            if entry.scope == scope and entry.in_doubt_until is None and not entry.code:
                records = self.records(scope, [entry.delivery_id])
                if (relinked := [tombstones.relinked(db, r) for r in records]) != records:
                    self.pending.put(entry.destination, tuple(relinked))

    def load(self, db: Connection, entry: Entry) -> Delivery | None:
        """Return the delivery of `entry`. A damaged file is set aside, and rebuilt if possible."""
        if not ledger.is_queued(db, entry.delivery_id):
            return None
        try:
            delivery = self.pending.read(entry.delivery_id)
            first = delivery and delivery.records[0]
            if first and (first.scope, first.session) != (entry.scope, entry.session):
                raise BadDelivery("inconsistent_delivery")
        except BadDelivery as damage:
            records = memories.of_delivery(db, entry.scope, entry.delivery_id)
            if not records or damage.code == "unknown_format":
                self.set_aside(db, entry.delivery_id, damage.code)
                return None
            # Copy rather than move, so that the delivery stays queued if the rewrite fails.
            self.pending.copy(entry.delivery_id, self.dead)
            self.pending.put(entry.destination, records)
            return self.pending.read(entry.delivery_id)
        if delivery and delivery.destination != entry.destination:
            self.set_aside(db, entry.delivery_id, "inconsistent_delivery")
            return None
        return delivery

    def remove(self, db: Connection, ids: Sequence[str]) -> None:
        for delivery_id in ids:
            self.pending.remove(delivery_id)

    def discard(self, db: Connection, ids: Sequence[str]) -> None:
        """Remove files, pending or dead, so that not even a power cut brings them back."""
        for folder in (self.pending, self.dead):
            if filed := [id_ for id_ in ids if folder.file(id_).exists()]:
                for delivery_id in filed:
                    folder.remove(delivery_id)
                sync_folder(folder.path)

    def set_aside(self, db: Connection, delivery_id: str, code: str) -> None:
        ledger.set_code(db, delivery_id, code)
        self.pending.move(delivery_id, self.dead)

    def _adopt(self, db: Connection, ids: Sequence[str]) -> None:
        for delivery_id in sorted(ids, key=self._written_at):
            try:
                delivery = self.pending.read(delivery_id)
            except BadDelivery:
                self.pending.move(delivery_id, self.dead)
                continue
            if delivery is None:
                continue
            forgotten = not tombstones.without_forgotten(db, delivery.records)
            if forgotten or ledger.is_delivered(db, delivery.destination, delivery_id):
                self.pending.remove(delivery_id)
                continue
            self._keep(db, delivery.records)
            ledger.enqueue(db, delivery.destination, delivery.records[0], in_doubt=True)

    def _written_at(self, delivery_id: str) -> int:
        with suppress(FileNotFoundError):
            return self.pending.file(delivery_id).lstat().st_mtime_ns
        return 0
