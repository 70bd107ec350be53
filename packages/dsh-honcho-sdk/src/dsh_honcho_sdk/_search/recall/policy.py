"""Decides whether a prompt has enough in common with the past to get a block, and how large."""

import math
from dataclasses import dataclass

from dsh_honcho_sdk._search.recall.relevance import Relevance
from dsh_honcho_sdk._text import cues


@dataclass(frozen=True, slots=True)
class Policy:
    """How much one kind of prompt gets."""

    best_chance: float
    """The chance that the best exchange needs, or nothing is shown."""
    chance: float
    """The chance that each further one needs."""
    exchanges: int
    tokens: int
    item_chance: float
    """The chance that a digest item needs."""
    items: int
    least_spent: float = 0.55
    """The share of the exchanges' budget that is spent even if none of them is likely."""
    extra_items_share: float = 0
    """The further share of the budget that digest items may take if no exchange is likely."""
    total_chance: float = 0
    """What the chances in a block must add up to, or its items and their turns are left out."""


OPENING = Policy(best_chance=0.06, chance=0.05, exchanges=8, tokens=1200, item_chance=0.07, items=8)
"""For a session's first prompt."""
OPENING_QUESTION = Policy(
    best_chance=0.02,
    chance=0.02,
    exchanges=8,
    tokens=1450,
    item_chance=0.01,
    items=14,
    least_spent=1,
    extra_items_share=0.5,
)
"""For a first prompt that asks a question. Its answer may be one line of an unlikely exchange."""
FOLLOW_UP = Policy(
    best_chance=0.34,
    chance=0.34,
    exchanges=2,
    tokens=520,
    item_chance=0.35,
    items=4,
    total_chance=1,
)
"""For a later prompt that goes on with the work of the session."""
NEW_SUBJECT = Policy(
    best_chance=0.15, chance=0.3, exchanges=2, tokens=450, item_chance=0.25, items=3
)
"""For a later prompt that brings up a subject which one exchange covers."""
LOOKUP = Policy(best_chance=0.0, chance=0.03, exchanges=3, tokens=520, item_chance=0.05, items=3)
"""For a later prompt that asks about the past, or about something new to the session."""

# Three measures tell how well an exchange matches a prompt. Its *weight* adds up the terms that
# they share, where a term that no other exchange has counts 1. Its *coverage* is that weight as a
# share of the whole prompt's. Its *nearness* is the cosine of its closest passage.
_NEW_COVERAGE, _QUESTION_COVERAGE, _NEW_WEIGHT = 0.6, 0.42, 0.9
"""How much of a prompt an exchange must have, in terms that are new to the session."""
_SEEN_SHARE = 0.1
"""A question is new if at most this share of its weight is in terms that the session has used."""
_MENTION_COVERAGE, _MENTION_NEARNESS = 0.25, 0.45
"""A new question is looked up if an exchange has either of these."""
_POINTED_WEIGHT = 2.0
"""A question with this weight of new terms in one exchange is taken to ask about that exchange."""
_ENOUGH_COVERAGE, _ENOUGH_WEIGHT, _ENOUGH_NEARNESS = 0.45, 3.5, 0.3
"""Any one of these is evidence for a block. Being recent is none."""
_SOME_COVERAGE, _SOME_WEIGHT, _SOME_NEARNESS = 0.2, 1.2, 0.22
"""This coverage may be one word in common, so it needs one of the other two."""
_NEARNESS_PER_WEIGHT = 0.1
"""A match's *strength* is its nearness plus this share of its weight."""
_BY_CHANCE, _LONG_HISTORY = 0.48, 100
"""An unrelated question can reach this strength in a history of this many exchanges."""
_SURE_COVERAGE, _SURE_NEARNESS = 0.6, 0.38
"""A match with this coverage or this nearness is no coincidence, whatever its strength."""
_WEIGHT_WITHOUT_MEANING = 1.3
"""The weight that is evidence for a question in a language that the embedding model cannot read."""
_LEAST_COVERAGE = 0.1
"""What each exchange after the best needs, unless it has `_ENOUGH_NEARNESS`."""


