"""The state of digests, shared by all processes: pending sessions, failures and token costs.

There is no queue for writes to maintain. A session's fingerprint changes whenever a prompt or an
item is added or forgotten. The session is waiting unless its fingerprint equals the one recorded
when it was last found complete.
"""

import json
import time
import zlib
from collections.abc import Collection
from sqlite3 import Connection
from typing import Literal, NamedTuple

from dsh_honcho import Scope
from dsh_honcho_sdk._store import memories
from dsh_honcho_sdk._store.keys import scope_key

MAX_ATTEMPTS = 5
INTERRUPTED = "digest_interrupted"
"""The error of a part whose request is under way, or died with its process."""
DEFAULT_PROVIDER = ""
"""Stands for the provider of DSH's default model, whose name only DSH knows."""

_GIVEN_UP = f"error NOT NULL AND attempts >= {MAX_ATTEMPTS}"
_OF_SESSION = "scope = ? AND session = ?"
_SESSIONS = f"""
    SELECT s.session, s.fingerprint, s.fingerprint IS d.fingerprint, s.has_items,
        o.provider, o.worker, coalesce(o.noted_at, s.latest / 1e6) AS active_at,
        EXISTS (SELECT 1 FROM turn_origins WHERE session = s.session),
        (SELECT max(error) FROM digest_parts WHERE scope = :scope AND session = s.session),
        (SELECT max(retry_at) FROM digest_parts WHERE scope = :scope AND session = s.session
            AND attempts < {MAX_ATTEMPTS})
    FROM (
        SELECT session, count(*) || ' ' || sum(id) || ' ' || :policy AS fingerprint,
            max(created_at) AS latest, min(role) = 'digest' AS has_items
        FROM memories INDEXED BY memories_by_session
        WHERE scope = :scope AND (role = 'user' OR role = 'digest') GROUP BY session
    ) s
    LEFT JOIN digest_sessions d ON d.session = s.session AND d.scope = :scope
    LEFT JOIN turn_origins o ON o.session = s.session AND o.created_at = (
        SELECT created_at FROM turn_origins WHERE session = s.session AND provider NOT NULL
        ORDER BY created_at DESC LIMIT 1)
    ORDER BY active_at DESC
"""

State = Literal["waiting", "done", "failed", "needs consent", "skipped"]


class Policy(NamedTuple):
    """The user's settings for digests."""

    history: bool
    """Whether turns whose provider is unknown, such as imports, may go to the default model."""
    daily_tokens: int
    quiet_seconds: float
    retry_seconds: float
    excluded: tuple[str, ...]


class Session(NamedTuple):
    """What is known of a session without reading its text."""

    scope: Scope
    id: str
    state: State
    fingerprint: str
    provider: str
    """The provider of its last turn that ran here."""
    worker: str | None
    """The process that captured that turn."""
    active_at: float
    error: str | None
    retry_at: float


class Part(NamedTuple):
    """The turns of a session that go into one request."""

    scope: Scope
    session: str
    key: str
    prompt_ids: tuple[str, ...]


class Spending(NamedTuple):
    """The tokens that digests have cost, in all projects."""

    today: int
    total: int
    spent_budget: int | None
    """The daily limit that was in force when a request was refused today, or None if none was."""


def sessions(db: Connection, scope: Scope, policy: Policy) -> list[Session]:
    """List the sessions of `scope`, the most recently active first. It reads no text."""
    # A change to these settings can give a checked session more turns to digest.
    settings = zlib.crc32(json.dumps([policy.history, policy.excluded]).encode())
    found = []
    for row in db.execute(_SESSIONS, {"scope": scope_key(db, scope), "policy": settings}):
        id_, fingerprint, is_checked, has_items, provider, worker, active_at, *rest = row
        has_origin, error, retry_at = rest
        is_history = not has_origin
        state: State
        if is_checked and error:
            state = "failed"
        elif not is_checked and (provider or (is_history and policy.history)):
            state = "waiting"
        elif has_items:
            state = "done"
        else:
            state = "needs consent" if is_history and not policy.history else "skipped"
        last_turn = provider or DEFAULT_PROVIDER, worker, active_at
        found.append(Session(scope, id_, state, fingerprint, *last_turn, error, retry_at or 0))
    return found


def set_checked(db: Connection, session: Session) -> None:
    """Record that a session needs no more requests for as long as its fingerprint is unchanged."""
    key = scope_key(db, session.scope), session.id
    db.execute("REPLACE INTO digest_sessions VALUES (?, ?, ?)", (*key, session.fingerprint))
    _drop_other_parts(db, session.scope, session.id)


