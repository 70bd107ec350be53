"""One project's index, held in arrays and kept in step with the store."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dsh_honcho_sdk._store.passages import ATTRIBUTES, COUNT_BITS, NUMBER_BITS, TERM_SHIFT

Array = NDArray[Any]

_ATTRIBUTES = np.dtype([(name, "<" + code) for name, code in ATTRIBUTES.items()])
_BATCH = 4096
_VECTORS_AT_ONCE = 2**14
"""So many take too little time for a prompt to notice."""
_MAX_RECENT_POSTINGS = 2**16


class Index:
    """Passages by number. Number 0, and that of a removed passage, is an empty passage."""

    def __init__(self, scope: int) -> None:
        self.scope = scope
        self.attributes: dict[str, Array] = {
            name: np.zeros(1, _ATTRIBUTES[name]) for name in ATTRIBUTES
        }
        self.following: Array = np.zeros(1, np.uint32)
        """The inverse of the `previous` fact."""
        self.mean_length, self.threads = 1.0, 1
        # Two sorted runs, so that a new turn does not sort the whole project again.
        self._settled: Array = np.zeros(0, np.uint64)
        self._recent: Array = np.zeros(0, np.uint64)
        self._has_removed = False
        self._signs: list[Array] = []
        self.embedded = 0
        """Passages are embedded in order, up to this number."""

    def __len__(self) -> int:
        return len(self.following)

    def load_passages(self, db: Connection, last: int) -> None:
        """Take in the passages up to number `last`."""
        known = len(self)
        attributes, postings = bytearray(), bytearray(self._recent.data)
        select = "SELECT facts, postings FROM passages WHERE scope = ? AND number >= ?"
        for more_attributes, more_postings in _batches(db, select, self.scope, known):
            attributes += b"".join(more_attributes)
            postings += b"".join(more_postings)
        new = np.frombuffer(attributes, _ATTRIBUTES)
        for name, column in self.attributes.items():
            self.attributes[name] = _grown(column, last + 1)
            self.attributes[name][new["number"]] = new[name]
        self.following = _grown(self.following, last + 1)
        self.following[new["previous"]] = new["number"]
        self.following[0] = 0
        self.mean_length = max(1.0, int(self.attributes["length"].sum()) / last)
        threads = self.attributes["thread"]
        self.threads += int(np.count_nonzero(threads[known:] == np.arange(known, last + 1)))

        self._recent = np.frombuffer(postings, "<u8")
        if len(self._recent) > _MAX_RECENT_POSTINGS:
            runs = self._settled, self._recent
            self._settled = np.concatenate(runs) if len(self._settled) else self._recent
            self._settled.sort()
            self._recent = np.zeros(0, np.uint64)
        self._recent.sort()

    def remove(self, numbers: list[int]) -> None:
        """Make passages empty. Their postings stay in the arrays, and `postings` skips them."""
        loaded = np.array([number for number in numbers if number < len(self)], np.intp)
        self.threads -= int(np.count_nonzero(self.attributes["thread"][loaded] == loaded))
        self.following[self.attributes["previous"][loaded]] = 0
        for column in (*self.attributes.values(), *self._signs):
            column[loaded[loaded < len(column)]] = 0
        self.mean_length = max(1.0, int(self.attributes["length"].sum()) / max(1, len(self) - 1))
        self._has_removed = True

    def postings(self, terms: list[int]) -> list[Array]:
        """Give each term's postings, to be read with `unpack`."""
        lows = np.array(terms, np.uint64) << TERM_SHIFT
        bounds = np.stack([lows, lows | (2**TERM_SHIFT - 1)], axis=1)
        settled, recent = (
            [run[start:stop] for start, stop in run.searchsorted(bounds).tolist()]
            for run in (self._settled, self._recent)
        )
        merged = [
            np.concatenate((old, new)) if len(old) and len(new) else old if len(old) else new
            for old, new in zip(settled, recent, strict=True)
        ]
        if self._has_removed:
            return [each[self.attributes["number"][unpack(each)[0]] > 0] for each in merged]
        return merged

    def load_vectors(self, db: Connection, model: int) -> bool:
        """Take in some new vectors, and tell whether there are more. Only their signs are kept."""
        stop = self.embedded + _VECTORS_AT_ONCE
        select = "SELECT number, vector FROM vectors WHERE scope = ? AND model = ? AND number > ?"
        for numbers, vectors in _batches(db, select, self.scope, model, self.embedded):
            words = _sign_words(_matrix(vectors)).T
            columns = self._signs or [np.zeros(0, np.uint64)] * len(words)
            self._signs = [_grown(column, len(self)) for column in columns]
            for column, word in zip(self._signs, words, strict=True):
                column[list(numbers)] = word
            self.embedded = numbers[-1]
            if self.embedded >= stop:
                return True
        return False

    def agreement(self, vector: Array) -> Array:
        """Count the signs that each passage shares with `vector`: a fast, rough similarity."""
        shared = np.zeros(len(self), np.uint16)
        stop = self.embedded + 1
        for column, word in zip(self._signs, ~_sign_words(vector[None])[0], strict=False):
            shared[1:stop] += np.bitwise_count(column[1:stop] ^ word)
        return shared

    def similarity(self, db: Connection, model: int, vector: Array, numbers: Array) -> Array:
        """Give the cosine of `vector` with each passage of `numbers`, and 0 for all others."""
        cosines = np.zeros(len(self), np.float32)
        select = (
            "SELECT number, vector FROM vectors"
            " WHERE scope = ? AND model = ? AND number IN (SELECT value FROM json_each(?))"
        )
        for found, vectors in _batches(db, select, self.scope, model, str(numbers.tolist())):
            matrix = _matrix(vectors).astype(np.float32)
            norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
            cosines[list(found)] = np.einsum("ij,j->i", matrix, vector) / np.maximum(norms, 1)
        return cosines


def unpack(postings: Array) -> tuple[Array, Array]:
    """Give the passage number and the count of each posting."""
    signed = postings.view(np.int64)
    return signed >> COUNT_BITS & 2**NUMBER_BITS - 1, signed & 2**COUNT_BITS - 1


def _batches(db: Connection, select: str, *values: object) -> Iterator[list[tuple[Any, ...]]]:
    """Yield the columns of a query, some thousand rows at a time."""
    cursor = db.execute(f"{select} ORDER BY number", values)
    while rows := cursor.fetchmany(_BATCH):
        yield list(zip(*rows, strict=True))


def _grown(column: Array, size: int) -> Array:
    missing = size - len(column)
    return np.concatenate((column, np.zeros(missing, column.dtype))) if missing else column


def _matrix(vectors: tuple[bytes, ...]) -> Array:
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)


def _sign_words(matrix: Array) -> Array:
    whole_words = matrix.shape[1] // 64 * 64
    return np.packbits(matrix[:, :whole_words] > 0, axis=1).view(np.uint64)
