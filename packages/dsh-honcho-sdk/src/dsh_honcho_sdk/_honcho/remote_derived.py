"""Finds the derived memories in Honcho that must be forgotten along with a memory.

This is for a machine that has no local copy.
"""

import asyncio
from collections.abc import Collection

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._honcho.reader import Reader
from dsh_honcho_sdk._store import derived, memories, rules, tombstones
from dsh_honcho_sdk._store.database import Database, scratch_store


async def fetch_derived(
    database: Database, reader: Reader, scope: Scope, records: Collection[Record]
) -> dict[Record, str]:
    """Read the digest items derived from `records`, and the copies of their personal rules."""
    found = await reader.exchanges(rules.personal(scope), derived.personal_copy_ids(records))
    turns = [record for record in records if record.is_turn]
    own_items = await reader.items(scope, {turn.session for turn in turns})
    cited = {source for each in own_items if each.item for source in each.item.sources}
    if any(turn.source_id in cited for turn in turns):
        # An item of any later session may have replaced these items and repeated their content.
        held = await reader.everything(scope)
        known = await database.read(tombstones.without_forgotten, held)
        ids = await asyncio.to_thread(_item_ids, known, turns)
        found |= {record: at for record, at in held.items() if record.source_id in ids}
    return found


def _item_ids(known: list[Record], turns: list[Record]) -> set[str]:
    successors = {each.session for each in known if each.item and each.supersedes}
    with scratch_store() as db:
        memories.insert(db, (each for each in known if each.item or each.session in successors))
        return {item.source_id for item in derived.items(db, turns)}
