"""Whole scopes: what each holds, and moving one's memories to another."""

from collections.abc import Sequence
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Record, Scope, delivery_id
from dsh_honcho_sdk._store import memories


def holdings(db: Connection) -> dict[Scope, int]:
    """Count the memories of each scope that has any."""
    rows = db.execute(
        "SELECT workspace, human, project, count(*) FROM scopes s"
        " JOIN memories m ON m.scope = s.id GROUP BY s.id"
    )
    return {Scope(*ids): count for *ids, count in rows}


def count_of_others(db: Connection, scope: Scope) -> int:
    """Count the memories, of any project, that another workspace or human holds."""
    select = (
        "SELECT count(*) FROM scopes s CROSS JOIN memories m ON m.scope = s.id"
        " WHERE (workspace, human) != (?, ?)"
    )
    return int(db.execute(select, (scope.workspace, scope.human)).fetchone()[0])


def rescoped(records: Sequence[Record], scope: Scope) -> tuple[Record, ...]:
    """Give one delivery's records as `scope` would hold them. Their source ids stay."""
    new_id = delivery_id(scope, [record.source_id for record in records])
    return tuple(
        replace(
            record,
            scope=scope,
            delivery_id=new_id,
            created_by_peer=scope.human if record.by_human else record.created_by_peer,
        )
        for record in records
    )


def move(db: Connection, source: Scope, target: Scope) -> int:
    """Move every memory of `source` to `target`, and count them."""
    if source == target:
        return 0
    records = memories.select(db, source, "true ORDER BY id")
    for old_id in dict.fromkeys(record.delivery_id for record in records):
        memories.add(db, rescoped(memories.of_delivery(db, source, old_id), target))
    # If the earlier ids are ever used again, the mirror must start over.
    db.execute("DELETE FROM cursors WHERE scope = ?", (memories.scope_key(db, source),))
    memories.remove(db, source, [record.source_id for record in records])
    return len(records)
