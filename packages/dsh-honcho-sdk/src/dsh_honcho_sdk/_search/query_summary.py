"""Shortens a query before it is embedded, because the model's time grows with each word."""

import re
from collections.abc import Mapping, Set

from dsh_honcho_sdk._text.analysis import terms

_WHOLE_CHARS, _WHOLE_WORDS = 160, 14
SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|\n+|(?<=[。？！；])")


def summarize_query(
    query: str, weights: Mapping[int, float], speakers: Set[int] = frozenset()
) -> str:
    """Return `query` if it is short, or else the key words of its most informative sentences.

    `weights` gives the weight of each query term. The terms in `speakers` are left out, because a
    speaker's name would dominate the vector.
    """
    if len(query) > _WHOLE_CHARS:

        def density(sentence: str) -> float:
            found = weights.keys() & terms(sentence, query=True, as_english=True)
            weight = sum(weights[term] for term in found)
            is_prose = sum(map(str.isalpha, sentence)) > 0.7 * len(sentence)
            return float(weight / (len(sentence) + 40) ** 0.5 * (1 if is_prose else 0.3))

        query = " ".join(sorted(SENTENCE_END.split(query), key=density, reverse=True))
    words = query.split()
    if speakers:
        words = [word for word in words if speakers.isdisjoint(terms(word))]
    if len(words) > _WHOLE_WORDS:
        words = [word for word in words[: 4 * _WHOLE_WORDS] if terms(word)]
    return " ".join(words)
