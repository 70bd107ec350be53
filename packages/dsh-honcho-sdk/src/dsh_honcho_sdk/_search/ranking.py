"""Orders the candidates by a weighted sum of their signals."""

import numpy as np

from dsh_honcho_sdk._search import relevance
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Candidates
from dsh_honcho_sdk._search.duplicates import sort_distinct

WEIGHTS = {
    "words": (1.28, 2.38),
    "all_terms": (1.98, 1.4),
    "words_of_question": (1.65, 2.19),
    "words_two_before": (0.64, 0.85),
    "terms_close_by": (0.54, 1.63),
    "terms_around": (1.08, 1.23),
    "terms_in_session": (1.41, 2.25),
    "words_of_other_side": (0.69, 1.45),
    "label_named": (2.71, 2.41),
    "said_then": (2.58, 2.78),
    "said_soon_after": (2.93, 3.34),
    "tells_when": (1.59, 1.68),
    "dated": (0.12, 0.02),
    "asks": (-0.63, -0.47),
    "answers": (0.13, 0.23),
    "personal": (0.44, 0.28),
    "opens_session": (0.87, 0.89),
    "prompt": (0.49, -0.02),
    "note": (1.34, 1.4),
    "meaning": (4.32, 0.0),
    "meaning_before": (1.45, 0.0),
    "meaning_after": (0.93, 0.0),
    "meaning_of_other_side": (3.49, 0.0),
    "meaning_in_session": (3.9, 0.0),
}
"""Each signal's weight with and without embeddings, as fitted by `python -m evaluation.fit`.

A score is the log-odds that a passage is the one wanted, up to a constant.
"""


def rank(candidates: Candidates) -> Array:
    """Return the numbers of the passages that are relevant to the query, best first."""
    signals, column = candidates.signals(), 0 if candidates.has_meaning else 1
    scores = np.zeros(len(candidates.numbers))
    for name, values in signals.items():
        scores += WEIGHTS[name][column] * values
    kept = relevance.is_relevant(candidates, signals["said_then"])
    return sort_distinct(candidates.index, candidates.numbers[kept], scores[kept])[0]
