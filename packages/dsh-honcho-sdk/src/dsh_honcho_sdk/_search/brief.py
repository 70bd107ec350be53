"""The brief that opens a session. It is read straight from the store, and needs no index."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from dsh_honcho import Brief, Hit, Record, Scope, cut_to_tokens, estimate_tokens
from dsh_honcho_sdk._search.items import replaced_by, to_hit
from dsh_honcho_sdk._search.rules import read_rules
from dsh_honcho_sdk._store import items, memories, sessions
from dsh_honcho_sdk._text import analysis, cues
from dsh_honcho_sdk._text.excerpts import PROMPT, REPLY, excerpt
from dsh_honcho_sdk._text.operations import is_chatter

_MOST_RULES = 100
_SESSIONS_TRIED, _TURNS_TRIED = 3, 8
_PROMPT_TOKENS, _REPLY_TOKENS, _STATUS_TOKENS = 35, 45, 130
_ASIDE_TOKENS = 15
_OPEN_WORK = "next remaining todo unfinished pending yet 下一步 还没 尚未 剩余 待办"
"""An excerpt of a reply prefers the lines with these words, which describe unfinished work."""


def read_brief(db: Connection, scope: Scope, current: str) -> Brief:
    """Return the brief for the session `current`."""
    rules = read_rules(db, scope, _MOST_RULES)
    return Brief(rules, _last_session(db, scope, current, {rule.text for rule in rules}))


def _last_session(db: Connection, scope: Scope, current: str, rules: set[str]) -> tuple[Hit, ...]:
    """Return how the latest other session began and ended, skipping chatter and one-off orders.

    If the session has a digest status, that is shown instead of the turns that it covers.
    """
    history = items.correction_history(db, scope)
    corrected = {record.source_id for record in history if record.role != "correction"}

    def with_subject(deliveries: Iterable[str]) -> Iterator[tuple[Record, ...]]:
        for delivery in deliveries:
            exchange = memories.of_delivery(db, scope, delivery)
            is_current = corrected.isdisjoint(record.source_id for record in exchange)
            if is_current and not is_chatter(exchange[0].text):
                yield exchange

    def first_with_subject(deliveries: Iterable[str]) -> tuple[Record, ...]:
        """Return the first exchange about the work itself, or else the first aside."""
        first: tuple[Record, ...] = ()
        for exchange in with_subject(deliveries):
            if not _is_aside(exchange, rules):
                return exchange
            first = first or exchange
        return first

    for deliveries in sessions.latest(db, scope, current, _SESSIONS_TRIED):
        if last := first_with_subject(deliveries[: -_TURNS_TRIED - 1 : -1]):
            if status := _latest_status(db, last[0], corrected):
                text = cut_to_tokens(to_hit(db, status).text, _STATUS_TOKENS)
                is_later = last[0].created_at >= status.created_at and not _cites(status, last)
                return Hit(status, text), *map(_shortened, last if is_later else ())
            opening = first_with_subject(deliveries[:_TURNS_TRIED])[:1]
            if opening and not cues.subject_of_recap(opening[0].text):
                opening = first_with_subject(deliveries[1:_TURNS_TRIED])[:1]
            return tuple(map(_shortened, dict.fromkeys([*opening, *last])))
    return ()


def _is_aside(exchange: tuple[Record, ...], rules: set[str]) -> bool:
    """Tell whether an exchange is only a rule or a quick question, with a short reply."""
    prompt = exchange[0].text
    if prompt.strip() in rules:
        return all(estimate_tokens(record.text) <= _ASIDE_TOKENS for record in exchange[1:])
    is_quick = all(estimate_tokens(record.text) <= _ASIDE_TOKENS for record in exchange)
    return is_quick and cues.asks(prompt) and not cues.resumes_work(prompt)


def _latest_status(db: Connection, turn: Record, corrected: set[str]) -> Record | None:
    """Return the latest status of a turn's session, unless it or one of its turns is corrected."""
    statuses = [
        (record, record.item.sources)
        for record in memories.digest_items(db, turn.scope, turn.session)
        if record.item and record.item.kind == "status"
    ]
    if not statuses:
        return None
    status, sources = max(reversed(statuses), key=lambda each: each[0].created_at)
    holds = corrected.isdisjoint((status.source_id, *sources)) and not replaced_by(db, status)
    return status if holds else None


def _cites(item: Record, exchange: Iterable[Record]) -> bool:
    return any(item.item and record.source_id in item.item.sources for record in exchange)


def _shortened(record: Record) -> Hit:
    if record.role == "user":
        return Hit(record, excerpt(record.text, _PROMPT_TOKENS, PROMPT))
    weights = dict.fromkeys(analysis.terms(_OPEN_WORK, query=True), 1.0)
    return Hit(record, excerpt(record.text, _REPLY_TOKENS, REPLY, weights))
