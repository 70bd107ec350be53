"""The brief that opens a session. It is read straight from the store, and needs no index."""

from collections.abc import Iterable
from sqlite3 import Connection

from dsh_honcho import Brief, Hit, Record, Scope
from dsh_honcho_sdk._search.rules import read_rules
from dsh_honcho_sdk._store import memories, sessions
from dsh_honcho_sdk._text import cues
from dsh_honcho_sdk._text.excerpts import PROMPT, REPLY, excerpt

_MOST_RULES = 100
_SESSIONS_TRIED, _TURNS_TRIED = 3, 8
_PROMPT_TOKENS, _REPLY_TOKENS = 35, 45


def read_brief(db: Connection, scope: Scope, current: str) -> Brief:
    """Return the brief for the session `current`."""
    return Brief(read_rules(db, scope, _MOST_RULES), _last_session(db, scope, current))


def _last_session(db: Connection, scope: Scope, current: str) -> tuple[Hit, ...]:
    """Return how the latest other session began and ended, passing over chatter and orders."""
    corrected = {correction.supersedes for correction in memories.corrections(db, scope)}

    def first_with_subject(deliveries: Iterable[str]) -> tuple[Record, ...]:
        for delivery in deliveries:
            exchange = memories.of_delivery(db, scope, delivery)
            is_current = corrected.isdisjoint(record.source_id for record in exchange)
            prompt = exchange[0].text
            if is_current and not (cues.is_routine(prompt) or cues.is_one_off_order(prompt)):
                return exchange
        return ()

    for deliveries in sessions.latest(db, scope, current, _SESSIONS_TRIED):
        if last := first_with_subject(deliveries[: -_TURNS_TRIED - 1 : -1]):
            opening = first_with_subject(deliveries[:_TURNS_TRIED])[:1]
            if opening and not cues.subject_of_recap(opening[0].text):
                opening = first_with_subject(deliveries[1:_TURNS_TRIED])[:1]
            return tuple(map(_shortened, dict.fromkeys([*opening, *last])))
    return ()


def _shortened(record: Record) -> Hit:
    tokens, emphasis = (_PROMPT_TOKENS, PROMPT) if record.role == "user" else (_REPLY_TOKENS, REPLY)
    return Hit(record, excerpt(record.text, tokens, emphasis))
