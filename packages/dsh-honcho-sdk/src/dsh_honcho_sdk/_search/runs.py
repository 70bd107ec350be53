"""The two kinds of sorted runs of postings that make up the word index.

`find` takes terms as `term_ranges` gives them, and returns the postings of each.
`count` returns only how many each has, which is much quicker.
"""

from sqlite3 import Connection

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._store.passages import TERM_SHIFT
from dsh_honcho_sdk._store.segment_format import BELOW_TERM, BLOCK_POSTINGS, belong_to, read_blocks
from dsh_honcho_sdk._store.segments import Segment


class UnmergedRun:
    """The postings of passages that no segment covers, sorted in memory."""

    def __init__(self, postings: Array) -> None:
        self.postings = postings

    def find(self, db: Connection, terms: Array) -> list[Array]:
        bounds = self.postings.searchsorted(terms).tolist()
        return [self.postings[start:stop] for start, stop in bounds]

    def count(self, db: Connection, terms: Array) -> Array:
        return _lengths(self.postings.searchsorted(terms))

    def remove(self, numbers: Array) -> None:
        self.postings = self.postings[~belong_to(self.postings, numbers)]


class SegmentRun:
    """The postings of a segment. Each block is read from the store when it is first needed."""

    def __init__(self, segment: Segment, terms: bytes, *, has_erasures: bool) -> None:
        entries = np.frombuffer(terms, "<u8")
        self._segment, self._has_erasures = segment, has_erasures
        self._terms, self._offsets = entries[:-1], entries
        self._postings = np.zeros(entries[-1] & BELOW_TERM, "<u4")
        self._is_unread = np.ones(-(-len(self._postings) // BLOCK_POSTINGS), np.bool_)

    def find(self, db: Connection, terms: Array) -> list[Array]:
        bounds = self._spans(terms).tolist()
        if self._is_unread.any():
            wanted = np.zeros_like(self._is_unread)
            for start, stop in bounds:
                if stop > start:
                    wanted[start // BLOCK_POSTINGS : (stop - 1) // BLOCK_POSTINGS + 1] = True
            self._read(db, wanted & self._is_unread)
        found = [self._postings[start:stop] for start, stop in bounds]
        if self._has_erasures:
            return [
                each if np.count_nonzero(each) == len(each) else each[each > 0] for each in found
            ]
        return found

    def count(self, db: Connection, terms: Array) -> Array:
        if self._has_erasures:
            return np.array([len(postings) for postings in self.find(db, terms)])
        return _lengths(self._spans(terms))

    def read_rest(self, db: Connection) -> bool:
        """Read all remaining blocks, and return whether there were any."""
        return self._read(db, self._is_unread)

    def remove(self, numbers: Array) -> None:
        self._postings[belong_to(self._postings, numbers)] = 0
        self._has_erasures = True

    def _spans(self, terms: Array) -> Array:
        """Return the start and stop of each term's postings."""
        offsets: Array = self._offsets[self._terms.searchsorted(terms)] & BELOW_TERM
        return offsets.astype(np.intp)

    def _read(self, db: Connection, wanted: Array) -> bool:
        if len(positions := np.flatnonzero(wanted)):
            read_blocks(db, self._segment, positions, self._postings)
            self._is_unread[positions] = False
        return len(positions) > 0


def term_ranges(terms: list[int]) -> Array:
    """Return the lowest and the highest 64-bit posting that each term can have."""
    lowest = np.array(terms, np.uint64) << TERM_SHIFT
    return np.stack([lowest, lowest | BELOW_TERM], axis=1)


def _lengths(spans: Array) -> Array:
    lengths: Array = spans[:, 1] - spans[:, 0]
    return lengths
