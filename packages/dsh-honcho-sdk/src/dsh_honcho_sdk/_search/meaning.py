"""Compares passages with a query by meaning. The model runs while the caller scores words."""

from collections.abc import Callable
from concurrent.futures import Executor
from sqlite3 import Connection
from typing import TYPE_CHECKING

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.vector_index import VectorIndex

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model


class Meaning:
    """The similarity of passages to a text, which is embedded on the thread of `executor`.

    Arrays are indexed by passage number, and have `size` items.
    """

    def __init__(
        self,
        db: Connection,
        vectors: VectorIndex,
        model: "Model | None",
        executor: Executor,
        size: int,
        text: str,
    ) -> None:
        self._db, self._vectors, self._model, self._size = db, vectors, model, size
        self._is_read: Array = np.zeros(size, np.bool_)
        self._read: list[tuple[Array, Array]] = []
        """Passage numbers, and a matrix of their vectors."""
        self._embedding = executor.submit(self._embed, text)

    def rough(self) -> Array | None:
        """Wait for a rough similarity score for every passage. None if the text has no vector."""
        embedded = self._embedding.result()
        return embedded[1] if embedded else None

    def read_ahead(self, numbers: Array) -> None:
        """Read vectors that `cosines` will be asked for, without waiting for the model."""
        if self._model and not (self._embedding.done() and self._embedding.result() is None):
            unread = numbers[~self._is_read[numbers]]
            self._is_read[unread] = True
            self._read.append(self._vectors.read(self._db, self._model.id, unread))

    def cosines(self, numbers: Array) -> Array:
        """Return the cosine of each passage in `numbers` that has a vector, and 0 for the rest."""
        cosines = np.zeros(self._size, np.float32)
        if embedded := self._embedding.result():
            self.read_ahead(numbers)
            for found, matrix in self._read:
                if len(found):
                    cosines[found] = np.vecdot(matrix, embedded[0])
        return cosines

    def _embed(self, text: str) -> tuple[Array, Array] | None:
        if not (self._model and self._vectors) or (vector := self._model.embed_query(text)) is None:
            return None
        return vector, self._vectors.matching_signs(vector, self._size)


MeaningOf = Callable[[str], Meaning]
