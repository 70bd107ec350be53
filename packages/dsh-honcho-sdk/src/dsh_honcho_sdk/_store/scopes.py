"""Operations on whole scopes: counting their memories, and moving them to another scope."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Record, Scope, delivery_id, source_id
from dsh_honcho_sdk._store import memories, tombstones
from dsh_honcho_sdk._store.keys import all_scopes, ensure_scope, is_derived, scope_key
from dsh_honcho_sdk._store.schema import REPACK_MEMORIES


def count_by_scope(db: Connection) -> dict[Scope, int]:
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


def of_project(db: Connection, project: str) -> list[Scope]:
    """List the project's scopes, of any workspace and human."""
    return [scope for scope in all_scopes(db).values() if scope.project == project]


def peers_of(record: Record) -> set[str]:
    return {record.scope.human, record.observer, record.created_by_peer}


def count_by_peer(db: Connection) -> Counter[str]:
    """Count the memories that name each peer, as author, observer or observed."""
    counts: Counter[str] = Counter()
    for *peers, count in db.execute(
        "SELECT human, observer, created_by_peer, count(*) FROM scopes s"
        " JOIN memories m ON m.scope = s.id GROUP BY 1, 2, 3"
    ):
        counts.update(dict.fromkeys(peers, count))
    return counts


def records_of_peers(db: Connection, workspace: str, peers: Iterable[str]) -> list[Record]:
    """Read the memories of `workspace` that name any of `peers`."""
    return [
        record
        for peer in peers
        for scope in all_scopes(db).values()
        if scope.workspace == workspace
        for record in memories.of_peer(db, scope, peer)
    ]


def without_aliases(records: Sequence[Record], aliases: Mapping[str, str]) -> tuple[Record, ...]:
    """Return one delivery's records with each alias in `aliases` replaced by its canonical peer."""
    scope = records[0].scope
    if scope.human in aliases:
        records = rescoped(records, replace(scope, human=aliases[scope.human]))
    return tuple(
        replace(
            record,
            observer=aliases.get(record.observer, record.observer),
            created_by_peer=aliases.get(record.created_by_peer, record.created_by_peer),
        )
        for record in records
    )


def merge_aliases(db: Connection, workspace: str, aliases: Mapping[str, str]) -> None:
    """Replace each alias in `aliases` by its canonical peer, in all memories of `workspace`."""
    for scope in all_scopes(db).values():
        if scope.workspace == workspace and scope.human in aliases:
            move(db, scope, replace(scope, human=aliases[scope.human]))
    for column in ("observer", "created_by_peer"):
        db.executemany(
            f"UPDATE memories SET {column} = ? WHERE {column} = ?"
            " AND scope IN (SELECT id FROM scopes WHERE workspace = ?)",
            [(canonical, alias, workspace) for alias, canonical in aliases.items()],
        )
    for statement in REPACK_MEMORIES:  # The rows have changed size.
        db.execute(statement)
    # Running processes cache corrections with their authors. This makes them reload.
    db.execute("UPDATE scopes SET removals = removals + 1 WHERE workspace = ?", (workspace,))


def rescoped(records: Sequence[Record], scope: Scope) -> tuple[Record, ...]:
    """Return one delivery's records as `scope` would hold them, with the same source ids."""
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


def with_unique_ids(db: Connection, records: Sequence[Record], target: Scope) -> tuple[Record, ...]:
    """Return `records` with a new id for each whose imported id is taken in `target`."""
    source = records[0].scope

    def id_in_target(id_: str, original: Record | None) -> str:
        if source == target or is_derived(id_):
            return id_
        spare = source_id(source, "", id_, "moved")
        if held := memories.get(db, target, id_):
            clashes = original is not None and original.text != held.text
        else:
            # If the original is the forgotten memory, its trace blocks the spare id too.
            clashes = original is not None and tombstones.has(db, target, id_)
        return spare if clashes or memories.has(db, target, spare) else id_

    def referred_to(id_: str) -> str:
        return id_in_target(id_, memories.get(db, source, id_))

    return tuple(
        replace(r.renaming(referred_to), source_id=id_in_target(r.source_id, r)) for r in records
    )


def move(db: Connection, source: Scope, target: Scope) -> int:
    """Move every memory of `source` to `target`, and count them."""
    if source == target:
        return 0
    tombstones.copy(db, source, target)
    records = memories.of_scope(db, source)
    for old_id in dict.fromkeys(record.delivery_id for record in records):
        delivery = with_unique_ids(db, memories.of_delivery(db, source, old_id), target)
        memories.insert(db, tombstones.without_forgotten(db, rescoped(delivery, target)))
    for table in ("digest_parts", "project_names"):
        keys = ensure_scope(db, target), scope_key(db, source)
        db.execute(f"UPDATE OR IGNORE {table} SET scope = ? WHERE scope = ?", keys)
    # If the earlier ids are ever used again, the mirror must start over.
    db.execute("DELETE FROM cursors WHERE scope = ?", (scope_key(db, source),))
    memories.remove(db, source, [record.source_id for record in records])
    return len(records)
