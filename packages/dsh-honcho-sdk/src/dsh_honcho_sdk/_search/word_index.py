"""The word index: an inverted index of one scope's passages, with their attributes."""

from dataclasses import dataclass, field
from sqlite3 import Connection

import numpy as np

from dsh_honcho_sdk._search.arrays import Array, padded
from dsh_honcho_sdk._search.runs import SegmentRun, UnmergedRun, term_ranges
from dsh_honcho_sdk._store import progress, reindex, segments
from dsh_honcho_sdk._store.passages import ATTRIBUTES, COUNT_BITS, NUMBER_BITS
from dsh_honcho_sdk._store.segment_format import RECORD, read_rows
from dsh_honcho_sdk._store.segments import Segment

_SMALL_RUN = 2**16
"""New postings join a run that is smaller than this. Sorting a larger one again would be slow."""
_NO_POSTINGS = np.zeros(0, np.uint32)


@dataclass(slots=True)
class _Shard:
    """What has been loaded of a shard. It is loaded again when its `source` changes."""

    source: tuple[Segment | None, bool]
    """The shard's segment, and whether the shard has passages that need reindexing."""
    last: int
    runs: list[SegmentRun | UnmergedRun] = field(default_factory=list)
    """The shard's runs of postings, in the order of their passage numbers."""


class WordIndex:
    """Holds the attributes of a scope's passages in memory, and looks up their postings.

    Attributes are indexed by passage number. Passage 0 and removed passages are all zeros.
    Call `refresh` at the start of each transaction, because lookups may read from the store.
    """

    def __init__(self, db: Connection, scope: int) -> None:
        self._db, self.scope = db, scope
        self.attributes: dict[str, Array] = {name: np.zeros(1, RECORD[name]) for name in ATTRIBUTES}
        self.following: Array = np.zeros(1, np.uint32)
        """The number of the next passage in each conversation: the inverse of `previous`."""
        self.mean_length = 1.0
        self._shards: dict[int, _Shard] = {}
        """The loaded shards, keyed by their first passage number, in ascending order."""

    def __len__(self) -> int:
        return len(self.following)

    def refresh(self, last: int) -> bool:
        """Load what is new, merged or reindexed, up to passage `last`. Return whether any was."""
        stored = segments.of_scope(self._db, self.scope)
        outdated, has_changed = reindex.outdated(self._db, self.scope), False
        for first, end in segments.shards(last):
            source = stored.get(first), progress.overlaps(outdated, first, end)
            if first not in self._shards or self._shards[first].source != source:
                self._shards[first] = _Shard(source, first - 1)
            if self._shards[first].last < end:
                self.attributes = {name: padded(c, last + 1) for name, c in self.attributes.items()}
                self.following = padded(self.following, last + 1)
                self._load(self._shards[first], end)
                has_changed = True
        if has_changed:
            self._count()
        return has_changed

    def read_ahead(self) -> bool:
        """Load one more segment completely, to speed up later queries. Return if there was one."""
        runs = (run for shard in self._shards.values() for run in shard.runs)
        return any(run.read_rest(self._db) for run in runs if isinstance(run, SegmentRun))

    def remove(self, numbers: list[int]) -> None:
        """Clear the attributes and the postings of passages."""
        loaded = np.array([number for number in numbers if number < len(self)], np.intp)
        self.following[self.attributes["previous"][loaded]] = 0
        for column in self.attributes.values():
            column[loaded] = 0
        for first, shard in self._shards.items():
            if len(own := loaded[(loaded >= first) & (loaded <= shard.last)]):
                for run in shard.runs:
                    run.remove(own)
        self._count()

    def counts(self, terms: list[int]) -> list[int]:
        """Return how many passages have each term."""
        ranges, total = term_ranges(terms), np.zeros(len(terms), np.intp)
        for shard in self._shards.values() if terms else ():
            for run in shard.runs:
                total += run.count(self._db, ranges)
        counts: list[int] = total.tolist()
        return counts

    def postings(self, terms: list[int]) -> list[Array]:
        """Return each term's postings in the order of their passages, to be read with `unpack`."""
        if not terms:
            return []
        ranges = term_ranges(terms)
        by_run = [run.find(self._db, ranges) for s in self._shards.values() for run in s.runs]
        if len(by_run) <= 1:
            return by_run[0] if by_run else [_NO_POSTINGS] * len(terms)
        return [
            np.concatenate(parts, dtype=np.uint32) if any(map(len, parts)) else _NO_POSTINGS
            for parts in zip(*by_run, strict=True)
        ]

    def _load(self, shard: _Shard, last: int) -> None:
        if (segment := shard.source[0]) and not shard.runs:
            attributes, terms = segments.attributes_and_terms(self._db, segment)
            records = np.frombuffer(attributes, RECORD)
            shard.runs.append(SegmentRun(segment, terms, has_erasures=not records["number"].all()))
            self._add_attributes(shard, records)
        if shard.last < last:
            records, postings = read_rows(self._db, self.scope, shard.last + 1, last)
            newest = shard.runs[-1] if shard.runs else None
            if isinstance(newest, UnmergedRun) and len(newest.postings) < _SMALL_RUN:
                newest.postings = np.sort(np.concatenate((newest.postings, postings)))
            else:
                shard.runs.append(UnmergedRun(postings))
            self._add_attributes(shard, records)

    def _add_attributes(self, shard: _Shard, records: Array) -> None:
        for name, column in self.attributes.items():
            column[shard.last + 1 :][: len(records)] = records[name]
        self.following[records["previous"]] = records["number"]
        self.following[0] = 0
        shard.last += len(records)

    def _count(self) -> None:
        self.mean_length = max(1.0, int(self.attributes["length"].sum()) / max(1, len(self) - 1))


def unpack(postings: Array) -> tuple[Array, Array]:
    """Return the passage number and the count of each posting."""
    low = postings.astype(np.int32)
    return (low >> COUNT_BITS & 2**NUMBER_BITS - 1).astype(np.intp), low & 2**COUNT_BITS - 1
