"""BM25 over whole exchanges, their passages and their sessions."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.recall.exchanges import Exchanges
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._search.words import query_postings, term_weight
from dsh_honcho_sdk._text import analysis

_CJK = re.compile(r"[\u3040-\u9fff]+")
_SMALLEST_SAMPLE = 50
"""In a project with fewer exchanges, no term would look rare."""
_FEWEST_TERMS, _MOST_POSTINGS = 6, 60_000
"""In a large project, the commonest terms would take most of the time and say the least."""


class _Term(NamedTuple):
    """Where one term of the text occurs."""

    weight: float
    is_specific: bool
    is_seen: bool
    numbers: Array
    repeats: Array
    """How often each passage of `numbers` has it."""
    rows: Array
    starts: Array
    """The position in `numbers` at which each exchange of `rows` starts."""


class ExchangeMatch:
    """How well each exchange matches a text. A term that only one exchange has weighs 1.

    It uses the text's `most` rarest terms. `seen` are those that the current session has used.
    Each array is computed on first use, because most callers need only one.
    """

    def __init__(
        self, index: WordIndex, table: Exchanges, text: str, most: int, seen: Set[int] = frozenset()
    ) -> None:
        postings, counts = query_postings(index, text)
        known = sorted((t for t in postings if len(postings[t])), key=lambda t: len(postings[t]))
        self.weights: dict[int, float] = {}
        self._index, self._table = index, table
        self._terms: list[_Term] = []
        costs = itertools.accumulate(len(postings[term]) for term in known)
        most = min(most, max(_FEWEST_TERMS, sum(cost <= _MOST_POSTINGS for cost in costs)))
        for term in known[:most]:
            self._add(term, postings[term], counts, is_seen=term in seen)
        unknown = _unknown_weight(text, postings.keys() - known, known)
        unknown *= min(1, most / max(1, len(known)))
        self.total = sum(self.weights.values()) + unknown + 0.3
        """The weight of the whole text, of which a perfect match would have nearly all."""

    @cached_property
    def by_passage(self) -> Array:
        scores, lengths = np.zeros(len(self._index), np.float32), self._index.attributes["length"]
        for term in self._terms:
            repeats = term.repeats.astype(np.float32)
            damping = lengths.take(term.numbers) * np.float32(0.9 * 0.4 / self._index.mean_length)
            np.add.at(scores, term.numbers, term.weight * repeats / (repeats + damping + 0.9 * 0.6))
        return scores

    @cached_property
    def by_exchange(self) -> Array:
        return self._sum(self._exchange_scores)

    @cached_property
    def by_unseen_terms(self) -> Array:
        return self._sum(pair for pair in self._exchange_scores if not pair[0].is_seen)

    @cached_property
    def shared(self) -> Array:
        """The weight of the terms that each exchange has, without those that any request has."""
        return self._sum((term, term.weight) for term in self._terms if term.is_specific)

    @cached_property
    def shared_unseen(self) -> Array:
        return self._sum((t, t.weight) for t in self._terms if t.is_specific and not t.is_seen)

    @cached_property
    def by_session(self) -> Array:
        """Indexed by `Exchanges.session`."""
        session = self._table.session
        damping = 0.5 + 0.05 * np.bincount(session)
        scores = np.zeros(len(damping), np.float32)
        for term in self._terms:
            exchanges = np.bincount(session.take(term.rows), minlength=len(damping))
            scores += term.weight * exchanges / (exchanges + damping)
        return scores

    @cached_property
    def _exchange_scores(self) -> list[tuple[_Term, Array]]:
        length = self._table.length
        damping, scores = 1.2 * (0.3 + 0.7 * length / max(1, length.mean())), []
        for term in self._terms:
            frequency = np.add.reduceat(term.repeats, term.starts).astype(np.float32)
            scores.append((term, term.weight * frequency / (frequency + damping.take(term.rows))))
        return scores

    def _sum(self, scores: Iterable[tuple[_Term, Array | float]]) -> Array:
        """Add up, for each exchange, the scores of the terms that it has."""
        total = np.zeros(len(self._table), np.float32)
        for term, values in scores:
            np.add.at(total, term.rows, np.asarray(values, np.float32))
        return total

    def _add(self, term: int, postings: Array, counts: Counter[int], *, is_seen: bool) -> None:
        table = self._table
        numbers, repeats = unpack(postings)
        holders = table.of_passage.take(numbers)
        starts = np.flatnonzero(np.concatenate(([True], holders[1:] != holders[:-1])))
        rows = holders.take(starts).astype(np.intp)

        among = max(len(table), _SMALLEST_SAMPLE)
        idf = math.log1p(max(among - len(rows) + 0.5, 0.5) / (len(rows) + 0.5))
        weight = idf / math.log1p(among / 1.5) * term_weight(term)
        self.weights[term] = weight = weight * (1 + 0.3 * math.log(counts[term]))

        is_specific = term_weight(term) == 1
        self._terms.append(_Term(weight, is_specific, is_seen, numbers, repeats, rows, starts))


def _unknown_weight(text: str, unknown: Set[int], known: Sequence[int]) -> float:
    """Weigh the terms that the project lacks. They suggest that the text is on another subject."""
    words = set(analysis.terms(_CJK.sub(" ", text), query=True))
    # Most pairs of characters straddle two words. If no pair is known, only the language is new.
    of_pair = 0 if words.issuperset(known) else 0.15
    return sum(term_weight(term) * (0.5 if term in words else of_pair) for term in unknown)
