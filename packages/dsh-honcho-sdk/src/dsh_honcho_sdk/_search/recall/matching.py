"""BM25 over whole exchanges, their passages and their sessions."""

import itertools
import math
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.recall.exchanges import Exchanges
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._search.words import QueryTerms, bm25, term_weight
from dsh_honcho_sdk._text import analysis

_SMALLEST_SAMPLE = 50
"""IDF assumes at least this many exchanges, or no term would look rare in a small project."""
_UNKNOWN_WORD, _UNKNOWN_PAIR = 0.5, 0.4
"""The weight of a word, and of a pair of characters, that no exchange has."""
_UNSPACED_SHARE = 0.75
"""The share of the weight that a full match reaches in a script without spaces.

Many character pairs there span two words, and so do not match.
"""
_FEWEST_TERMS, _MOST_POSTINGS = 6, 60_000
"""Limits on the terms scored. In a large project, common terms cost most and help least."""


class _Term(NamedTuple):
    """Where one term of the text occurs."""

    written: int
    """The term as the text has it. The index may have it only in another form."""
    weight: float
    topicality: float
    """From 0 to 1: how often replies use the term, especially when their prompts do."""
    is_specific: bool
    is_seen: bool
    numbers: Array
    repeats: Array
    """How often each passage of `numbers` has it."""
    rows: Array
    starts: Array
    """The position in `numbers` at which each exchange of `rows` starts."""
    in_reply: Array
    """For each exchange of `rows`: whether its reply has the term, or it has no reply."""


class ExchangeMatch:
    """How well each exchange matches a text. A term that only one exchange has weighs 1.

    It uses the text's `most` rarest terms. `seen` are those that the current session has used.
    Each array is computed on first use, because most callers need only one.
    """

    def __init__(
        self, index: WordIndex, table: Exchanges, text: str, most: int, seen: Set[int] = frozenset()
    ) -> None:
        terms = QueryTerms(index, text)
        known = terms.known
        self.weights: dict[int, float] = {}
        self._index, self._table = index, table
        self._terms: list[_Term] = []
        costs = itertools.accumulate(terms.passages[term] for term in known)
        most = min(most, max(_FEWEST_TERMS, sum(cost <= _MOST_POSTINGS for cost in costs)))
        for term, postings in zip(known, terms.postings(known[:most]), strict=False):
            self._add(term, postings, terms, is_seen=term in seen)
        runs, words = analysis.split(text)
        unknown = _unknown_weight(words, terms.passages.keys() - known, known)
        unknown *= min(1, most / max(1, len(known)))
        self.total = sum(self.weights.values()) + unknown + 0.3
        """The weight of the whole text."""
        self.attainable = self.total * (_UNSPACED_SHARE if runs else 1)
        """About the weight that a full match has."""

    @property
    def seen_share(self) -> float:
        """The share of the text's weight that is in terms which the session has used."""
        return sum(term.weight for term in self._terms if term.is_seen) / self.total

    def shared_terms(self, rows: Sequence[int]) -> list[list[int]]:
        """List, for each of `rows`, the terms that count towards `shared`, highest weight first."""
        wanted, found = np.array(rows, np.intp), [list[int]() for _ in rows]
        for term in sorted(self._terms, key=lambda term: -term.weight):
            if term.is_specific:
                nearest = term.rows.take(term.rows.searchsorted(wanted), mode="clip")
                for terms in itertools.compress(found, (nearest == wanted).tolist()):
                    terms.append(term.written)
        return found

    @cached_property
    def by_passage(self) -> Array:
        scores = np.zeros(len(self._index), np.float32)
        for term in self._terms:
            own = term.weight * bm25(self._index, term.numbers, term.repeats)
            np.add.at(scores, term.numbers, own)
        return scores

    @cached_property
    def by_exchange(self) -> Array:
        return self._sum(self._exchange_scores)

    @cached_property
    def by_unseen_terms(self) -> Array:
        return self._sum(pair for pair in self._exchange_scores if not pair[0].is_seen)

    @cached_property
    def by_topical_terms(self) -> Array:
        """Like `by_exchange`, but the user's habitual phrases and boilerplate count for little."""
        return self._sum((t, scores * t.topicality) for t, scores in self._exchange_scores)

    @cached_property
    def by_rare_terms(self) -> Array:
        """Like `by_exchange`, but one rare term counts for more than many common ones."""
        return self._sum((t, scores * t.weight**2) for t, scores in self._exchange_scores)

    @cached_property
    def shared_by_reply(self) -> Array:
        """The weight of the terms that each exchange's reply has."""
        return self._sum((term, term.weight * term.in_reply) for term in self._terms)

    @cached_property
    def shared(self) -> Array:
        """The total weight of the text's terms in each exchange, without generic terms."""
        return self._sum((term, term.weight) for term in self._terms if term.is_specific)

    @cached_property
    def shared_unseen(self) -> Array:
        return self._sum((t, t.weight) for t in self._terms if t.is_specific and not t.is_seen)

    @cached_property
    def by_session(self) -> Array:
        """The score of each session, indexed by `Exchanges.session`."""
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
        damping, scores = 1.2 * (0.3 + 0.7 * length / self._table.mean_length), []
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

    def _add(self, term: int, postings: Array, terms: QueryTerms, *, is_seen: bool) -> None:
        table = self._table
        numbers, repeats = unpack(postings)
        holders = table.of_passage.take(numbers)
        starts = np.flatnonzero(np.concatenate(([True], holders[1:] != holders[:-1])))
        rows = holders.take(starts).astype(np.intp)

        reply = table.reply.take(rows)
        in_prompt = numbers.take(starts) < reply
        in_reply = numbers.take(np.append(starts[1:], len(numbers)) - 1) >= reply
        # A habitual phrase is in many prompts and few replies. A rare term is seldom one.
        in_replies = (np.count_nonzero(in_reply) + 1) / (len(rows) + 1)
        echoed = (np.count_nonzero(in_prompt & in_reply) + 1) / (np.count_nonzero(in_prompt) + 1.5)
        topicality = float(in_replies * echoed)

        among = max(len(table), _SMALLEST_SAMPLE)
        idf = math.log1p(max(among - len(rows) + 0.5, 0.5) / (len(rows) + 0.5))
        weight = idf / math.log1p(among / 1.5) * term_weight(term)
        self.weights[term] = weight = weight * (1 + 0.3 * math.log(terms.repeats[term]))

        written, is_specific = terms.written_as.get(term, term), term_weight(term) == 1
        self._terms.append(
            _Term(
                written,
                weight,
                topicality,
                is_specific,
                is_seen,
                numbers,
                repeats,
                rows,
                starts,
                in_reply,
            )
        )


def _unknown_weight(written: Sequence[str], unknown: Set[int], known: Sequence[int]) -> float:
    """Weigh the terms that the project lacks. They suggest that the text is on another subject."""
    words = {term for word in written for term in analysis.word_terms(word)}
    # Most character pairs span two words. If no pair is known, the project has no text in this
    # language, which says nothing about the subject.
    of_pair = 0 if words.issuperset(known) else _UNKNOWN_PAIR
    return sum(
        term_weight(term) * (_UNKNOWN_WORD if term in words else of_pair) for term in unknown
    )
