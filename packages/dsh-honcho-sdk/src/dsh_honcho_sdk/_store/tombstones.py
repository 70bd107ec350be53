"""What is left of a forgotten memory: enough to know it again, and none of its text."""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Record, Scope

_ALL = "forgotten f CROSS JOIN scopes s ON s.id = f.scope"
_OF_SCOPE = "scope = (SELECT id FROM scopes WHERE (workspace, human, project) = (?, ?, ?))"


def add(db: Connection, scope: int, record: Record) -> None:
    # Corrections of a turn each stand alone. Those of a note are rivals, so they keep their link.
    heir = None if record.is_turn else record.supersedes or record.source_id
    row = (scope, record.source_id, _trace(record), heir)
    db.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?, ?, ?)", row)


def copy(db: Connection, source: int, target: int) -> None:
    """Have the scope `target` refuse what `source` has forgotten, but for ids that it uses."""
    db.execute(
        "INSERT OR IGNORE INTO forgotten"
        " SELECT ?, source_id, trace, heir FROM forgotten f WHERE scope = ? AND NOT EXISTS"
        " (SELECT 1 FROM memories WHERE scope = ? AND source_id = f.source_id)",
        (target, source, target),
    )


def has(db: Connection, scope: Scope, source_id: str) -> bool:
    select = f"SELECT 1 FROM forgotten WHERE {_OF_SCOPE} AND source_id = ?"
    return db.execute(select, (*_ids(scope), source_id)).fetchone() is not None


def starting(db: Connection, scope: Scope, prefix: str) -> list[str]:
    """List the forgotten ids that start with `prefix`."""
    select = f"SELECT source_id FROM forgotten WHERE {_OF_SCOPE} AND instr(source_id, ?) = 1"
    return [id_ for (id_,) in db.execute(select, (*_ids(scope), prefix))]


def sift(db: Connection, records: Iterable[Record]) -> list[Record]:
    """Leave out what is forgotten, and lead each correction past the gaps in its chain."""
    if not db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone():
        return list(records)
    return [relinked(db, record) for record in records if not covers(db, record)]


def covers(db: Connection, record: Record) -> bool:
    """Tell whether `record` is forgotten, even if it now comes with another id or peer."""
    found = db.execute(
        f"SELECT 1 FROM forgotten WHERE {_OF_SCOPE} AND source_id = ?"
        f" UNION ALL SELECT 1 FROM {_ALL} WHERE trace = ? AND project = ?",
        (*_ids(record.scope), record.source_id, _trace(record), record.scope.project),
    )
    return bool(found.fetchall())


def relinked(db: Connection, record: Record) -> Record:
    """Have a correction of a forgotten correction supersede what that one did."""
    select = f"SELECT heir FROM forgotten WHERE {_OF_SCOPE} AND source_id = ?"
    target, passed = record.supersedes, set()
    while target is not None and target not in passed:
        passed.add(target)
        (target,) = db.execute(select, (*_ids(record.scope), target)).fetchone() or (target,)
    return record if target == record.supersedes else replace(record, supersedes=target)


def _ids(scope: Scope) -> tuple[str, str, str]:
    return scope.workspace, scope.human, scope.project


def _trace(record: Record) -> bytes:
    """Name the occasion on which something was said. Saying it again is another.

    Imported rows can share a time, so 16 bits of the text tell them apart: too few to restore it.
    """
    check = zlib.crc32(record.text.encode()) & 0xFFFF
    occasion = f"{record.session}\n{record.role}\n{record.created_at.timestamp()}\n{check}"
    return hashlib.sha256(occasion.encode()).digest()[:16]
