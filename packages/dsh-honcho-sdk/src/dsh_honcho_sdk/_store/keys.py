"""Converts scopes and times to and from the values that the tables hold."""

import re
from datetime import UTC, datetime, timedelta
from sqlite3 import Connection

from dsh_honcho import Scope

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DERIVED_ID = re.compile(r"[0-9a-f]{64}")


def is_derived(source_id: str) -> bool:
    """Return whether the id was derived by admission, and not supplied by an imported row."""
    return _DERIVED_ID.fullmatch(source_id) is not None


def to_micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def scope_key(db: Connection, scope: Scope) -> int:
    """Return the row id of `scope`, or 0, which matches nothing, if it has never been written."""
    row = db.execute(
        "SELECT id FROM scopes WHERE (workspace, human, project) = (?, ?, ?)",
        (scope.workspace, scope.human, scope.project),
    ).fetchone()
    return int(row[0]) if row else 0


def all_scopes(db: Connection) -> dict[int, Scope]:
    """Return every scope that has been written, by its row id."""
    rows = db.execute("SELECT id, workspace, human, project FROM scopes")
    return {key: Scope(*ids) for key, *ids in rows}


def ensure_scope(db: Connection, scope: Scope) -> int:
    """Return the row id of `scope`, adding the row if there is none."""
    return scope_key(db, scope) or int(
        db.execute(
            "INSERT INTO scopes (workspace, human, project) VALUES (?, ?, ?) RETURNING id",
            (scope.workspace, scope.human, scope.project),
        ).fetchone()[0]
    )
