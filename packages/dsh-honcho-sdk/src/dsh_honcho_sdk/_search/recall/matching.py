"""BM25 over whole exchanges, their passages and their sessions."""

import math
from collections import Counter
from collections.abc import Set

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.recall.exchanges import Exchanges
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._search.words import query_postings, term_weight

_SMALLEST_SAMPLE = 50
"""In a project with fewer exchanges, no term would look rare."""


class ExchangeMatch:
    """How well each exchange matches a text. A term that only one exchange has weighs 1.

    It uses the text's `most` rarest terms. `seen` are those that the current session has used.
    """

    def __init__(
        self, index: WordIndex, table: Exchanges, text: str, most: int, seen: Set[int] = frozenset()
    ) -> None:
        postings, counts = query_postings(index, text)
        known = sorted((t for t in postings if len(postings[t])), key=lambda t: len(postings[t]))
        self.weights: dict[int, float] = {}
        self.by_passage: Array = np.zeros(len(index), np.float32)
        self.by_exchange: Array = np.zeros(len(table), np.float32)
        self.by_unseen_terms: Array = np.zeros(len(table), np.float32)
        self.by_session: Array = np.zeros(len(table), np.float32)
        """Indexed by `Exchanges.session`."""
        self.shared: Array = np.zeros(len(table), np.float32)
        """The weight of the terms that each exchange has, without those that any request has."""
        self.shared_unseen: Array = np.zeros(len(table), np.float32)
        self._index, self._table = index, table
        self._damping = 1.2 * (0.3 + 0.7 * table.length / max(1, table.length.mean()))
        self._session_damping = 0.5 + 0.05 * np.bincount(table.session)
        for term in known[:most]:
            self._add(term, postings[term], counts, is_seen=term in seen)
        unknown = sum(term_weight(term) for term in postings if not len(postings[term]))
        # Most pairs of characters in Chinese straddle two words, and so are unknown.
        unknown *= (0.5 if text.isascii() else 0.25) * min(1, most / max(1, len(known)))
        self.total = sum(self.weights.values()) + unknown + 0.3
        """The weight of the whole text, of which a perfect match would have nearly all."""

    def _add(self, term: int, postings: Array, counts: Counter[int], *, is_seen: bool) -> None:
        index, table = self._index, self._table
        numbers, repeats = unpack(postings)
        holders = table.of_passage[numbers]
        starts = np.flatnonzero(np.diff(holders, prepend=-1))
        rows, frequency = holders[starts], np.add.reduceat(repeats, starts)

        among = max(len(table), _SMALLEST_SAMPLE)
        idf = math.log1p(max(among - len(rows) + 0.5, 0.5) / (len(rows) + 0.5))
        weight = idf / math.log1p(among / 1.5) * term_weight(term)
        self.weights[term] = weight = weight * (1 + 0.3 * math.log(counts[term]))

        length = index.attributes["length"][numbers] / index.mean_length
        self.by_passage[numbers] += weight * repeats / (repeats + 0.9 * (0.6 + 0.4 * length))
        scores = weight * frequency / (frequency + self._damping[rows])
        self.by_exchange[rows] += scores
        specific = weight * (term_weight(term) == 1)
        self.shared[rows] += specific
        if not is_seen:
            self.by_unseen_terms[rows] += scores
            self.shared_unseen[rows] += specific
        in_session = np.bincount(table.session[rows], minlength=len(self._session_damping))
        self.by_session[: len(in_session)] += (
            weight * in_session / (in_session + self._session_damping)
        )
