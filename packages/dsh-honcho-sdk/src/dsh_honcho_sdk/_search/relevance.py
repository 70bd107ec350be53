"""Whether anything bears on a query at all. Ranking alone would always put something first."""

import math

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Candidates
from dsh_honcho_sdk._search.words import CHATTER, idf, term_weight, weigh

_RELATED, _AKIN = 0.25, 0.2
"""Cosines: from the first a passage is found by meaning alone; from the second, beside others."""
_WORDS_ALONE, _WORDS_AND_MEANING, _WORDS_DESPITE_MEANING = 0.35, 0.33, 0.52
"""The evidence that automatic recall needs in a project of a hundred passages."""
_SMALLEST_SAMPLE = 200
"""In a project with fewer passages, no word would look rare."""


def found(candidates: Candidates, said_then: Array) -> Array:
    """Tell which candidates may be returned: those with evidence, and their prompts or replies."""
    here, cosine, words = candidates.numbers, candidates.cosine, candidates.words
    own: Array = (words.matched[here] > 0) | (cosine[here] >= _RELATED) | said_then
    if not own.any():
        return own
    other = candidates.other_side()
    paired: Array = (words.score[other] >= 0.3) | (cosine[other] >= _RELATED)
    return own | paired | (cosine[here] >= _AKIN)


def worth_recalling(candidates: Candidates, said_then: Array) -> bool:
    """Tell whether a prompt should be given memories that nobody asked for.

    The bar rises with the size of the project, as does the best match that chance gives.
    """
    if CHATTER.issuperset(candidates.words.terms):
        return False
    by_words = _word_evidence(candidates) + 0.3 * said_then
    tenfolds = math.log10(len(candidates.index) / 100)
    if not candidates.has_meaning:
        return bool(by_words.max() >= _WORDS_ALONE + 0.08 * min(tenfolds, 0))
    by_both = candidates.cosine[candidates.numbers] + 0.2 * by_words
    bar = _WORDS_AND_MEANING + 0.05 * tenfolds
    words_bar = _WORDS_DESPITE_MEANING + 0.06 * max(tenfolds - 1, 0)
    return bool(by_both.max() >= bar or by_words.max() >= words_bar)


def _word_evidence(candidates: Candidates) -> Array:
    """Give the share of the prompt that each candidate matches, and a bonus for each rare word."""
    words, among = candidates.words, max(len(candidates.index), _SMALLEST_SAMPLE)
    weights = words.term_weight**2 * idf(words.counts, among) / idf([1], among)
    unknown = sum(term_weight(term) ** 2 for term in words.unknown)
    if not words.is_ascii:  # Most pairs of characters in Chinese straddle two words.
        unknown /= 3
    rare_words = weigh(words.matched[candidates.numbers], weights)
    evidence: Array = rare_words / (weights.sum() + unknown or 1) + 0.08 * np.minimum(rare_words, 4)
    return evidence