def policy_for(relevance: Relevance, best: list[int], *, asks_for_precedent: bool) -> Policy:
    """Return the most generous policy that any of the `best` rows calls for."""
    if not relevance.context.turns:
        return OPENING_QUESTION if cues.asks(relevance.prompt) else OPENING
    if asks_for_precedent:
        return LOOKUP
    policies = (_for_later_prompt(relevance, row) for row in best)
    return max(policies, key=(FOLLOW_UP, NEW_SUBJECT, LOOKUP).index)


def _for_later_prompt(relevance: Relevance, row: int) -> Policy:
    prompt, match = relevance.prompt, relevance.match
    looks_back = cues.looks_back(prompt)
    if looks_back and covers(relevance, row) and match.shared[row] >= _SOME_WEIGHT:
        return LOOKUP
    if _is_new_question(relevance, row):
        return LOOKUP
    if (weight := match.shared_unseen[row]) < _NEW_WEIGHT:
        return FOLLOW_UP
    coverage = relevance.unseen_coverage[row]
    if looks_back and coverage >= _SOME_COVERAGE:
        return LOOKUP
    if cues.asks(prompt) and coverage >= _NEW_COVERAGE and weight >= _POINTED_WEIGHT:
        return LOOKUP
    enough = _QUESTION_COVERAGE if cues.asks(prompt) else _NEW_COVERAGE
    return NEW_SUBJECT if coverage >= enough else FOLLOW_UP


def _is_new_question(relevance: Relevance, row: int) -> bool:
    """Tell whether the prompt asks about something new to the session, which `row` mentions."""
    match = relevance.match
    if match.seen_share > _SEEN_SHARE or not cues.asks_without_context(relevance.prompt):
        return False
    nearness = relevance.nearest[row]
    if 0 < nearness < _SURE_NEARNESS and cues.asks_in_general(relevance.prompt):
        return False
    return bool(nearness >= _MENTION_NEARNESS) or bool(
        match.shared_unseen[row] >= _NEW_WEIGHT
        and relevance.unseen_coverage[row] >= _MENTION_COVERAGE
    )


def covers(relevance: Relevance, row: int) -> bool:
    """Tell whether a row has most of the prompt's terms."""
    return bool(relevance.coverage[row] >= _NEW_COVERAGE)


def has_evidence(relevance: Relevance, best: list[int]) -> bool:
    """Tell whether the `best` rows match the prompt well enough for a block."""
    if relevance.in_period[best].any():
        return True
    coverage, nearness = relevance.coverage[best].max(), relevance.nearest[best].max()
    weight, exchanges = relevance.match.shared[best].max(), len(relevance.coverage)
    prompt = relevance.prompt
    if _is_coincidence(coverage, nearness, weight, exchanges) and cues.asks_in_general(prompt):
        return False
    is_supported = weight >= _SOME_WEIGHT or nearness >= _SOME_NEARNESS or cues.looks_back(prompt)
    return bool(
        coverage >= (_SOME_COVERAGE if is_supported else _ENOUGH_COVERAGE)
        or weight >= _ENOUGH_WEIGHT
        or (weight >= _WEIGHT_WITHOUT_MEANING and not nearness and cues.asks(prompt))
        or nearness >= _ENOUGH_NEARNESS
    )


def _is_coincidence(coverage: float, nearness: float, weight: float, exchanges: int) -> bool:
    """Tell whether a match is no better than what an unrelated question gets.

    A long history has a stray word or a vague likeness for any question, even "what is a monad?".
    """
    by_chance = _BY_CHANCE * min(1, math.log(exchanges, _LONG_HISTORY))
    is_faint = nearness + _NEARNESS_PER_WEIGHT * weight < by_chance
    return is_faint and 0 < nearness < _SURE_NEARNESS and coverage < _SURE_COVERAGE


def matches(relevance: Relevance, row: int) -> bool:
    """Tell whether a row has any evidence of its own."""
    return is_near(relevance, row) or bool(relevance.coverage[row] >= _LEAST_COVERAGE)


def is_near(relevance: Relevance, row: int) -> bool:
    """Tell whether a row is near enough in meaning for that alone to be evidence."""
    return bool(relevance.nearest[row] >= _ENOUGH_NEARNESS)
