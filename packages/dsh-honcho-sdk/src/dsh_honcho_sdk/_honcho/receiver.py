"""Stores the records that come from Honcho.

This machine may have imported the same memory under another id. Every machine knows Honcho's id,
so it replaces the local one. A correction that was sent to Honcho with the old id is then sent
again, as a copy that refers to the new id and replaces the original in the same way.
"""

from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Record, source_id
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._store import ledger, memories, origins, scopes
from dsh_honcho_sdk._store.twins import Twins


class Receiver:
    """Stores the records of one pull or one search."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox, self._twins = outbox, Twins()

    def store(self, db: Connection, destination: str, received: ledger.Received) -> int:
        """Store the records that are not known or forgotten, and count the new memories."""
        added = 0
        for record in ledger.note_received(db, destination, received):
            if memories.has(db, record.scope, record.source_id):
                continue
            if record.role == "user":
                origins.note_received(db, record)
            for twin in self._twins.take(db, record):
                if _is_relinked_copy(twin, of=record):
                    break
                if _is_relinked_copy(record, of=twin) or not ledger.knows(db, twin.delivery_id):
                    self._replace(db, destination, twin, record)
                    break
            else:
                added += len(memories.add(db, [record]))
        return added

    def _replace(self, db: Connection, destination: str, twin: Record, record: Record) -> None:
        """Store `record` in the place of its twin, whose corrections and items then refer to it."""
        memories.remove(db, twin.scope, [twin.source_id])
        memories.insert(db, [record])
        new_ids = {twin.source_id: record.source_id}
        for item in memories.items_citing(db, [twin]):
            memories.remove(db, item.scope, [item.source_id])
            memories.insert(db, [item.renaming(lambda id_: new_ids.get(id_, id_))])
        for correction in memories.relink_corrections(
            db, twin.scope, lambda each: new_ids.get(each.supersedes or "", each.supersedes)
        ):
            if ledger.knows(db, correction.delivery_id):
                renamed = replace(correction, source_id=_relinked_id(correction))
                (copy,) = scopes.rescoped([renamed], twin.scope)
                self._replace(db, destination, correction, copy)
                # Another machine may be sending the same copy, so Honcho is asked first.
                self._outbox.queue(db, destination, (copy,), in_doubt=True)


def _relinked_id(correction: Record) -> str:
    return source_id(correction.scope, correction.session, correction.source_id, "relinked")


def _is_relinked_copy(record: Record, *, of: Record) -> bool:
    return record.source_id == _relinked_id(of)
