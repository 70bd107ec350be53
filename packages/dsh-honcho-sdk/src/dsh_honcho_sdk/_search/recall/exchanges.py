"""Groups the passages of the word index into exchanges."""

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.word_index import WordIndex
from dsh_honcho_sdk._store.passages import ROLES
from dsh_honcho_sdk._text.analysis import Trait

_USER, _ASSISTANT, _CARD, _DIGEST = map(ROLES.index, ("user", "assistant", "card", "digest"))


class Exchanges:
    """A table with one row for each prompt with its reply, each note and each digest item.

    Row 0 stands for no exchange. An exchange's passages have consecutive numbers.
    """

    def __init__(self, index: WordIndex) -> None:
        attributes = index.attributes
        number, role, previous = attributes["number"], attributes["role"], attributes["previous"]
        opens_memory = np.flatnonzero(attributes["traits"] & Trait.FIRST)
        before = opens_memory - 1
        is_reply = (role[opens_memory] == _ASSISTANT) & (role[before] == _USER)
        is_reply &= (previous[opens_memory] == before) & (number[before] > 0)
        replies = opens_memory[is_reply]

        self.first: Array = np.concatenate(([0], opens_memory[~is_reply]))
        """The number of each exchange's first passage."""
        rows = np.arange(len(self.first), dtype=np.int32)
        self.of_passage: Array = np.repeat(rows, np.diff(self.first, append=len(number)))
        self.of_passage[number == 0] = 0
        self.reply: Array = np.zeros(len(self), np.int64)
        """The number of the reply's first passage, or 0."""
        self.reply[self.of_passage[replies]] = replies
        self.passages: Array = np.add.reduceat(number > 0, self.first, dtype=np.int64)
        self.length: Array = np.add.reduceat(attributes["length"], self.first, dtype=np.float32)
        """The number of terms in each exchange."""
        self.time: Array = attributes["time"][self.first]
        self.is_turn: Array = (role[self.first] <= _ASSISTANT) & (rows > 0)
        self.is_item: Array = role[self.first] == _DIGEST
        self.mean_length = max(1.0, float(self.length[~self.is_item].mean()))
        self.is_recallable: Array = (role[self.first] != _CARD) & (rows > 0)

        self.thread: Array = attributes["thread"][self.first]
        _, self.session = np.unique(self.thread, return_inverse=True)
        """Each exchange's session, numbered from 0. A note is a session of its own."""
        self.previous: Array = self.of_passage[previous[self.first]]
        self.following: Array = np.zeros(len(self), np.int32)
        self.following[self.previous] = rows
        self.following[0] = 0
        self.before, self.after = self._across_sessions()
        """Like `previous` and `following`, but a session's end leads to the next one's start."""

        ended_at = np.full(self.session.max() + 1, np.iinfo(np.int64).min)
        np.maximum.at(ended_at, self.session, self.time)
        self.ended_at: Array = ended_at[self.session]
        """The time of the last exchange of each exchange's session."""
        self._session_ends = np.sort(
            ended_at[np.flatnonzero(np.bincount(self.session[self.is_turn]))]
        )

    def __len__(self) -> int:
        return len(self.first)

    def _across_sessions(self) -> tuple[Array, Array]:
        turns = np.flatnonzero(self.is_turn)
        turns = turns[np.argsort(self.time[turns], kind="stable")]
        is_seam = (self.following[turns[:-1]] == 0) & (self.previous[turns[1:]] == 0)
        ends, starts = turns[:-1][is_seam], turns[1:][is_seam]
        before, after = self.previous.copy(), self.following.copy()
        before[starts], after[ends] = ends, starts
        return before, after

    def sessions_since(self, rows: Array, current: Array) -> Array:
        """Count, for each of `rows`, the sessions that ended after its session.

        `current` has the rows of the current session, which is not counted.
        """
        ended_at = self.ended_at[rows]
        later: Array = len(self._session_ends) - self._session_ends.searchsorted(ended_at, "right")
        return later - (self.ended_at[current[0]] > ended_at) if len(current) else later

    def passages_of(self, rows: Array) -> Array:
        """List the passage numbers of `rows`, one exchange after the other."""
        counts = self.passages[rows]
        offsets = np.repeat(self.first[rows] - (np.cumsum(counts) - counts), counts)
        numbers: Array = offsets + np.arange(counts.sum())
        return numbers
