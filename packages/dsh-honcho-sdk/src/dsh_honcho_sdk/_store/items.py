"""Queries about the links of digest items: the turns that they cite, and the items they replace."""

import json
from collections.abc import Sequence
from sqlite3 import Connection

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._store import memories
from dsh_honcho_sdk._store.keys import scope_key

_FIRST_PASSAGE = (
    "(SELECT min(number) FROM passages INDEXED BY passages_by_memory WHERE memory = {})"
)
_MEMORY_OF_PASSAGE = (
    "json_each(:numbers) wanted CROSS JOIN passages p ON p.scope = :scope"
    " AND p.number = wanted.value CROSS JOIN memories m ON m.id = p.memory"
)


def first_passages(db: Connection, scope: Scope, source_ids: Sequence[str]) -> list[int]:
    """List the number of the first passage of each memory that is stored."""
    rows = db.execute(
        f"SELECT {_FIRST_PASSAGE.format('m.id')} FROM json_each(?)"
        " CROSS JOIN memories m ON m.scope = ? AND m.source_id = value",
        (json.dumps(source_ids), scope_key(db, scope)),
    )
    return [number for (number,) in rows]


def citing(db: Connection, scope: Scope, numbers: Sequence[int]) -> list[int]:
    """List the first passage of each item that cites a memory with a passage in `numbers`."""
    rows = db.execute(
        f"SELECT DISTINCT {_FIRST_PASSAGE.format('i.id')} FROM {_MEMORY_OF_PASSAGE}"
        " CROSS JOIN memories i INDEXED BY digest_items"
        " ON i.scope = :scope AND i.session = m.session AND i.role = 'digest'"
        " WHERE EXISTS (SELECT 1 FROM json_each(i.item, '$.sources') WHERE value = m.source_id)",
        {"numbers": json.dumps(numbers), "scope": scope_key(db, scope)},
    )
    return [number for (number,) in rows]


def cited_exchanges(db: Connection, record: Record) -> list[tuple[Record, ...]]:
    """Read the exchanges that an item cites, the most important first."""
    sources = record.item.sources if record.item else ()
    turns = filter(None, (memories.get(db, record.scope, source) for source in sources))
    deliveries = dict.fromkeys(turn.delivery_id for turn in turns)
    return [memories.of_delivery(db, record.scope, delivery) for delivery in deliveries]


def linked(db: Connection, record: Record) -> list[Record]:
    """Read the item that an item supersedes, and the items that supersede it."""
    rows = db.execute(
        "SELECT source_id FROM memories WHERE scope = ? AND role = 'digest' AND supersedes = ?",
        (scope_key(db, record.scope), record.source_id),
    )
    ids = [record.supersedes, *(id_ for (id_,) in rows)]
    found = (memories.get(db, record.scope, id_) for id_ in ids if id_)
    return [each for each in found if each and each.item]


def correction_history(db: Connection, scope: Scope) -> list[Record]:
    """Read the corrections, the memories that they supersede, and the rest of those exchanges.

    Both sides of an exchange are needed, because a digest item may cite either.
    """
    history = memories.corrections(db, scope)
    deliveries = {record.delivery_id for record in history if record.is_turn}
    sides = (side for each in deliveries for side in memories.of_delivery(db, scope, each))
    return list({record.source_id: record for record in (*sides, *history)}.values())
