"""The queries behind the lists of projects and sessions. Most read only `memories_by_session`."""

from collections import Counter
from datetime import date, datetime
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Scope
from dsh_honcho_sdk._store.keys import ensure_scope, from_micros, scope_key, to_micros

RESERVED_PREFIX = "dsh-honcho:"
"""The id prefix of the internal sessions that hold the product's own records, such as rules."""

_BY_SESSION = "memories INDEXED BY memories_by_session WHERE scope = ? AND role != 'card'"
_IS_RESERVED = f"session GLOB '{RESERVED_PREFIX}*'"
_SAID_AT = "CASE WHEN role != 'digest' THEN created_at END"
"""A memory's time, or NULL for a digest item, which may be dated long after its session."""
_QUARTER_HOUR = 900 * 10**6


class SessionRow(NamedTuple):
    id: str
    first_at: datetime
    last_at: datetime
    turns: int
    memories: int


def totals(db: Connection, scope: Scope) -> tuple[int, int, datetime | None]:
    """Return the numbers of memories and of sessions, and the time of the newest memory."""
    count, sessions, micros = db.execute(
        f"SELECT total(size), total(NOT {_IS_RESERVED}), max(last) FROM (SELECT session,"
        f" count(*) size, max(created_at) last FROM {_BY_SESSION} GROUP BY session)",
        (scope_key(db, scope),),
    ).fetchone()
    return int(count), int(sessions), from_micros(micros) if count else None


def count_undelivered(db: Connection, scope: Scope) -> tuple[int, int]:
    """Count the deliveries that are pending, and those that are dead letters."""
    pending, dead = db.execute(
        "SELECT total(code IS NULL), total(code != 'forgotten')"
        " FROM deliveries INDEXED BY undelivered WHERE NOT delivered AND scope = ?",
        (scope_key(db, scope),),
    ).fetchone()
    return int(pending), int(dead)


def newest_sessions(db: Connection, scope: Scope, limit: int, offset: int) -> list[SessionRow]:
    """List a page of the sessions that are not reserved, the last active first."""
    rest = f"GROUP BY session HAVING NOT {_IS_RESERVED} ORDER BY 3 DESC, 1 LIMIT ? OFFSET ?"
    return _sessions(db, scope, rest, limit, offset)


def session(db: Connection, scope: Scope, id_: str) -> SessionRow | None:
    return next(iter(_sessions(db, scope, "AND session = ? GROUP BY session", id_)), None)


def _sessions(db: Connection, scope: Scope, rest: str, *values: object) -> list[SessionRow]:
    rows = db.execute(
        f"SELECT session, coalesce(min({_SAID_AT}), min(created_at)),"
        f" coalesce(max({_SAID_AT}), max(created_at)), sum(role = 'user'), count(*)"
        f" FROM {_BY_SESSION} {rest}",
        (scope_key(db, scope), *values),
    )
    return [
        SessionRow(id_, from_micros(first), from_micros(last), *counts)
        for id_, first, last, *counts in rows
    ]


def session_ids(db: Connection, scope: Scope) -> list[str]:
    rows = db.execute(f"SELECT DISTINCT session FROM {_BY_SESSION}", (scope_key(db, scope),))
    return [id_ for (id_,) in rows]


def forgotten_session_ids(db: Connection, scope: Scope) -> list[str]:
    """List the sessions of which anything has been forgotten."""
    select = "SELECT DISTINCT session FROM forgotten WHERE scope = ? AND session IS NOT NULL"
    return [id_ for (id_,) in db.execute(select, (scope_key(db, scope),))]


def opening_id(db: Connection, scope: Scope, session: str) -> str:
    """Return the id of a session's first prompt or, if it has none, of its first memory."""
    (id_,) = db.execute(
        f"SELECT source_id FROM memories WHERE id = (SELECT id FROM {_BY_SESSION} AND session = ?"
        " ORDER BY role != 'user', created_at, id LIMIT 1)",
        (scope_key(db, scope), session),
    ).fetchone()
    return str(id_)


def delivery_ids(db: Connection, scope: Scope, session: str) -> list[str]:
    """List the ids of a session's exchanges, oldest first."""
    rows = db.execute(
        f"SELECT delivery_id FROM {_BY_SESSION} AND session = ? AND role != 'digest'"
        " ORDER BY created_at, id",
        (scope_key(db, scope), session),
    )
    return [id_ for (id_,) in dict.fromkeys(rows)]


def turns_by_day(db: Connection, scope: Scope, since: datetime) -> Counter[date]:
    """Count the prompts of each local day. Every time zone's day starts on a quarter hour."""
    rows = db.execute(
        f"SELECT created_at / {_QUARTER_HOUR}, count(*) FROM {_BY_SESSION}"
        " AND role = 'user' AND created_at BETWEEN ? AND ? GROUP BY 1",
        (scope_key(db, scope), to_micros(since), to_micros(datetime.now().astimezone())),
    )
    counts: Counter[date] = Counter()
    for quarter, count in rows:
        counts[from_micros(quarter * _QUARTER_HOUR).astimezone().date()] += count
    return counts


def project_names(db: Connection, workspace: str, human: str) -> dict[str, str | None]:
    """Map the id of each of the human's projects to its display name, or to None."""
    rows = db.execute(
        "SELECT project, name FROM scopes s LEFT JOIN project_names n ON n.scope = s.id"
        " WHERE (workspace, human) = (?, ?)",
        (workspace, human),
    )
    return dict(rows.fetchall())


def set_project_name(db: Connection, scope: Scope, name: str) -> None:
    """Store a display name. An empty one removes it."""
    key = ensure_scope(db, scope)
    db.execute("DELETE FROM project_names WHERE scope = ?", (key,))
    if name:
        db.execute("INSERT INTO project_names VALUES (?, ?)", (key, name))
