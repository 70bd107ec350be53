"""Reads and writes the `recalls` table, which stays on this machine and holds no text."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple
from datetime import datetime
from sqlite3 import Connection
from typing import Any

from dsh_honcho import Decision, Reason, Recall, Record, Scope
from dsh_honcho_sdk._store.keys import from_micros, to_micros

MAX_ROWS = 10_000
"""How many of the newest recalls are kept, of all projects together."""

_COLUMNS = "created_at, tokens, ids, problem"
_IN_SCOPE = "(workspace, human, project) = (?, ?, ?)"
_LATEST = f"SELECT max(id) FROM recalls WHERE {_IN_SCOPE} AND session = ?"


def add(db: Connection, scope: Scope, session: str, recall: Recall, prompt: str | None) -> None:
    """Log a recall for the prompt with the `source_id` `prompt`, and drop the oldest rows."""
    parts = [recall.rules, recall.last_session, recall.related]
    decisions = [_to_json(decision) for decision in recall.decisions]
    ids = json.dumps([*parts, recall.refusal, decisions], separators=(",", ":"))
    (id_,) = db.execute(
        f"INSERT INTO recalls (workspace, human, project, session, prompt, {_COLUMNS})"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        (
            *astuple(scope),
            session,
            prompt,
            to_micros(recall.at),
            recall.tokens,
            ids,
            recall.problem,
        ),
    ).fetchone()
    db.execute("DELETE FROM recalls WHERE id <= ?", (id_ - MAX_ROWS,))


def link_latest(db: Connection, prompt: Record) -> None:
    """Link the session's latest recall to `prompt`, unless it is already linked to a prompt."""
    db.execute(
        f"UPDATE recalls SET prompt = ? WHERE id = ({_LATEST}) AND prompt IS NULL",
        (prompt.source_id, *astuple(prompt.scope), prompt.session),
    )


def relink(db: Connection, prompt: Record, earlier: Sequence[str]) -> None:
    """Link to `prompt` the recalls of the `earlier` prompts, which were merged into it."""
    db.execute(
        "UPDATE recalls SET prompt = ?"
        " WHERE session = ? AND prompt IN (SELECT value FROM json_each(?))",
        (prompt.source_id, prompt.session, json.dumps(earlier)),
    )


def by_prompt(db: Connection, session: str, prompts: Sequence[str]) -> dict[str, list[Recall]]:
    """Read the recalls of some prompts. A prompt keeps its id when it moves to another scope."""
    found = defaultdict(list)
    for prompt, *row in db.execute(
        f"SELECT prompt, {_COLUMNS} FROM recalls"
        " WHERE session = ? AND prompt IN (SELECT value FROM json_each(?)) ORDER BY id",
        (session, json.dumps(prompts)),
    ):
        found[prompt].append(_to_recall(*row))
    return found


def latest(db: Connection, scope: Scope, session: str) -> Recall | None:
    select = f"SELECT {_COLUMNS} FROM recalls WHERE id = ({_LATEST})"
    row = db.execute(select, (*astuple(scope), session)).fetchone()
    return _to_recall(*row) if row else None


def tokens_since(db: Connection, scope: Scope, since: datetime) -> list[tuple[datetime, int]]:
    """Read the time and the size of each recall that gave the model something."""
    rows = db.execute(
        f"SELECT created_at, tokens FROM recalls WHERE {_IN_SCOPE} AND created_at >= ? AND tokens",
        (*astuple(scope), to_micros(since)),
    )
    return [(from_micros(micros), tokens) for micros, tokens in rows]


def _to_recall(micros: int, tokens: int, ids: str, problem: str | None) -> Recall:
    *parts, refusal, decisions = json.loads(ids)
    rules, last_session, related = map(tuple, parts)
    decided = tuple(
        Decision(id_, taken, tuple(Reason(*reason) for reason in reasons), chance)
        for id_, taken, reasons, chance in decisions
    )
    at = from_micros(micros)
    return Recall(at, tokens, rules, last_session, related, problem, decided, refusal)


def _to_json(decision: Decision) -> list[Any]:
    """Convert a decision to JSON, without its matched words, since the log holds no text."""
    reasons = [[each.code, each.other, _rounded(each.number)] for each in decision.reasons]
    return [decision.id, decision.taken, reasons, _rounded(decision.chance)]


def _rounded(number: float | None) -> float | None:
    return number and round(number, 4)
