"""Shortens a query before it is embedded, because the model's time grows with each word."""

import re

from dsh_honcho_sdk._search.words import WordMatch
from dsh_honcho_sdk._text.analysis import terms

_WHOLE_CHARS, _WHOLE_WORDS = 160, 14
_SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|\n+|(?<=[。？！；])")


def summarize_query(query: str, match: WordMatch) -> str:
    """Return `query` if it is short, or else the key words of its best-matching sentence.

    Speakers' names are left out, because they would dominate the vector.
    """
    if len(query) > _WHOLE_CHARS:
        weights = dict(zip(match.used, match.idf.tolist(), strict=True))

        def total_idf(sentence: str) -> float:
            return sum(weights.get(term, 0.0) for term in set(terms(sentence, query=True)))

        query = max(_SENTENCE_END.split(query), key=total_idf)
    words = query.split()
    if match.speakers:
        words = [word for word in words if match.speakers.isdisjoint(terms(word))]
    if len(words) > _WHOLE_WORDS:
        words = [word for word in words[: 4 * _WHOLE_WORDS] if terms(word)]
    return " ".join(words)
