"""The vector index: finds the passages of one scope that are closest to a query in meaning."""

from sqlite3 import Connection

import numpy as np

from dsh_honcho_sdk._search.arrays import Array, padded
from dsh_honcho_sdk._store import vectors

_VECTORS_AT_ONCE = 2**14
"""Vectors loaded per step; few enough not to delay a recall."""


class VectorIndex:
    """Holds each passage's vector in memory with one bit per dimension (binary quantization).

    The bits select candidates, whose cosines are then computed from the vectors in the store.
    Results are indexed by passage number. Their `size` must exceed every passage number.
    """

    def __init__(self, scope: int) -> None:
        self._scope = scope
        self._signs: list[Array] = []
        """One array for each 64 dimensions, indexed by passage number."""
        self.last_embedded = 0
        """The number of the last passage whose vector is loaded. Passages are embedded in order."""

    def load(self, db: Connection, model: int) -> bool:
        """Load the next new vectors from the store, and return whether there may be more."""
        rows = vectors.after(db, model, self._scope, self.last_embedded, _VECTORS_AT_ONCE)
        if rows:
            numbers, matrix = _to_matrix(rows)
            new_signs = _sign_bits(matrix).T
            columns = self._signs or [np.zeros(0, np.uint64)] * len(new_signs)
            self._signs = [padded(column, numbers[-1] + 1) for column in columns]
            for column, bits in zip(self._signs, new_signs, strict=True):
                column[numbers] = bits
            self.last_embedded = numbers[-1]
        return len(rows) == _VECTORS_AT_ONCE

    def remove(self, numbers: list[int]) -> None:
        loaded = [number for number in numbers if number <= self.last_embedded]
        for column in self._signs:
            column[loaded] = 0

    def matching_signs(self, vector: Array, size: int) -> Array:
        """Count the signs that each passage shares with `vector`: a fast, rough similarity."""
        shared = np.zeros(size, np.uint16)
        for column, bits in zip(self._signs, ~_sign_bits(vector[None])[0], strict=False):
            shared[1 : len(column)] += np.bitwise_count(column[1:] ^ bits)
        return shared

    def cosines(
        self, db: Connection, model: int, vector: Array, size: int, numbers: Array
    ) -> Array:
        """Return the cosine of `vector` with each passage in `numbers`, and 0 for all others."""
        cosines = np.zeros(size, np.float32)
        if rows := vectors.of_passages(db, model, self._scope, numbers.tolist()):
            found, matrix = _to_matrix(rows)
            matrix = matrix.astype(np.float32)
            norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
            cosines[found] = np.einsum("ij,j->i", matrix, vector) / np.maximum(norms, 1)
        return cosines


def _to_matrix(rows: list[tuple[int, bytes]]) -> tuple[list[int], Array]:
    numbers, packed = zip(*rows, strict=True)
    return list(numbers), np.frombuffer(b"".join(packed), np.int8).reshape(len(rows), -1)


def _sign_bits(matrix: Array) -> Array:
    """Pack the signs of each row into 64-bit integers, dropping any dimensions left over."""
    dimensions = matrix.shape[1] // 64 * 64
    return np.packbits(matrix[:, :dimensions] > 0, axis=1).view(np.uint64)
