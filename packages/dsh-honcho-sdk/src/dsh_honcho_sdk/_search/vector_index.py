"""The vector index: finds the passages of one scope that are closest to a query in meaning."""

from sqlite3 import Connection

import numpy as np

from dsh_honcho_sdk._search.arrays import Array, padded
from dsh_honcho_sdk._store import progress, segments, vectors
from dsh_honcho_sdk._store.segment_format import read_signs, read_vectors, sign_bits, unpack_signs

_VECTORS_AT_ONCE = 2**14
"""Vectors loaded per step; few enough not to delay a recall."""
_GROWTH = 2**12
"""The arrays grow by multiples of this, so that a new turn seldom has to copy them."""


class VectorIndex:
    """Holds each passage's vector in memory with one bit per dimension (binary quantization).

    The bits select candidates, whose cosines are then computed from the vectors in the store.
    Results are indexed by passage number. Their `size` must exceed every passage number.
    """

    def __init__(self, scope: int) -> None:
        self._scope = scope
        self._signs: list[Array] = []
        """One array for each 64 dimensions, indexed by passage number."""
        self._is_loaded: Array = np.zeros(0, np.bool_)
        self._loaded_ranges: list[progress.Range] = []
        """The ranges of passages that had a vector when loading last finished."""

    def __bool__(self) -> bool:
        return bool(self._signs)

    def load(self, db: Connection, model: int) -> bool:
        """Load the sign bits of new vectors: all from segments, and a batch of the newest others.

        Return whether more remain to be loaded.
        """
        embedded = progress.done(db, self._scope, vectors.job(model))
        if embedded == self._loaded_ranges:
            return False
        self._is_loaded = padded(self._is_loaded, embedded[-1][1] + 1)
        is_new = np.zeros_like(self._is_loaded)
        for first, last in embedded:
            is_new[first : last + 1] = ~self._is_loaded[first : last + 1]
        for segment in segments.of_scope(db, self._scope).values():
            span = slice(segment.first, segment.last + 1)
            if is_new[span].any() and (packed := segments.signs(db, segment, model).get(model)):
                self._is_loaded = padded(self._is_loaded, span.stop)
                self._set(span, unpack_signs(packed, segment))
                self._is_loaded[span], is_new[span] = True, False
        new = np.flatnonzero(is_new)
        step = new[-_VECTORS_AT_ONCE:]
        self._set(*read_signs(db, self._scope, model, step.tolist()))
        self._is_loaded[step] = True
        if len(step) == len(new):
            self._loaded_ranges = embedded
        return len(step) < len(new)

    def remove(self, numbers: list[int]) -> None:
        for column in self._signs:
            column[[number for number in numbers if number < len(column)]] = 0

    def matching_signs(self, vector: Array, size: int) -> Array:
        """Count the signs that each passage shares with `vector`: a fast, rough similarity."""
        shared = np.zeros(size, np.uint16)
        for column, bits in zip(self._signs, ~sign_bits(vector[None])[0], strict=False):
            shared[: len(column)] += np.bitwise_count(column[:size] ^ bits)
        shared[: len(self._is_loaded)] *= self._is_loaded
        return shared

    def read(self, db: Connection, model: int, numbers: Array) -> tuple[Array, Array]:
        """Return those of `numbers` that have a vector, and a matrix of their unit vectors."""
        found, stored = read_vectors(db, self._scope, model, numbers.tolist())
        matrix = stored.astype(np.float32)
        matrix /= np.maximum(np.sqrt(np.vecdot(matrix, matrix)), 1)[:, None]
        return found, matrix

    def _set(self, numbers: Array | slice, signs: Array) -> None:
        if signs.size:
            columns = self._signs or [np.zeros(0, np.uint64)] * signs.shape[1]
            size = -(-len(self._is_loaded) // _GROWTH) * _GROWTH
            self._signs = [padded(column, size) for column in columns]
            for column, bits in zip(self._signs, signs.T, strict=True):
                column[numbers] = bits
