"""Finds the memories that repeat some of what is about to be forgotten."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection

import numpy as np

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.overlap import most_alike
from dsh_honcho_sdk._store import memories, passages, tombstones
from dsh_honcho_sdk._store.keys import scope_key
from dsh_honcho_sdk._text.analysis import PASSAGE_CHARS

_RUN = 5
"""How many consecutive words two texts must share."""
_RUN_WEIGHTS = 1_000_003 ** np.arange(_RUN, dtype=np.int64)
_SHORTEST_REPLY = 3
"""The fewest words in a reply that is compared. "Noted." is everywhere, and reveals nothing."""
_SHORTEST_CODE = 6
_COMPARED_PASSAGES = 2000
"""Up to this many passages, all are compared. In a larger project the index picks candidates."""

# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = r"[^\W\u3040-\u9fff]+|[\u3040-\u9fff]"  # Slow to compile, so `re` does that on first use.
_ASCII_GAPS = {code: " " for code in range(128) if not re.match(r"\w", chr(code))}
_DIGIT = re.compile(r"\d")


def find_repeats(
    db: Connection, records: Sequence[Record], unstored: Sequence[Record]
) -> tuple[Record, ...]:
    """List the other memories that share a phrase with `records`, those that share most first."""
    phrases, going = _Phrases(records), {record.source_id for record in records}
    counts: dict[Record, int] = {}
    for scope in dict.fromkeys(record.scope for record in records):
        for other in (
            *_candidates(db, scope, records),
            *tombstones.without_forgotten(db, unstored),
        ):
            if other.source_id not in going and (count := phrases.count_in(other.text)):
                counts[other] = count
    return tuple(sorted(counts, key=lambda other: -counts[other]))


def _candidates(db: Connection, scope: Scope, records: Sequence[Record]) -> Iterator[Record]:
    """Yield the memories to compare: about a megabyte of text, plus the size of `records`."""
    key, size = scope_key(db, scope), sum(len(record.text) for record in records)
    last, _ = passages.counters(db, key)
    if last <= _COMPARED_PASSAGES:
        yield from memories.of_scope(db, scope)
        return
    going = {record.source_id for record in records}
    postings = passages.packed_postings_of(db, key, list(going))
    room = _COMPARED_PASSAGES * PASSAGE_CHARS + size
    numbers = most_alike(db, key, postings, last)[: room // 100]
    for other in memories.of_passages(db, scope, numbers.tolist()):
        yield other
        if (room := room - len(other.text)) < 0:
            return


class _Phrases:
    """The runs of words in some records, and whatever in them looks like a code or a number."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._single_words: set[str] = set()
        self._short: defaultdict[str, set[str]] = defaultdict(set)
        """Other phrases shorter than a run, by their longest word."""
        runs, tokens = [_runs([])], set()
        for record in records:
            words = _words(record.text)
            if len(words) >= _SHORTEST_REPLY or record.role != "assistant":
                runs.append(_runs(words))
                self._add_if_short(words)
            tokens.update(record.text.split())
        for code in map(_words, filter(_DIGIT.search, tokens)):
            if len("".join(code)) >= _SHORTEST_CODE:
                runs.append(_runs(code))
                self._add_if_short(code)
        self._runs = np.sort(np.concatenate(runs))

    def count_in(self, text: str) -> int:
        words = _words(text)
        count = len(self._single_words.intersection(words))
        if self._runs.size:
            runs = np.sort(_runs(words))
            nearest = self._runs.take(self._runs.searchsorted(runs), mode="clip")
            count += len(set(runs[nearest == runs].tolist()))
        if self._short and (shared := self._short.keys() & words):
            spaced = _spaced(words)
            count += sum(phrase in spaced for word in shared for phrase in self._short[word])
        return count

    def _add_if_short(self, words: list[str]) -> None:
        if len(words) == 1:
            self._single_words.update(words)
        elif 1 < len(words) < _RUN:
            self._short[max(words, key=len)].add(_spaced(words))


def _runs(words: list[str]) -> Array:
    """Hash each run of words, as a weighted sum of the hashes of its words."""
    if len(words) < _RUN:
        return np.empty(0, np.int64)
    return np.convolve(np.fromiter(map(hash, words), np.int64, len(words)), _RUN_WEIGHTS, "valid")


def _words(text: str) -> list[str]:
    # Most lines are ASCII, where `translate` finds the same words much sooner.
    return [
        word
        for line in text.casefold().split("\n")
        for word in (
            line.translate(_ASCII_GAPS).split() if line.isascii() else re.findall(_WORD, line)
        )
    ]


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "
