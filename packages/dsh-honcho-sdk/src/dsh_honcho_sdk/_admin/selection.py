"""Selects part of a project for export, leaving out what would mislead without the rest."""

import re
from collections import defaultdict
from collections.abc import AsyncIterable, Collection, Iterator
from dataclasses import dataclass, replace
from sqlite3 import Connection
from typing import Literal

from dsh_honcho import Filter, Record, Role, Scope, delivery_id, source_id
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._search.rules import rule_id, standing
from dsh_honcho_sdk._store import memories, rules

ExportRole = Role | Literal["rule"]
"""A role, or `rule` for the rules that hold in the project, each as a note of its own."""

_REMOVED_ID = re.compile(r'"([^"]+)"')


@dataclass(frozen=True, slots=True)
class Selection:
    """The memories of a partial export. It has no tombstones, so importing it erases nothing."""

    records: tuple[Record, ...]
    outdated: int
    """How many memories were left out because what replaces them is not selected."""
    unsupported: int
    """How many digest items were left out because the turns that they cite are not selected."""


async def select(
    parts: Parts,
    scope: Scope,
    rows: AsyncIterable[Record],
    where: Filter,
    roles: Collection[ExportRole],
) -> Selection:
    """Choose among a project's `rows` by `where`, and by `roles` unless that is empty."""
    chosen: dict[tuple[Scope, str], Record] = {}
    newer: list[Record] = []
    async for row in rows:
        if row.supersedes or row.session == rules.REMOVED:
            newer.append(row)
        if where.admits(row) and (not roles or row.role in roles) and row.session != rules.REMOVED:
            chosen[row.scope, row.source_id] = row
    unsupported = [key for key, row in chosen.items() if not _is_supported(row, chosen)]
    for key in unsupported:
        del chosen[key]
    outdated = _drop_outdated(chosen, newer)
    records = [*chosen.values(), *_removals(chosen.values(), newer)]
    if "rule" in roles:
        found = await parts.local.database.read(_rules_as_notes, scope, where)
        records += [note for origin, note in found if (scope, origin) not in chosen]
    return Selection(tuple(records), outdated, len(unsupported))


def _is_supported(record: Record, chosen: dict[tuple[Scope, str], Record]) -> bool:
    """Tell whether `chosen` has the turns that an import needs to accept `record`.

    A digest item needs all the turns that it cites, and a rule item needs a prompt among them.
    """
    if record.item is None:
        return True
    cited = [chosen.get((record.scope, id_)) for id_ in record.item.sources]
    has_prompt = any(turn and turn.role == "user" for turn in cited)
    return all(cited) and (has_prompt or record.item.kind != "rule")


def _drop_outdated(chosen: dict[tuple[Scope, str], Record], newer: list[Record]) -> int:
    """Drop and count the superseded memories whose replacement is not in `chosen`.

    A corrected turn stays, as it does in search, since it may hold other facts.
    """
    before = len(chosen)
    missing = [each for each in newer if (each.scope, each.source_id) not in chosen]
    while missing:
        record = missing.pop()
        key = record.scope, record.supersedes or ""
        if key in chosen and not chosen[key].is_turn:
            missing.append(chosen.pop(key))
    return before - len(chosen)


def _removals(chosen: Collection[Record], newer: list[Record]) -> Iterator[Record]:
    """Yield the removals of the rules in `chosen`, so that an import does not revive them."""
    ids: defaultdict[Scope, set[str]] = defaultdict(set)
    for record in chosen:
        ids[record.scope].add(record.short_id)
    for removal in (each for each in newer if each.session == rules.REMOVED):
        named = _REMOVED_ID.findall(removal.text)
        if not ids[removal.scope].isdisjoint([*named, *(id_.rpartition(".")[0] for id_ in named)]):
            yield removal


def _rules_as_notes(db: Connection, scope: Scope, where: Filter) -> list[tuple[str, Record]]:
    """Make a note of each rule's own words, paired with the id of the memory that states it.

    Personal rules are the user's own preferences, and no part of the project.
    """
    notes = []
    for said in sorted(each.shown for each in standing(db, scope) if not each.shown.everywhere):
        is_added = said.session == rules.ADDED
        id_ = source_id(scope, rules.ADDED, rule_id(said), "note")
        origin = memories.get(db, scope, said.source_id)
        if origin is None or not where.admits(origin):
            continue
        text = rules.text_of(db, said)
        note = replace(
            origin,
            session=rules.ADDED,
            source_id=id_,
            delivery_id=delivery_id(scope, [id_]),
            role="note",
            text=text,
            supersedes=None,
        )
        notes.append((said.source_id, origin if is_added and text == origin.text else note))
    return notes
