"""Erases memories permanently, at the user's command."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Connection

from dsh_honcho import Filter, InputError, Progress, Record, Rule, Scope
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._admin.purging import Purger, SessionPurge
from dsh_honcho_sdk._honcho.delivery.erasure import (
    Eraser,
    Exchange,
    HonchoCopy,
    covered_by,
    matching,
)
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._search.rules import standing, to_rule
from dsh_honcho_sdk._store import (
    derived,
    destinations,
    ledger,
    memories,
    rules,
    scopes,
    tombstones,
)
from dsh_honcho_sdk._store.tombstones import Tombstone
from dsh_honcho_sdk._store.twins import content_of

_MAX_COMPARED_CHARS = 5_000_000
"""Repeats are not looked for if more text than this is forgotten, since that takes seconds."""


@dataclass(frozen=True, slots=True)
class ForgetPlan:
    """What forgetting some ids would do."""

    scope: Scope
    exchanges: tuple[Exchange, ...]
    repeats: tuple[Record, ...]
    """Other memories of the project that repeat the text, closest first. They stay."""
    restored: tuple[Record, ...]
    """The memories that become current again once what replaced them is erased."""
    already_forgotten: tuple[str, ...]
    fetched: Mapping[Record, str]
    """Records read from Honcho because there is no local copy, each with its Honcho session."""
    purges: tuple[SessionPurge, ...] = ()
    """The Honcho sessions to delete, if the plan reaches Honcho."""
    repeats_checked: bool = True
    """False if `repeats` were not asked for, or the plan is too large to look for them."""
    ended_rules: tuple[Rule, ...] = ()
    """The rules that are stated only in these memories."""
    cards: int = 0
    """How many artifact cards match the filter. They are not erased."""
    of_other_peers: int = 0
    """How many of the project's memories match the filter but belong to another human.

    They are not erased.
    """

    @property
    def records(self) -> list[Record]:
        return [record for exchange in self.exchanges for record in exchange]


class Forgetting:
    """Plans what to forget, and carries the plan out. No model tool reaches it."""

    def __init__(self, parts: Parts) -> None:
        self._identity, self._database = parts.admission.identity, parts.local.database
        self._parts, self._outbox, self._remote = parts, parts.outbox, parts.remote
        self._eraser = Eraser(self._database, parts.outbox)

    async def plan(
        self,
        scope: Scope,
        ids: Iterable[str],
        *,
        where: Filter | None = None,
        remote: bool = False,
        with_repeats: bool = True,
    ) -> ForgetPlan:
        """Find the memories with these `ids` or id prefixes, and those that match `where`.

        Nothing is forgotten yet. In a large project, most of the time goes on `with_repeats`.
        With `remote`, it first syncs the project, and also finds the Honcho sessions that hold
        these memories or any that were forgotten earlier.
        """
        from dsh_honcho_sdk._admin.repeats import find_repeats  # numpy would slow every start.

        scope = self._identity.scope(scope)
        if where and not self._parts.retention.has_local_copy:
            raise InputError(
                "filter_needs_local_store",
                "With localStore = false, memories can be forgotten only by their ids.",
                "Give the ids, or set localStore = true and run `dsh-honcho sync` first.",
            )
        if remote:
            await self._parts.online().refresher.refresh(scope)
        unstored = await self._database.read(_only_in_outbox, self._outbox, scope)
        exchanges, gone, unknown = await self._database.read(_resolve_all, scope, ids, unstored)
        fetched, nearby = await self._fetch(scope, unknown) if unknown else ({}, [])
        exchanges += memories.by_delivery(fetched).values()
        if where:
            exchanges += await self._database.read(_admitted, scope, where, unstored)
        records = [record for exchange in exchanges for record in exchange]
        if any(record.role == "card" for record in records):
            raise InputError(
                "card_not_forgettable",
                "That id belongs to an artifact card, and cards cannot be forgotten.",
                "Leave it out. `dsh-honcho artifacts list` shows the cards.",
            )
        items = await self._database.read(derived.items, records)
        exchanges = list(dict.fromkeys([*exchanges, *((item,) for item in items)]))
        records = [record for exchange in exchanges for record in exchange]
        repeats: tuple[Record, ...] = ()
        is_small = not where or sum(len(r.text) for r in records) <= _MAX_COMPARED_CHARS
        if is_checked := with_repeats and is_small:
            repeats = await self._database.read(find_repeats, records, unstored + nearby)
        restored = await self._database.read(_restored, scope, records)
        plan = ForgetPlan(scope, tuple(exchanges), repeats, restored, tuple(gone), fetched)
        ended = await self._database.read(_ended_rules, scope, records)
        plan = replace(plan, repeats_checked=is_checked, ended_rules=ended)
        if where:
            cards, others = await self._database.read(_count_kept, scope, where)
            plan = replace(plan, cards=cards, of_other_peers=others)
        if not remote:
            return plan
        purger = Purger(self._parts.online())
        copies = [copy for (copy,) in await self._database.read(derived.personal_copies, records)]
        purges = await purger.plan(scope.project, records)
        purges += await purger.plan(rules.PERSONAL_PROJECT, [*records, *copies])
        return replace(plan, purges=tuple(dict.fromkeys(purges)))

    async def forget(self, plan: ForgetPlan, progress: Progress | None = None) -> list[HonchoCopy]:
        """Erase the plan's memories here, queue their tombstones, and return Honcho's copies."""
        if self._remote and plan.fetched:
            destination = self._remote.endpoint.destination
            await self._database.write(ledger.note_received, destination, plan.fetched)
        copies = await self._eraser.erase(plan.exchanges, progress)
        if self._remote:
            self._remote.worker.wake()
        return copies

    async def purge(self, plan: ForgetPlan) -> None:
        """After `forget`, delete the plan's Honcho sessions and resend their other messages."""
        remote = self._parts.online()
        # The tombstones go first, or other machines could upload their copies again.
        await remote.worker.send_tombstones()
        await Purger(remote).purge(plan.purges)
        await remote.refresher.refresh(plan.scope)

    async def other_destinations(self, project: str) -> list[str]:
        """List the earlier servers and workspaces that may hold text forgotten in `project`."""
        current = self._remote.endpoint.destination if self._remote else None
        found = await self._database.read(destinations.with_unfinished_forgetting, project)
        return [destination for destination in found if destination != current]

    async def import_tombstones(
        self, imported: Sequence[Tombstone], *, dry_run: bool = False
    ) -> int:
        """Keep the tombstones of an import, and count the memories that they erase."""
        imported = self._resolved(imported)
        if dry_run or not imported:
            return sum(map(len, await self._database.read(covered_by, imported)))
        return await self._eraser.apply(imported)

    async def import_moved_tombstones(
        self, imported: Sequence[Tombstone], *, dry_run: bool = False
    ) -> list[Record]:
        """Store the tombstones that match no stored memory.

        Return the memories that the others match, and do not erase them.
        """
        imported = self._resolved(imported)
        remaining = [r for each in await self._database.read(covered_by, imported) for r in each]
        ids, traces = {r.source_id for r in remaining}, set(map(tombstones.trace_of, remaining))
        harmless = [t for t in imported if t.source_id not in ids and t.trace not in traces]
        await self.import_tombstones(harmless, dry_run=dry_run)
        return remaining

    def _resolved(self, imported: Sequence[Tombstone]) -> list[Tombstone]:
        return [replace(each, scope=self._identity.scope(each.scope)) for each in imported]

    async def _fetch(
        self, scope: Scope, source_ids: Sequence[str]
    ) -> tuple[dict[Record, str], list[Record]]:
        """Read exchanges that only Honcho has, and the messages nearest to them."""
        if self._parts.retention.has_local_copy:
            raise memories.unknown_source_id()
        fetched, nearby = await self._parts.online().fetch(scope, source_ids)
        if not {record.source_id for record in fetched}.issuperset(source_ids):
            raise InputError(
                "unknown_source_id",
                "No memory of this project has that id.",
                "With localStore = false, give the whole source_id, as `search --json` shows it.",
            )
        return fetched, nearby


