"""Ranks passages by the rare terms that they share with a text, without loading the index."""

from sqlite3 import Connection

import numpy as np

from dsh_honcho_sdk._search.index import Array, unpack
from dsh_honcho_sdk._store import passages

_SLOT_BITS = 20
"""Terms are looked up by so many bits of their hash. A collision only adds a candidate."""
_CHUNK_PASSAGES = 2048


def most_alike(db: Connection, scope: int, postings: bytes, last: int) -> Array:
    """Give the numbers of the other passages that share terms with `postings`, closest first."""
    own = np.frombuffer(postings, "<u8")
    # One chunk is a large enough sample to tell common terms from rare ones.
    sample = _chunk(db, scope, max(0, last - _CHUNK_PASSAGES) // 2)
    counts = np.bincount(_slots(sample), minlength=2**_SLOT_BITS)
    weights = np.zeros(2**_SLOT_BITS, np.float32)
    weights[_slots(own)] = np.log1p(_CHUNK_PASSAGES / (1 + counts[_slots(own)])) ** 4
    scores = np.zeros(last + _CHUNK_PASSAGES + 1)
    for first in range(0, last + 1, _CHUNK_PASSAGES):
        chunk = _chunk(db, scope, first)
        shared = weights.take(_slots(chunk))
        found = np.flatnonzero(shared)
        scores[first : first + _CHUNK_PASSAGES] = np.bincount(
            _numbers(chunk[found]) - first, shared[found], _CHUNK_PASSAGES
        )
    scores[_numbers(own)] = 0
    ranked: Array = np.argsort(-scores)[: np.count_nonzero(scores)]
    return ranked


def _chunk(db: Connection, scope: int, first: int) -> Array:
    return np.frombuffer(passages.packed_postings(db, scope, first, first + _CHUNK_PASSAGES), "<u8")


def _slots(postings: Array) -> Array:
    return (postings >> 64 - _SLOT_BITS).view(np.int64)


def _numbers(postings: Array) -> Array:
    return unpack(postings)[0]
