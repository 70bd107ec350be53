"""Finds the turns that must be shown with an exchange: its context, follow-ups and updates."""

import re
from collections.abc import Callable, Container, Iterable
from itertools import islice

from dsh_honcho import Record
from dsh_honcho_sdk._search.arrays import Array, highest
from dsh_honcho_sdk._search.recall.matching import ExchangeMatch
from dsh_honcho_sdk._search.recall.turns import Turns
from dsh_honcho_sdk._text import cues
from dsh_honcho_sdk._text.operations import is_one_off_order

_SAME_SUBJECT = 0.8
"""A later exchange has a hit's subject if its match score is at least this share of the hit's."""
_FOLLOW_UPS_SHOWN, _TURNS_STEPPED_OVER = 3, 2
_ANSWER_CHARS = 240
"""A longer prompt is taken as a new request, and not as the answer to a proposal."""
_TURNS_SOON_AFTER = 3
"""A change within this many turns of a hit, in its session, is taken to be about the hit."""
_OPENING_CHARS = 400
"""This many characters at the start of a prompt or a reply are taken as its subject."""
_SHORT_FACT_CHARS = 300
"""An exchange up to this long is taken to state one fact."""
_NAMING_TERMS = 40
"""How many of a hit's rarest terms are looked for in later prompts."""
_NAMING_SCORE = 0.3
"""The BM25 score that such a prompt needs. One rare term gives about 0.5."""
_MOST_ALIKE = 5
"""The prompt's exchange must also be one of the few later ones that are most like the hit.

Any long hit shares a rare word with some later prompt by chance.
"""
_SHARE_WITHOUT_CUE = 0.1
"""A prompt that is not worded as a change must also have this share of the terms' weight."""
_NAME = re.compile(r"(?<=[^.!?] )[A-Z]\w+|\d{3,}|`[^`]+`")
"""A proper name, a long number or a piece of code."""


def cause(turns: Turns, row: int) -> int:
    """Return the earlier turn that gives `row` its subject, or 0 if `row` stands alone."""
    prompt = turns.records(row)[0]
    if prompt.role != "user" or (turns.has_subject(row) and not cues.settles(prompt.text, "")):
        return 0
    return next(filter(turns.has_subject, turns.walk(row, turns.table.before)), 0)


def follow_ups(turns: Turns, row: int, shown: Container[int]) -> tuple[int, ...]:
    """List the turns after `row` that decide or change it, skipping a "why?" or a "thanks".

    While a proposal of the agent's is open, any short statement is taken as the answer.
    """
    found, stepped_over = [], 0
    said = "\n".join(record.text[:_OPENING_CHARS] for record in turns.records(row))
    is_open = _proposes(turns, row)
    for later in turns.walk(row, turns.table.after):
        if later in shown:
            break
        prompt = turns.prompt(later)
        is_open &= turns.table.previous[later] > 0  # A new session need not start with the answer.
        if cues.settles(prompt, said) or (is_open and _may_answer(prompt)):
            found.append(later)
            is_open = _proposes(turns, later)
            continue
        is_aside = (is_open and cues.asks(prompt)) or not turns.has_subject(later)
        if not is_aside or (stepped_over := stepped_over + 1) > _TURNS_STEPPED_OVER:
            break
    return tuple(found[-_FOLLOW_UPS_SHOWN:])


def _proposes(turns: Turns, row: int) -> bool:
    return any(cues.proposes(reply.text) for reply in turns.records(row)[1:])


def _may_answer(prompt: str) -> bool:
    return len(prompt) <= _ANSWER_CHARS and not (cues.asks(prompt) or is_one_off_order(prompt))


def latest_on_subject(turns: Turns, hit: int, match: ExchangeMatch, among: Iterable[int]) -> int:
    """Return the latest exchange after `hit` that matches the prompt about as well, or 0."""
    table, is_later = turns.table, _later_than(turns, hit)

    def best_passage(row: int) -> float:
        return float(match.by_passage[table.first[row] :][: table.passages[row]].max())

    found = (
        row
        for row in among
        if is_later[row]
        and match.shared[row] >= match.shared[hit] * _SAME_SUBJECT > 0
        and best_passage(row) >= best_passage(hit) * _SAME_SUBJECT
    )
    return max(found, key=lambda row: (table.time[row], row), default=0)


def later_changes(turns: Turns, hit: int) -> list[int]:
    """Find the later prompts that change something mentioned in `hit`.

    Return at most two rows: the latest and the best match.
    """
    texts = [record.text[:_OPENING_CHARS] for record in turns.records(hit)]

    def announces_change(record: Record) -> bool:
        return record.role != "assistant" and cues.announces_change(record.text)

    def is_statement(record: Record) -> bool:
        return record.role == "user" and not cues.asks(record.text)

    found = _later_naming(turns, hit, "\n".join(texts), announces_change)
    if sum(map(len, texts)) <= _SHORT_FACT_CHARS:
        # For a short fact, any statement that mentions it counts: "Twilio got too expensive."
        answer = texts[1:] if cues.asks(texts[0]) else _NAME.findall(texts[0])
        found += _later_naming(turns, hit, " ".join(answer), is_statement, _SHARE_WITHOUT_CUE)
    if not found:
        # Right after the hit, a change need not name its subject: "rip it out, use pdfkit".
        soon_after = islice(turns.walk(hit, turns.table.following), _TURNS_SOON_AFTER)
        found = [row for row in soon_after if cues.replaces_it(turns.prompt(row))]
    latest = sorted(found, key=lambda row: (turns.table.time[row], row))[-1:]
    return list(dict.fromkeys([*latest, *found[:1]]))


def replacements(turns: Turns, hit: int) -> list[int]:
    """List the current digest items that replace items citing the exchange `hit`."""
    successors = {item: turns.current_item(item) for item in turns.items_citing([hit])}
    changed = (row for item, row in successors.items() if row not in (0, item))
    return [row for row in changed if turns.kind(row) != "rule"]


def _later_naming(
    turns: Turns, hit: int, text: str, counts: Callable[[Record], bool], share: float = 0
) -> list[int]:
    """List the later exchanges whose prompts have rare terms of `text`, best first."""
    named = ExchangeMatch(turns.index, turns.table, text, _NAMING_TERMS)
    is_naming = named.by_passage[turns.table.first] >= max(_NAMING_SCORE, share * named.total)
    best = highest(named.by_exchange * _later_than(turns, hit), _MOST_ALIKE)[::-1]
    best = best[is_naming[best]].tolist()
    return [row for row in best if counts(turns.records(row)[0]) and turns.is_eligible(row)]


def _later_than(turns: Turns, row: int) -> Array:
    time, first = turns.table.time, turns.table.first
    is_later: Array = (time > time[row]) | (time == time[row]) & (first > first[row])
    is_later &= turns.allowed
    return is_later
