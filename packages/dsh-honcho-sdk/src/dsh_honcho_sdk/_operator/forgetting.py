"""Removing memories for good, at an operator's word. Nothing here deletes from Honcho."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from dsh_honcho import Admission, InputError, Record, Scope, StorageError, delivery_id
from dsh_honcho_sdk._delivery.outbox import Outbox
from dsh_honcho_sdk._delivery.sessions import honcho_ids
from dsh_honcho_sdk._local import LocalStore
from dsh_honcho_sdk._operator.repeats import Phrases
from dsh_honcho_sdk._remote import Remote
from dsh_honcho_sdk._store import ledger, memories, remotes, tombstones

Exchange = tuple[Record, ...]
"""What was written together: a prompt and its reply, or one note."""


@dataclass(frozen=True, slots=True)
class ForgetPlan:
    """What forgetting some ids would do."""

    scope: Scope
    exchanges: tuple[Exchange, ...]
    repeats: tuple[Record, ...]
    """Other memories of the project that repeat the text, closest first. They stay."""
    restored: tuple[Record, ...]
    """What is in force again once its corrections have gone."""
    already_forgotten: tuple[str, ...]
    fetched: frozenset[str]
    """The deliveries that were read from Honcho, for lack of a local copy."""

    @property
    def records(self) -> list[Record]:
        return [record for exchange in self.exchanges for record in exchange]


@dataclass(frozen=True, slots=True)
class HonchoCopy:
    """What has become of a forgotten exchange that was meant for Honcho."""

    state: Literal["withdrawn", "possibly_held", "held"]
    destination: str
    """The workspace's URL."""
    honcho_sessions: tuple[str, str]
    """The session's id, and the one it has instead if another project or human had the first."""
    source_ids: tuple[str, ...]


class Forgetting:
    def __init__(
        self, admission: Admission, local: LocalStore, outbox: Outbox, remote: Remote | None
    ) -> None:
        self._identity, self._database = admission.identity, local.database
        self._outbox, self._remote = outbox, remote

    async def plan(self, scope: Scope, ids: Iterable[str]) -> ForgetPlan:
        """Find what `ids`, whole or their starts, stand for. Nothing is changed."""
        scope, read = self._identity.scope(scope), self._database.read
        unstored = await read(_only_in_outbox, self._outbox, scope)
        exchanges: dict[str, Exchange] = {}
        gone, fetched = [], set()
        for prefix in ids:
            source_id, exchange = await read(_resolve, scope, prefix, unstored)
            if source_id and not exchange:
                gone.append(source_id)
                continue
            if not exchange:
                exchange, nearby = await self._fetch(scope, prefix)
                fetched.add(exchange[0].delivery_id)
                unstored += nearby
            if exchange[0].role == "card":
                raise InputError(
                    "card_not_forgettable",
                    "That id is an experiment card's, and nothing deletes artifacts.",
                    "Leave it out. `dsh-honcho artifacts list` shows the cards.",
                )
            exchanges[exchange[0].delivery_id] = exchange
        records = [record for exchange in exchanges.values() for record in exchange]
        repeats = await read(_repeats, scope, records, unstored) if records else ()
        restored = await read(_restored, scope, records)
        return ForgetPlan(
            scope, tuple(exchanges.values()), repeats, restored, tuple(gone), frozenset(fetched)
        )

    async def forget(self, plan: ForgetPlan) -> list[HonchoCopy]:
        """Carry out `plan`, and tell what Honcho has. On return no file of ours holds the text."""
        # The first step decides. If the others are cut short, any later `forget` finishes them.
        copies = await self._database.write(self._bury, plan)
        try:
            await self._database.write(self._clear_outbox, plan)
            await self._database.scrub()
        except StorageError as error:
            sent = any(copy.state != "withdrawn" for copy in copies)
            places = "on disk and in Honcho" if sent else "on disk"
            raise StorageError(
                "not_erased",
                f"The memory is forgotten, but its text may still be {places}. {error.cause}",
                "Mend that, then run the same command again.",
            ) from error
        return copies

    async def _fetch(self, scope: Scope, source_id: str) -> tuple[Exchange, list[Record]]:
        """Read an exchange that only Honcho has, and the messages nearest to it."""
        remote = self._remote
        if remote is None or remote.link.settings.local_store:
            raise memories.unknown_source_id()
        exchange, nearby = await remote.fetch(scope, source_id)
        if not exchange:
            raise InputError(
                "unknown_source_id",
                "No memory of this project has that id.",
                "With localStore = false, give the whole source_id, as `search --json` shows it.",
            )
        return exchange, nearby

    def _bury(self, db: Connection, plan: ForgetPlan) -> list[HonchoCopy]:
        self._outbox.heal(db)
        copies = []
        for exchange in plan.exchanges:
            if self._remote and exchange[0].delivery_id in plan.fetched:
                ledger.note_received(db, self._remote.link.destination, exchange)
            for scope, id_ in self._deliveries(db, exchange).items():
                copies += _withdraw(db, scope, id_, exchange)
        memories.forget(db, plan.scope, plan.records)
        return copies

    def _clear_outbox(self, db: Connection, plan: ForgetPlan) -> None:
        self._outbox.heal(db)
        # A file that a crash left damaged is set aside without ever entering the ledger.
        self._outbox.discard(db, [exchange[0].delivery_id for exchange in plan.exchanges])
        self._outbox.relink(db, plan.scope)

    def _deliveries(self, db: Connection, exchange: Exchange) -> dict[Scope, str]:
        """Give its delivery ids. One that was adopted or redirected has one in another scope."""
        first, ids = exchange[0], [record.source_id for record in exchange]
        scopes = [Scope(*names) for _, *names in db.execute(memories.SCOPES)]
        return {
            scope: delivery_id(scope, ids)
            for scope in scopes
            if (self._outbox.keeps_text or scope.project == first.scope.project)
            and not memories.has(db, scope, first.source_id)
        } | {first.scope: first.delivery_id}