def _closed_parts(db: Connection, scope: Scope, session: str) -> dict[str, list[str]]:
    """Return the prompt ids of each part that is done or abandoned, if all are still stored."""
    rows = db.execute(
        f"SELECT key, turns FROM digest_parts WHERE {_OF_SESSION}"
        f" AND (error IS NULL OR {_GIVEN_UP})",
        (scope_key(db, scope), session),
    )
    parts = {key: json.loads(turns) for key, turns in rows}
    return {key: ids for key, ids in parts.items() if all(memories.has(db, scope, i) for i in ids)}


def closed_turns(db: Connection, scope: Scope, session: str) -> set[str]:
    """Return the ids of the session's prompts that must not be sent again."""
    return {id_ for ids in _closed_parts(db, scope, session).values() for id_ in ids}


def _drop_other_parts(db: Connection, scope: Scope, session: str, *kept: str) -> None:
    """Delete the parts that no longer exist, because the session has gained or lost turns."""
    db.execute(
        f"DELETE FROM digest_parts WHERE {_OF_SESSION}"
        " AND key NOT IN (SELECT value FROM json_each(?))",
        (scope_key(db, scope), session, json.dumps([*kept, *_closed_parts(db, scope, session)])),
    )


def _save(db: Connection, part: Part, *state: object) -> None:
    key = scope_key(db, part.scope), part.session, part.key
    row = *key, json.dumps(part.prompt_ids), *state
    db.execute("REPLACE INTO digest_parts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def attempts_at(db: Connection, part: Part) -> int:
    select = f"SELECT attempts FROM digest_parts WHERE {_OF_SESSION} AND key = ?"
    row = db.execute(select, (scope_key(db, part.scope), part.session, part.key)).fetchone()
    return int(row[0]) if row else 0


def set_failed(
    db: Connection, part: Part, provider: str, attempts: int, pause: float, error: str
) -> None:
    """Record that a part has failed `attempts` times, and is due again after `pause` seconds."""
    _drop_other_parts(db, part.scope, part.session, part.key)
    _save(db, part, provider, attempts, time.time() + pause, error)


def close_part(db: Connection, part: Part) -> None:
    """Record that a part is done, whatever was kept of its reply."""
    _save(db, part, DEFAULT_PROVIDER, 0, 0, None)


def paused_providers(db: Connection, errors: Collection[str]) -> set[str]:
    """List the providers that have a part waiting to be retried after one of `errors`."""
    rows = db.execute(
        "SELECT provider, error FROM digest_parts WHERE retry_at > ? AND attempts < ?",
        (time.time(), MAX_ATTEMPTS),
    )
    return {provider for provider, error in rows if error in errors}


def count_failed(db: Connection) -> int:
    """Count the stored sessions in which a part has used up its attempts."""
    (count,) = db.execute(
        f"SELECT count(*) FROM (SELECT DISTINCT scope, session FROM digest_parts WHERE {_GIVEN_UP})"
        " p WHERE EXISTS (SELECT 1 FROM memories WHERE scope = p.scope AND session = p.session)"
    ).fetchone()
    return int(count)


def retry_failed(db: Connection) -> None:
    db.execute(
        "DELETE FROM digest_sessions WHERE (scope, session) IN"
        f" (SELECT scope, session FROM digest_parts WHERE {_GIVEN_UP})"
    )
    db.execute(f"DELETE FROM digest_parts WHERE {_GIVEN_UP}")


def today() -> str:
    """Return the date in the user's time zone. The budget starts anew when it changes."""
    return time.strftime("%Y-%m-%d")


def spending(db: Connection) -> Spending:
    select = "SELECT tokens, spent_budget FROM digest_spending WHERE day = ?"
    tokens, spent_budget = db.execute(select, (today(),)).fetchone() or (0, None)
    (total,) = db.execute("SELECT coalesce(sum(tokens), 0) FROM digest_spending").fetchone()
    return Spending(tokens, total, spent_budget)


def charge(db: Connection, day: str, tokens: int, spent_budget: int | None = None) -> None:
    """Add `tokens`, which are negative for a refund, to the spending of `day`."""
    db.execute(
        "INSERT INTO digest_spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
        " SET tokens = tokens + excluded.tokens, spent_budget = excluded.spent_budget",
        (day, tokens, spent_budget),
    )


def reserve(db: Connection, day: str, tokens: int, budget: int) -> bool:
    """Charge `tokens` if they fit into today's budget, and otherwise mark the budget as spent."""
    fits = spending(db).today + tokens <= budget
    charge(db, day, tokens if fits else 0, None if fits else budget)
    return fits
