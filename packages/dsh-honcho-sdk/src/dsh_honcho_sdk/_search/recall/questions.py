"""Finds a question that memory can answer, inside a long prompt that is about other things."""

from dsh_honcho_sdk._search.query_summary import SENTENCE_END
from dsh_honcho_sdk._search.recall.matching import ExchangeMatch
from dsh_honcho_sdk._search.recall.relevance import PROMPT_TERMS
from dsh_honcho_sdk._search.recall.turns import Turns
from dsh_honcho_sdk._text import cues

_QUESTIONS_TRIED, _LONGEST_QUESTION_CHARS = 3, 200
_COVERAGE, _COVERAGE_LOOKING_BACK = 0.6, 0.42
"""The share of a question's weight that one exchange must match.

Only terms that the session has not used yet count.
"""
_LEAST_WEIGHT = 1.2
"""The minimum weight of the matched terms: a little more than one term unique to an exchange."""


def buried_question(turns: Turns, prompt: str) -> str | None:
    """Return the last question in `prompt` that an earlier exchange covers, if there is one."""
    questions = list(filter(_is_question, SENTENCE_END.split(prompt)))
    for question in reversed(questions[-_QUESTIONS_TRIED:]):
        match = ExchangeMatch(turns.index, turns.table, question, PROMPT_TERMS, turns.seen_terms)
        coverage = _COVERAGE_LOOKING_BACK if cues.looks_back(question) else _COVERAGE
        weight = match.shared_unseen[turns.allowed | turns.allowed_items].max(initial=0)
        if weight >= max(_LEAST_WEIGHT, coverage * match.attainable):
            return question
    return None


def _is_question(sentence: str) -> bool:
    # Chinese questions often have no question mark.
    may_ask = sentence.endswith("?") or not sentence.isascii()
    return may_ask and len(sentence) <= _LONGEST_QUESTION_CHARS and cues.asks(sentence)
