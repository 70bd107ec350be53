"""Finds the memories that say again what is about to be forgotten."""

import re
from collections import defaultdict
from collections.abc import Iterable

from dsh_honcho import Record

_RUN = 5
"""Words in a row that two texts must share."""
_SHORTEST_REPLY = 3
"""In words. "Noted." is said everywhere, and tells nothing."""
_SHORTEST_CODE = 6

# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|[\u3040-\u9fff]")
_ASCII_GAPS = {code: " " for code in range(128) if not _WORD.match(chr(code))}
_DIGIT = re.compile(r"\d")


class Phrases:
    """The runs of words in some records, and whatever in them looks like a code or a number."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._by_longest_word: defaultdict[str, set[str]] = defaultdict(set)
        for record in records:
            words = _words(record.text)
            if len(words) >= _SHORTEST_REPLY or record.role != "assistant":
                for start in range(max(1, len(words) - _RUN + 1)):
                    self._add(words[start : start + _RUN])
            for token in filter(_DIGIT.search, record.text.split()):
                if len("".join(code := _words(token))) >= _SHORTEST_CODE:
                    self._add(code)

    def count_in(self, text: str) -> int:
        words = _words(text)
        if not (shared := self._by_longest_word.keys() & words):
            return 0
        spaced = _spaced(words)
        return sum(phrase in spaced for word in shared for phrase in self._by_longest_word[word])

    def _add(self, words: list[str]) -> None:
        if words:
            self._by_longest_word[max(words, key=len)].add(_spaced(words))


def _words(text: str) -> list[str]:
    if text.isascii():  # The same words, much sooner: every memory of the project comes by.
        return text.lower().translate(_ASCII_GAPS).split()
    return _WORD.findall(text.casefold())


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "
