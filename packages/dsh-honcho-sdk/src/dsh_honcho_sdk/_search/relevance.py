"""Decides which candidates are relevant at all. Ranking alone would always put one first."""

import math

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Candidates
from dsh_honcho_sdk._search.words import CHATTER, idf, term_weight, weigh

_RELATED, _WEAKLY_RELATED = 0.25, 0.2
"""Cosine thresholds. A weakly related passage is returned only if another candidate is relevant."""
_WORDS_ALONE, _WORDS_AND_MEANING, _WORDS_DESPITE_MEANING = 0.35, 0.33, 0.52
"""The evidence that automatic recall needs in a project of a hundred passages."""
_SMALLEST_SAMPLE = 200
"""IDF assumes at least this many passages, because no word is rare in a smaller project."""


def is_relevant(candidates: Candidates, said_then: Array) -> Array:
    """Mark the candidates that match the query, or whose prompt or reply matches it."""
    here, cosine, words = candidates.numbers, candidates.cosine, candidates.words
    own: Array = (words.matched[here] > 0) | (cosine[here] >= _RELATED) | said_then
    if not own.any():
        return own
    other = candidates.other_side()
    paired: Array = (words.score[other] >= 0.3) | (cosine[other] >= _RELATED)
    return own | paired | (cosine[here] >= _WEAKLY_RELATED)


def worth_recalling(candidates: Candidates, said_then: Array) -> bool:
    """Return whether the best match is strong enough for automatic recall.

    The threshold rises with the size of the project, because chance matches get better too.
    """
    if CHATTER.issuperset(candidates.words.terms):
        return False
    by_words = _word_evidence(candidates) + 0.3 * said_then
    log_size = math.log10(len(candidates.index) / 100)
    if not candidates.has_meaning:
        return bool(by_words.max() >= _WORDS_ALONE + 0.08 * min(log_size, 0))
    by_both = candidates.cosine[candidates.numbers] + 0.2 * by_words
    threshold = _WORDS_AND_MEANING + 0.05 * log_size
    words_threshold = _WORDS_DESPITE_MEANING + 0.06 * max(log_size - 1, 0)
    return bool(by_both.max() >= threshold or by_words.max() >= words_threshold)


def _word_evidence(candidates: Candidates) -> Array:
    """Return the share of the prompt that each candidate matches, plus a bonus for rare words."""
    words, size = candidates.words, max(len(candidates.index), _SMALLEST_SAMPLE)
    weights = words.term_weight**2 * idf(words.counts, size) / idf([1], size)
    unknown = sum(term_weight(term) ** 2 for term in words.unknown)
    if not words.is_ascii:  # Most pairs of characters in Chinese straddle two words.
        unknown /= 3
    rare_words = weigh(words.matched[candidates.numbers], weights)
    evidence: Array = rare_words / (weights.sum() + unknown or 1) + 0.08 * np.minimum(rare_words, 4)
    return evidence
