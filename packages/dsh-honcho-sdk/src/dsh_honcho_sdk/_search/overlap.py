"""Ranks passages by the rare terms that they share with a text, without loading the index."""

from sqlite3 import Connection

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.word_index import unpack
from dsh_honcho_sdk._store import passages
from dsh_honcho_sdk._store.passages import TERM_SHIFT

_SLOT_BITS = 20
"""Terms are looked up by this many bits of their hash. A collision only adds a candidate."""
_CHUNK_PASSAGES = 2048
_COMMON = _CHUNK_PASSAGES // 50
"""A term that occurs in more passages of a chunk than this is too common to be worth matching."""


def most_alike(db: Connection, scope: int, postings: bytes, last: int) -> Array:
    """Return the numbers of the other passages that share terms with `postings`, closest first."""
    own = np.frombuffer(postings, "<u8")
    terms = np.unique(own >> TERM_SHIFT)
    # One chunk is a large enough sample to tell common terms from rare ones.
    sample = np.sort(_chunk(db, scope, max(0, last - _CHUNK_PASSAGES) // 2) >> TERM_SHIFT)
    counts = sample.searchsorted(terms, "right") - sample.searchsorted(terms)
    is_rare = counts <= max(_COMMON, counts.min(initial=_CHUNK_PASSAGES))
    terms, counts = terms[is_rare], counts[is_rare]
    weights = np.zeros(2**_SLOT_BITS, np.float32)
    weights[_slots(terms << TERM_SHIFT)] = np.log1p(_CHUNK_PASSAGES / (1 + counts)) ** 4
    may_match = np.zeros(2**16, np.bool_)  # Small enough for the processor's cache.
    may_match[_top_bits(terms << TERM_SHIFT)] = True
    scores = np.zeros(last + _CHUNK_PASSAGES + 1)
    for first in range(0, last + 1, _CHUNK_PASSAGES):
        chunk = _chunk(db, scope, first)
        found = chunk.compress(may_match.take(_top_bits(chunk)))
        scores[first : first + _CHUNK_PASSAGES] = np.bincount(
            unpack(found)[0] - first, weights.take(_slots(found)), _CHUNK_PASSAGES
        )
    scores[unpack(own)[0]] = 0
    scored = np.flatnonzero(scores)
    ranked: Array = scored[np.argsort(-scores[scored])]
    return ranked


def _chunk(db: Connection, scope: int, first: int) -> Array:
    return np.frombuffer(passages.packed_postings(db, scope, first, first + _CHUNK_PASSAGES), "<u8")


def _top_bits(postings: Array) -> Array:
    return postings.view("<u2")[3::4]


def _slots(postings: Array) -> Array:
    return (postings >> 64 - _SLOT_BITS).view(np.int64)
