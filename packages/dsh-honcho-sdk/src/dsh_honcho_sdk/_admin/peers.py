"""Counts memories by peer, and moves them between peers. Nothing in Honcho is deleted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from sqlite3 import Connection

from dsh_honcho import DshHonchoError, PeerClass, Progress, Record, Scope
from dsh_honcho_sdk._admin.census import Census, take_census
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._honcho.delivery.files import BadDelivery
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._store import ledger, memories, scopes, tombstones
from dsh_honcho_sdk._store.ledger import Entry

_COPIES_AT_ONCE = 200

Records = tuple[Record, ...]
"""The records of one delivery."""


@dataclass(frozen=True, slots=True)
class Peer:
    """A peer id, with counts of the memories that name it as author, observer or observed."""

    id: str
    peer_class: PeerClass
    alias_of: str | None
    memories: int
    """How many are in the local store."""
    honcho_messages: int | None
    """None if Honcho does not know the peer, or did not answer."""
    foreign_messages: int
    """How many messages another tool wrote to Honcho.

    They have no project, so `fold` skips them.
    """
    foldable: int


@dataclass(frozen=True, slots=True)
class Survey:
    """The peers that have memories or messages, and how much merging them would move."""

    peers: tuple[Peer, ...]
    foldable: int
    """How many memories name an alias, in the store, the outbox or Honcho."""
    honcho_error: DshHonchoError | None
    """The error that kept Honcho's peers out of the survey, if there was one."""
    _in_honcho: Sequence[Records] = field(repr=False)


class Peers:
    """Finds memories under other peer ids, and moves them to the user or a canonical peer."""

    def __init__(self, parts: Parts) -> None:
        self._workspace, self._retention = parts.settings.workspace_id, parts.retention
        self._identity, remote = parts.admission.identity, parts.remote
        self._folds = self._identity.folds()
        self._database, self._outbox = parts.local.database, parts.outbox
        self._endpoint = remote.endpoint if remote else None
        self._destination = remote.endpoint.destination if remote else ""

    async def holdings(self) -> dict[Scope, int]:
        """Count the memories of every scope in the store."""
        return await self._database.read(scopes.count_by_scope)

    async def adopt(self, source: Scope) -> int:
        """Move a stored scope's memories to the user, and return how many. Nothing is sent."""
        target = Scope(self._workspace, self._identity.user, source.project)
        return await self._database.write(scopes.move, source, target)

    async def survey(self, progress: Progress | None = None) -> Survey:
        """Count by peer in the store, the outbox and Honcho. Nothing is changed."""
        census = Census()
        error: DshHonchoError | None = self._endpoint.missing_key if self._endpoint else None
        if self._endpoint and not error:
            try:
                census = await take_census(self._endpoint, self._folds, progress)
            except HonchoError as failure:
                error = failure
        return await self._database.read(self._survey, census, error)

    async def fold(self, survey: Survey) -> None:
        """Move the memories that name an alias to its canonical peer. This is idempotent.

        What Honcho holds under an aliased human stays there, and a copy is queued for the
        canonical one. Memories that were never sent to Honcho are not queued.
        """
        if survey.foldable:
            await self._database.write(self._fold_here)
        for start in range(0, len(survey._in_honcho), _COPIES_AT_ONCE):
            batch = survey._in_honcho[start : start + _COPIES_AT_ONCE]
            await self._database.write(self._copy, batch)

    def _survey(self, db: Connection, census: Census, error: DshHonchoError | None) -> Survey:
        in_honcho = self._uncopied(db, census.stranded)
        stranded = {
            (record.scope, record.source_id): scopes.peers_of(record) & self._folds.keys()
            for records in (
                scopes.records_of_peers(db, self._workspace, self._folds),
                *(records for _, records in self._misfiled(db)),
                *in_honcho,
            )
            for record in records
        }
        foldable = Counter(alias for aliases in stranded.values() for alias in aliases)
        here = scopes.count_by_peer(db)
        peers = tuple(
            Peer(
                peer,
                self._identity.classify(self._alias_of(peer) or peer),
                self._alias_of(peer),
                here[peer],
                census.messages.get(peer),
                census.foreign[peer],
                foldable[peer],
            )
            for peer in sorted({*here, *census.messages, *foldable})
        )
        return Survey(peers, sum(map(bool, stranded.values())), error, in_honcho)

    def _alias_of(self, peer: str) -> str | None:
        identity = self._identity
        canonical = identity.resolve(peer)
        return None if peer in (canonical, identity.user, identity.assistant) else canonical

    def _folded(self, db: Connection, records: Records) -> Records:
        target = scopes.without_aliases(records, self._folds)[0].scope
        return scopes.without_aliases(scopes.with_unique_ids(db, records, target), self._folds)

    def _misfiled(self, db: Connection) -> Iterator[tuple[Entry, Records]]:
        """Find the pending deliveries that name an alias and can still be changed."""
        for entry in self._outbox.waiting(db, self._destination) if self._folds else ():
            # If Honcho may already have it, a copy with another author would look corrupt.
            if entry.in_doubt_until is None or entry.scope.human in self._folds:
                with suppress(BadDelivery):  # The sender will set the damaged file aside.
                    delivery = self._outbox.pending.read(entry.delivery_id)
                    records = delivery.records if delivery else ()
                    if any(scopes.peers_of(record) & self._folds.keys() for record in records):
                        yield entry, records

    def _uncopied(self, db: Connection, deliveries: Sequence[Records]) -> list[Records]:
        """Leave out what has been forgotten, and what an earlier sweep has copied or queued."""

        def is_settled(records: Records) -> bool:
            copy = self._folded(db, records)
            return (
                ledger.is_queued(db, copy[0].delivery_id)
                or ledger.is_delivered(db, self._destination, copy[0].delivery_id)
                or any(tombstones.blocks(db, record) for record in (*records, *copy))
            )

        return [records for records in deliveries if not is_settled(records)]

    def _fold_here(self, db: Connection) -> None:
        self._outbox.recover(db)
        for entry, records in list(self._misfiled(db)):
            copy = self._folded(db, records)
            moves = copy[0].delivery_id != entry.delivery_id
            self._outbox.queue(db, self._destination, copy, in_doubt=moves)
            if moves:
                ledger.drop(db, [entry.delivery_id])
                self._outbox.pending.remove(entry.delivery_id)
        scopes.merge_aliases(db, self._workspace, self._folds)

    def _copy(self, db: Connection, deliveries: Sequence[Records]) -> None:
        for records in self._uncopied(db, deliveries):
            copy = self._folded(db, records)
            # The original stays in Honcho, and `forget` must be able to say so.
            ledger.note_received(db, self._destination, dict.fromkeys(records))
            if self._retention.has_local_copy:
                memories.add(db, copy)
            # Another machine may be sweeping too, so Honcho is asked first.
            self._outbox.queue(db, self._destination, copy, in_doubt=True)
