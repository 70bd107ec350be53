"""Scores passages against the words of a query, with the BM25 ranking function."""

import re
from collections import Counter

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.word_forms import other_forms
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._text import analysis, vocabulary

_GENERIC_TERMS = frozenset(
    analysis.terms(vocabulary.CHATTER, query=True)
    + analysis.terms(vocabulary.COMMONPLACE, query=True)
)

_MAX_TERMS = 24  # Only the rarest terms are used. Each takes one bit of a 32-bit mask.
_SPEAKER_PASSAGES = 10
_ASIDE = 0.3
"""If a query has a question among other sentences, terms outside it get this weight."""
_QUESTION = re.compile(
    r"(?:^|(?<=[.?!]\s)|(?<=[\n。？！]))(?:[^.?!\n。？！]|[.?!](?=\w)){1,400}[?？]"
)
_REFERS_BACK = re.compile(
    r"\b(?:this|these|that|it|similar|same|here|above|wrong)\b|[这它]|类似|上面", re.IGNORECASE
)
"""Matches a question that refers to nearby sentences, such as "have we seen this error?"."""
_K1, _B = 0.9, 0.4  # BM25's term saturation and length normalization.


class QueryTerms:
    """The terms of a query, and how common each is in the index.

    If the index has a word only in another form, such as another inflection or the correct
    spelling, the term of that form is used instead.
    """

    def __init__(self, index: WordIndex, query: str) -> None:
        self._index = index
        self.repeats = repeats = Counter(analysis.terms(query, query=True))
        """How often the query has each term."""
        self.written = set(repeats)
        """The terms in the forms that the query has."""
        self.passages = passages = dict(zip(repeats, index.counts(list(repeats)), strict=True))
        """How many passages have each term."""
        self._other_forms: dict[int, Array] = {}
        self.written_as: dict[int, int] = {}
        """The query's own term for each other form that is used."""
        for term, (form, postings) in other_forms(index, query, passages).items():
            times, self.written_as[form] = repeats.pop(term), term
            del passages[term]
            repeats[form] += times
            passages[form], self._other_forms[form] = len(postings), postings
        self.known = sorted(filter(passages.get, passages), key=passages.__getitem__)
        """The terms that some passage has, rarest first."""

    def postings(self, terms: list[int]) -> list[Array]:
        found = zip(terms, self._index.postings(terms), strict=True)
        return [self._other_forms.get(term, postings) for term, postings in found]


class WordMatch:
    """How well each passage matches a query's terms.

    The arrays are indexed by passage number, and are all zeros until `score_passages` is called.
    In `matched`, bit N is set if the passage has the term `used[N]`.
    """

    def __init__(self, index: WordIndex, query: str) -> None:
        self._index, self._terms = index, QueryTerms(index, query)
        self.used = self._terms.known[:_MAX_TERMS]
        """The query terms that are scored, rarest first."""
        self.known = len(self._terms.known) / (len(self._terms.passages) or 1)
        """The fraction of the query's terms that occur anywhere in the index."""
        self.idf = idf([self._terms.passages[term] for term in self.used], len(index))
        self.idf *= [term_weight(term) for term in self.used]
        self.question = _question(query)
        asked = set(analysis.terms(self.question, query=True))
        aside = self._terms.written - asked if asked else ()
        self.idf *= [_ASIDE if term in aside else 1 for term in self.used]
        self.score: Array = np.zeros(len(index), np.float32)
        """BM25, scaled so that the best passage has 1."""
        self.matched: Array = np.zeros(len(index), np.uint32)
        self.labelled: Array = np.zeros(len(index), np.bool_)
        """Whether the passage starts with a label, such as "Ada: ", that the query mentions."""
        self.speakers: set[int] = set()
        """The query terms that start so many passages as a label that they are probably speakers.
        """
        labels = index.postings([analysis.as_label(term) for term in self.used])
        for term, found in zip(self.used, labels, strict=True):
            if len(found):
                self.labelled[unpack(found)[0]] = True
            if len(found) >= max(_SPEAKER_PASSAGES, len(index) // 20):
                self.speakers.add(term)

    def score_passages(self) -> None:
        index = self._index
        for bit, postings in enumerate(self._terms.postings(self.used)):
            numbers, repeats = unpack(postings)
            np.add.at(self.score, numbers, self.idf[bit] * bm25(index, numbers, repeats))
            self.matched[numbers] |= 1 << bit
        self.score /= self.score.max() or 1


def bm25(index: WordIndex, numbers: Array, repeats: Array) -> Array:
    """Score, from 0 to 1, the passages `numbers` that have a term `repeats` times."""
    frequency = repeats.astype(np.float32)
    damping = index.attributes["length"].take(numbers) * np.float32(_K1 * _B / index.mean_length)
    scores: Array = frequency / (frequency + damping + _K1 * (1 - _B))
    return scores


def _question(query: str) -> str:
    """Return the sentences of `query` that are questions, or "" if they make no sense alone."""
    question = " ".join(_QUESTION.findall(query))
    key_terms = {term for term in analysis.terms(question, query=True) if term_weight(term) == 1}
    return question if len(key_terms) >= 2 and not _REFERS_BACK.search(question) else ""


def term_weight(term: int) -> float:
    """Return the factor for a term's IDF: 0.5 for small talk and generic words, and otherwise 1."""
    return 0.5 if term in _GENERIC_TERMS else 1.0


def share(bits: Array, weights: Array) -> Array:
    """For each bit mask of terms, return its terms' fraction of the total of `weights`."""
    return weigh(bits, weights / (weights.sum() or 1))


def weigh(bits: Array, weights: Array) -> Array:
    """Sum the weights of the terms in each bit mask."""
    as_bytes = bits.astype("<u4").view(np.uint8).reshape(-1, 4)
    each = np.unpackbits(as_bytes, axis=1, count=len(weights), bitorder="little")
    sums: Array = np.einsum("ij,j->i", each, weights)
    return sums


def idf(counts: Array | list[int], total: int) -> Array:
    """Return the inverse document frequency of each count."""
    frequency = np.array(counts, np.float32)
    weights: Array = np.log1p((total - frequency + 0.5) / (frequency + 0.5))
    return weights
