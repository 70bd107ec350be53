"""Drops candidates that are unrelated to the query, since ranking only puts them in order."""

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Candidates

_RELATED, _WEAKLY_RELATED = 0.25, 0.2
"""Cosine thresholds. A weakly related passage is returned only if another candidate is relevant."""
_SHORT_TERMS, _PER_MISSING_TERM = 3, 0.09
"""A very short text, such as "Done.", resembles every short query, so its cosine is reduced."""


def is_relevant(candidates: Candidates, said_then: Array) -> Array:
    """Mark the candidates that match the query, or whose prompt or reply matches it."""
    here, words = candidates.numbers, candidates.words

    def nearness(numbers: Array) -> Array:
        length = np.minimum(candidates.index.attributes["length"][numbers], _SHORT_TERMS)
        discounted: Array = candidates.cosine[numbers] - _PER_MISSING_TERM * (_SHORT_TERMS - length)
        return discounted

    own: Array = (words.matched[here] > 0) | (nearness(here) >= _RELATED) | said_then
    if not own.any():
        return own
    other = candidates.other_side()
    paired: Array = (words.score[other] >= 0.3) | (nearness(other) >= _RELATED)
    return own | paired | (nearness(here) >= _WEAKLY_RELATED)
