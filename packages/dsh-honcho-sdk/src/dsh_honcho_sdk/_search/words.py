"""How well each passage, and each conversation, matches the words of a query."""

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._text import analysis, vocabulary

CHATTER = frozenset(analysis.terms(vocabulary.CHATTER, query=True))
_COMMONPLACE = frozenset(analysis.terms(vocabulary.COMMONPLACE, query=True))

_MAX_TERMS = 24  # The rarest. Each has one of 32 bits.
_SPEAKER_PASSAGES = 10
_SATURATION, _LENGTH_PENALTY = 0.9, 0.4  # BM25's k1 and b.


class WordMatch:
    """Arrays by passage number. Sets of terms are bits, which `share` weighs."""

    def __init__(self, index: WordIndex, query: str) -> None:
        self.terms = list(dict.fromkeys(analysis.terms(query, query=True)))
        postings = dict(zip(self.terms, index.postings(self.terms), strict=True))
        known = sorted((t for t in self.terms if len(postings[t])), key=lambda t: len(postings[t]))
        self.used = known[:_MAX_TERMS]
        """The term of each bit."""
        self.unknown = [term for term in self.terms if not len(postings[term])]
        self.known = len(known) / (len(self.terms) or 1)
        """The share of the query's terms that some passage has."""
        self.is_ascii = query.isascii()
        self.counts = [len(postings[term]) for term in self.used]
        self.idf = idf(self.counts, len(index))
        self.term_weight = np.array([term_weight(term) for term in self.used], np.float32)
        self.idf *= self.term_weight
        self.score: Array = np.zeros(len(index), np.float32)
        """BM25, scaled so that the best passage has 1."""
        self.matched: Array = np.zeros(len(index), np.uint32)
        self.in_thread: Array = np.zeros(len(index), np.uint32)
        """By a thread's first passage: the terms that occur anywhere in it."""
        self.labelled: Array = np.zeros(len(index), np.bool_)
        """Whether the query names the passage's label."""

        thread_counts = []
        for bit, term in enumerate(self.used):
            numbers, repeats = unpack(postings[term])
            length = index.attributes["length"][numbers] * (_LENGTH_PENALTY / index.mean_length)
            damping = _SATURATION * (1 - _LENGTH_PENALTY + length)
            self.score[numbers] += self.idf[bit] * repeats / (repeats + damping)
            self.matched[numbers] |= 1 << bit
            threads = index.attributes["thread"][numbers]
            self.in_thread[threads] |= 1 << bit
            thread_counts.append(np.count_nonzero(threads[1:] != threads[:-1]) + 1)
        self.score /= self.score.max() or 1
        self.thread_idf = idf(np.minimum(thread_counts, index.threads), index.threads)
        self.thread_idf *= self.term_weight
        self.speakers: set[int] = set()
        """The terms that label many passages."""
        labels = index.postings([analysis.as_label(term) for term in self.used])
        for term, found in zip(self.used, labels, strict=True):
            self.labelled[unpack(found)[0]] = True
            if len(found) >= max(_SPEAKER_PASSAGES, len(index) // 20):
                self.speakers.add(term)


def term_weight(term: int) -> float:
    """Say how much a term tells of a query's subject, whatever the project."""
    return 0.5 if term in _COMMONPLACE or term in CHATTER else 1.0


def share(bits: Array, weights: Array) -> Array:
    """Give the share of `weights` that each set of terms has."""
    return weigh(bits, weights / (weights.sum() or 1))


def weigh(bits: Array, weights: Array) -> Array:
    """Sum `weights` over each set of terms."""
    as_bytes = bits.astype("<u4").view(np.uint8).reshape(-1, 4)
    each = np.unpackbits(as_bytes, axis=1, count=len(weights), bitorder="little")
    sums: Array = np.einsum("ij,j->i", each, weights)
    return sums


def idf(counts: Array | list[int], among: int) -> Array:
    """Give the inverse document frequency of each count."""
    having = np.array(counts, np.float32)
    weights: Array = np.log1p((among - having + 0.5) / (having + 0.5))
    return weights
