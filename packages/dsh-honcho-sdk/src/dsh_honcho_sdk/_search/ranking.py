"""Orders the candidates by a weighted sum of their signals."""

import numpy as np

from dsh_honcho_sdk._search import relevance
from dsh_honcho_sdk._search.candidates import Candidates
from dsh_honcho_sdk._search.index import Array
from dsh_honcho_sdk._search.repeats import in_order

WEIGHTS = {
    "words": (1.04, 2.09),
    "all_terms": (1.51, 1.02),
    "words_of_question": (1.52, 2.2),
    "words_two_before": (0.28, 0.64),
    "terms_close_by": (0.9, 2.0),
    "terms_around": (1.34, 1.11),
    "terms_in_session": (0.15, 1.59),
    "label_named": (2.84, 2.53),
    "said_then": (2.56, 2.99),
    "said_soon_after": (3.05, 3.88),
    "tells_when": (1.69, 1.72),
    "dated": (0.13, 0.03),
    "asks": (-0.69, -0.53),
    "answers": (-0.04, 0.15),
    "personal": (0.24, 0.06),
    "opens_session": (-0.09, 0.22),
    "note": (1.55, 1.4),
    "length": (0.17, 0.21),
    "meaning": (4.61, 0.0),
    "meaning_before": (2.02, 0.0),
    "meaning_after": (0.42, 0.0),
    "meaning_in_session": (5.52, 0.0),
}
"""For a search with meaning, and for one by words alone. `python -m evaluation.fit` gives them.

A score is the logarithm of the odds that a passage is the one wanted, up to a constant.
"""

_RECALL_RANGE = 6.0
"""Automatic recall spends no tokens on a passage that scores this much below the best."""


def rank(candidates: Candidates, *, unasked: bool) -> Array:
    """Give the numbers of the passages that bear on the query, best first."""
    signals, column = candidates.signals(), 0 if candidates.has_meaning else 1
    scores = np.zeros(len(candidates.numbers))
    for name, values in signals.items():
        scores += WEIGHTS[name][column] * values
    kept = relevance.found(candidates, signals["said_then"])
    if unasked and kept.any():
        kept &= relevance.worth_recalling(candidates, signals["said_soon_after"])
        kept &= scores >= scores.max() - _RECALL_RANGE
    return in_order(candidates.index, candidates.numbers[kept], scores[kept])[0]
