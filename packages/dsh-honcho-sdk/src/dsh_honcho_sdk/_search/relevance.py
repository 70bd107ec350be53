"""Whether anything bears on a query at all. Ranking alone would always put something first."""

import math

import numpy as np

from dsh_honcho_sdk._search.candidates import Candidates
from dsh_honcho_sdk._search.index import Array
from dsh_honcho_sdk._search.words import CHATTER, rarity, telling, weigh
from dsh_honcho_sdk._store.passages import ROLES

_RELATED, _AKIN = 0.25, 0.2
"""Cosines: from the first a passage is found by meaning alone; from the second, beside others."""
_SMALLEST_SAMPLE = 200
"""In a project with fewer passages, no word would look rare."""


def found(candidates: Candidates, said_then: Array) -> Array:
    """Tell which candidates a search may return: those with evidence of their own, and replies."""
    here, facts, words = candidates.numbers, candidates.index.facts, candidates.words
    cosine = candidates.cosine[here]
    own: Array = (words.matched[here] > 0) | (cosine >= _RELATED) | said_then
    if not own.any():
        return own
    prompt = facts["previous"][here]
    replies = (facts["role"][here] == ROLES.index("assistant")) & (
        facts["role"][prompt] == ROLES.index("user")
    )
    answers: Array = replies & (words.score[prompt] >= 0.5)
    return own | answers | (cosine >= _AKIN)


def worth_recalling(candidates: Candidates, said_then: Array) -> bool:
    """Tell whether a prompt should be given memories that nobody asked for.

    The bar rises with the size of the project, as does the best match that chance gives.
    """
    words, here, size = candidates.words, candidates.numbers, len(candidates.index)
    if CHATTER.issuperset(words.terms) or not len(here):
        return False
    among = max(size, _SMALLEST_SAMPLE)
    weights = words.telling**2 * rarity(words.counts, among) / rarity([1], among)
    # Half the pairs of characters in a Chinese prompt straddle two words, and mean nothing.
    unknown = sum(telling(term) ** 2 for term in words.unknown) * (1 if words.is_ascii else 0.5)
    rare_words = weigh(words.matched[here], weights)
    share = rare_words / (weights.sum() + unknown or 1)
    by_words = share + 0.08 * np.minimum(rare_words, 4) + 0.3 * said_then
    growth = math.log10(size / 100)
    if not candidates.has_meaning:
        return bool(by_words.max() >= 0.35 + 0.08 * min(growth, 0))
    by_both = candidates.cosine[here] + 0.2 * by_words
    return bool(by_both.max() >= 0.35 + 0.04 * max(growth, -0.5) or by_words.max() >= 0.55)