def _only_in_outbox(db: Connection, outbox: Outbox, scope: Scope) -> list[Record]:
    ids = [e.delivery_id for e in ledger.undelivered(db) if e.scope == scope]
    ids = [id_ for id_ in ids + outbox.unrecorded(db) if not memories.of_delivery(db, scope, id_)]
    return tombstones.without_forgotten(db, outbox.records(scope, ids))


def _admitted(
    db: Connection, scope: Scope, where: Filter, unstored: Sequence[Record]
) -> list[Exchange]:
    """Find the exchanges in which any record matches `where`, oldest first, without the cards."""
    parts = memories.by_delivery(reversed(memories.newest(db, scope, where, sys.maxsize)))
    stored = [
        memories.of_delivery(db, scope, id_) if len(found) == 1 else found
        for id_, found in parts.items()
    ]
    queued = memories.by_delivery(each for each in unstored if each.role != "card").values()
    return [exchange for exchange in (*stored, *queued) if any(map(where.admits, exchange))]


def _ended_rules(db: Connection, scope: Scope, records: Sequence[Record]) -> tuple[Rule, ...]:
    going = {record.source_id for record in records}
    found = (each for each in standing(db, scope) if all(s.source_id in going for s in each.said))
    return tuple(to_rule(db, each) for each in found)


