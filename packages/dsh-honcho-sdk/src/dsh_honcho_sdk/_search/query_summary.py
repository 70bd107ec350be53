"""The few words of a query that are worth embedding. The model's time grows with each."""

import re

from dsh_honcho_sdk._search.words import WordMatch
from dsh_honcho_sdk._text.analysis import terms

_WHOLE_CHARS, _WHOLE_WORDS = 160, 14
_SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|\n+|(?<=[。？！；])")


def summarize_query(query: str, match: WordMatch) -> str:
    """Give `query` if it is short; else the sentence that memory knows most about, tersely.

    The names of speakers are left out, as they would drown out the rest.
    """
    if len(query) > _WHOLE_CHARS:
        weights = dict(zip(match.used, match.idf.tolist(), strict=True))

        def known(sentence: str) -> float:
            return sum(weights.get(term, 0.0) for term in set(terms(sentence, query=True)))

        query = max(_SENTENCE_END.split(query), key=known)
    words = query.split()
    if match.speakers:
        words = [word for word in words if match.speakers.isdisjoint(terms(word))]
    if len(words) > _WHOLE_WORDS:
        words = [word for word in words[: 4 * _WHOLE_WORDS] if terms(word)]
    return " ".join(words)
