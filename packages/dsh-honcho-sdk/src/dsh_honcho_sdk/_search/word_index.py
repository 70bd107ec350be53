"""The word index: an inverted index of one scope's passages, with their attributes."""

from sqlite3 import Connection

import numpy as np

from dsh_honcho_sdk._search.arrays import Array, padded
from dsh_honcho_sdk._store import passages
from dsh_honcho_sdk._store.passages import ATTRIBUTES, COUNT_BITS, NUMBER_BITS, TERM_SHIFT

_ATTRIBUTES = np.dtype([(name, "<" + code) for name, code in ATTRIBUTES.items()])
_MAX_RECENT_POSTINGS = 2**16


class WordIndex:
    """Holds the postings and the attributes of a scope's passages in memory.

    Attributes are indexed by passage number. Passage 0 and removed passages are all zeros.
    """

    def __init__(self, scope: int) -> None:
        self.scope = scope
        self.attributes: dict[str, Array] = {
            name: np.zeros(1, _ATTRIBUTES[name]) for name in ATTRIBUTES
        }
        self.following: Array = np.zeros(1, np.uint32)
        """The number of the next passage in each conversation: the inverse of `previous`."""
        self.mean_length, self.threads = 1.0, 1
        # Two sorted runs, so that a new turn does not sort the whole project again.
        self._settled: Array = np.zeros(0, np.uint64)
        self._recent: Array = np.zeros(0, np.uint64)
        self._has_removed = False

    def __len__(self) -> int:
        return len(self.following)

    def load(self, db: Connection, last: int) -> None:
        """Load the new passages, up to number `last`."""
        known = len(self)
        attributes, postings = bytearray(), bytearray(self._recent.data)
        for more_attributes, more_postings in passages.packed_from(db, self.scope, known):
            attributes += more_attributes
            postings += more_postings
        new = np.frombuffer(attributes, _ATTRIBUTES)
        for name, column in self.attributes.items():
            self.attributes[name] = padded(column, last + 1)
            self.attributes[name][new["number"]] = new[name]
        self.following = padded(self.following, last + 1)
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
        """Clear the attributes of passages. Their postings remain, but `postings` skips them."""
        loaded = np.array([number for number in numbers if number < len(self)], np.intp)
        self.threads -= int(np.count_nonzero(self.attributes["thread"][loaded] == loaded))
        self.following[self.attributes["previous"][loaded]] = 0
        for column in self.attributes.values():
            column[loaded] = 0
        self.mean_length = max(1.0, int(self.attributes["length"].sum()) / max(1, len(self) - 1))
        self._has_removed = True

    def postings(self, terms: list[int]) -> list[Array]:
        """Return each term's postings, to be read with `unpack`."""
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


def unpack(postings: Array) -> tuple[Array, Array]:
    """Return the passage number and the count of each posting."""
    signed = postings.view(np.int64)
    return signed >> COUNT_BITS & 2**NUMBER_BITS - 1, signed & 2**COUNT_BITS - 1