def _count_kept(db: Connection, scope: Scope, where: Filter) -> tuple[int, int]:
    """Count the matches of `where` that are not erased: cards, and other humans' memories."""
    others = [each for each in scopes.of_project(db, scope.project) if each != scope]
    cards = memories.count_cards(db, scope, where)
    return cards, sum(memories.count(db, each, where) for each in others)


def _resolve_all(
    db: Connection, scope: Scope, prefixes: Iterable[str], unstored: Sequence[Record]
) -> tuple[list[Exchange], list[str], list[str]]:
    """Return the exchanges that `prefixes` name, the forgotten ids, and the unknown prefixes."""
    # An import can bring rows about another human. They are searched last.
    others = [each for each in scopes.of_project(db, scope.project) if each != scope]
    named, gone, unknown = [], [], []
    for prefix in prefixes:
        matches = (
            _resolve(db, each, prefix, unstored) for each in (scope, *others, rules.personal(scope))
        )
        match next(filter(None, matches), None):
            case Record() as record:
                named.append(record)
            case str(source_id):
                gone.append(source_id)
            case None:
                unknown.append(prefix)
    in_outbox = memories.by_delivery(unstored)
    deliveries = dict.fromkeys((record.scope, record.delivery_id) for record in named)
    exchanges = [memories.of_delivery(db, *key) or in_outbox[key[1]] for key in deliveries]
    twins = _twins(db, exchanges, in_outbox.values())
    return list(dict.fromkeys([*exchanges, *twins])), gone, unknown


def _twins(
    db: Connection, exchanges: Sequence[Exchange], in_outbox: Iterable[Exchange]
) -> list[Exchange]:
    """Find copies of `exchanges` under other ids.

    An exchange that was sent to Honcho may be stored twice, under the ids that two machines gave
    it.
    """
    records = [record for exchange in exchanges for record in exchange]
    contents = set(map(content_of, records))
    found = matching(db, [(r.scope, r.created_at) for r in records], content_of, contents)
    found += [each for each in in_outbox if contents.issuperset(map(content_of, each))]
    sent = {content_of(each[0]) for each in found if ledger.knows(db, each[0].delivery_id)}
    return [each for each in found if content_of(each[0]) in sent]


def _resolve(
    db: Connection, scope: Scope, prefix: str, unstored: Sequence[Record]
) -> Record | str | None:
    """Return the record that `prefix` names in `scope`, or its id if it is forgotten."""
    if not (prefix and prefix.isprintable()):
        raise memories.unknown_source_id()
    found = {
        r.source_id: r for r in unstored if r.scope == scope and r.source_id.startswith(prefix)
    }
    found |= {record.source_id: record for record in memories.first_with_prefix(db, scope, prefix)}
    # Forgotten ids are matched too, or running a command twice could erase a second memory.
    ids = {*found, *tombstones.first_with_prefix(db, scope, prefix)}
    if len(ids) > 1 and prefix not in ids:
        raise memories.ambiguous_id()
    source_id = min(ids, default=None)
    return found.get(source_id or "", source_id)


def _restored(db: Connection, scope: Scope, records: Sequence[Record]) -> tuple[Record, ...]:
    going = {record.source_id: record.supersedes for record in records}

    def surviving_target(target: str | None) -> str | None:
        for _ in going:  # Bounded, because imported corrections can form a ring.
            if target not in going:
                break
            target = going[target]
        return target

    if not (freed := set(map(surviving_target, going.values())) - {None, *going}):
        return ()
    history = {r.source_id: r for r in memories.corrections(db, scope) if r.source_id not in going}
    freed -= {surviving_target(record.supersedes) for record in history.values()}
    # An item stays replaced as long as any of its successors, direct or not, is kept.
    kept = (each for each in memories.replacing_items(db, scope) if each.source_id not in going)
    freed -= {surviving_target(item.supersedes) for item in kept}
    found = (
        history.get(id_) or memories.get(db, scope, id_) for id_ in sorted(filter(None, freed))
    )
    return tuple(record for record in found if record)
