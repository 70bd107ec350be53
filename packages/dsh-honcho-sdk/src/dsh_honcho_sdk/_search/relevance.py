"""Decides which candidates are relevant at all. Ranking alone would always put one first."""

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Candidates

_RELATED, _WEAKLY_RELATED = 0.25, 0.2
"""Cosine thresholds. A weakly related passage is returned only if another candidate is relevant."""


def is_relevant(candidates: Candidates, said_then: Array) -> Array:
    """Mark the candidates that match the query, or whose prompt or reply matches it."""
    here, cosine, words = candidates.numbers, candidates.cosine, candidates.words
    own: Array = (words.matched[here] > 0) | (cosine[here] >= _RELATED) | said_then
    if not own.any():
        return own
    other = candidates.other_side()
    paired: Array = (words.score[other] >= 0.3) | (cosine[other] >= _RELATED)
    return own | paired | (cosine[here] >= _WEAKLY_RELATED)
