"""Orders the candidates by a weighted sum of their signals."""

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Candidates
from dsh_honcho_sdk._search.cutoff import is_relevant
from dsh_honcho_sdk._search.duplicates import sort_distinct

WEIGHTS = {
    "words": (1.51, 3.27),
    "all_terms": (1.02, 0.27),
    "words_of_question": (1.18, 1.69),
    "words_two_before": (0.79, 1.24),
    "terms_close_by": (1.35, 2.21),
    "terms_around": (1.69, 2.52),
    "words_of_other_side": (0.11, 1.08),
    "label_named": (2.67, 2.52),
    "said_then": (2.59, 3.01),
    "said_soon_after": (3.14, 4.09),
    "tells_when": (1.89, 1.72),
    "asks": (-0.78, -0.59),
    "opens_memory": (1.54, 1.2),
    "prompt": (-0.19, -0.53),
    "note": (1.17, 1.19),
    "meaning": (4.21, 0.0),
    "meaning_before": (1.19, 0.0),
    "meaning_of_other_side": (1.67, 0.0),
    "meaning_in_session": (5.5, 0.0),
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
    kept = is_relevant(candidates, signals["said_then"])
    return sort_distinct(candidates.index, candidates.numbers[kept], scores[kept])[0]