def _withdraw(db: Connection, scope: Scope, id_: str, exchange: Exchange) -> list[HonchoCopy]:
    session, ids = exchange[0].session, tuple(record.source_id for record in exchange)
    copies = []
    for destination, delivered, unsure_until in ledger.withdraw(db, id_, session):
        for record in exchange:
            tombstones.add(db, memories.scope_key(db, scope), record)
        sessions = honcho_ids(scope, session)
        if not delivered and unsure_until is None:
            copies.append(HonchoCopy("withdrawn", destination, sessions, ids))
            continue
        state: Literal["held", "possibly_held"] = "held" if delivered else "possibly_held"
        copies.append(HonchoCopy(state, destination, sessions, ids))
        remotes.add_remnant(db, destination, scope, session, id_)
    return copies


def _only_in_outbox(db: Connection, outbox: Outbox, scope: Scope) -> list[Record]:
    ids = [e.delivery_id for e in ledger.undelivered(db) if e.scope == scope]
    ids = [id_ for id_ in ids + outbox.unrecorded(db) if not memories.of_delivery(db, scope, id_)]
    return tombstones.sift(db, outbox.records(scope, ids))


def _resolve(
    db: Connection, scope: Scope, prefix: str, unstored: Sequence[Record]
) -> tuple[str | None, Exchange]:
    """Give the id that `prefix` stands for, if any, and its exchange, unless that is forgotten."""
    if not (prefix and prefix.isprintable()):
        raise memories.unknown_source_id()
    found = {r.source_id: r for r in unstored if r.source_id.startswith(prefix)}
    found |= {record.source_id: record for record in memories.starting(db, scope, prefix)}
    # Forgotten ids count, or the same command run twice could take another memory.
    ids = {*found, *tombstones.starting(db, scope, prefix)}
    if len(ids) > 1 and prefix not in ids:
        raise memories.ambiguous_id()
    source_id = min(ids, default=None)
    if (record := found.get(source_id or "")) is None:
        return source_id, ()
    together = {r.source_id: r for r in unstored if r.delivery_id == record.delivery_id}
    return source_id, memories.of_delivery(db, scope, record.delivery_id) or (*together.values(),)


def _repeats(
    db: Connection, scope: Scope, records: Sequence[Record], unstored: Sequence[Record]
) -> tuple[Record, ...]:
    phrases, going = Phrases(records), {record.source_id for record in records}
    db.create_function("repeats", 1, phrases.count_in)
    found = memories.select(db, scope, "repeats(text)") + tombstones.sift(db, unstored)
    others = {r.source_id: r for r in found if r.source_id not in going}
    counts = {id_: count for id_, r in others.items() if (count := phrases.count_in(r.text))}
    return tuple(others[id_] for id_ in sorted(counts, key=lambda id_: -counts[id_]))


def _restored(db: Connection, scope: Scope, records: Sequence[Record]) -> tuple[Record, ...]:
    going = {record.source_id: record.supersedes for record in records}

    def past_gaps(target: str | None) -> str | None:
        for _ in going:  # Bounded, because imported corrections can form a ring.
            target = going.get(target or "", target)
        return target

    if not (freed := set(map(past_gaps, going.values())) - {None, *going}):
        return ()
    history = {r.source_id: r for r in memories.corrections(db, scope) if r.source_id not in going}
    freed -= {past_gaps(record.supersedes) for record in history.values()}
    return tuple(record for id_, record in history.items() if id_ in freed)
