"""Lists the words that a mistyped word may stand for."""

import bisect
import functools
import gzip
import string
from importlib.resources import files

_SHORTEST, _SHORTEST_FOR_ANY_EDIT, _LONGEST = 6, 7, 24
"""The word lengths that are corrected. One edit often turns a short name into another name."""


def may_be_mistyped(word: str) -> bool:
    """Tell whether `word` is a long word, without digits, that is not ordinary English."""
    return _SHORTEST <= len(word) <= _LONGEST and word.isalpha() and not is_english(word.lower())


def slips(word: str) -> list[str]:
    """List the spellings with two neighbouring letters swapped, or one doubled or undoubled."""
    found = []
    for at in range(1, len(word)):  # People rarely get the first letter wrong.
        before, letter, after = word[:at], word[at], word[at + 1 :]
        found += [before + after[:1] + letter + after[1:], before + letter * 2 + after]
        if letter == before[-1]:
            found.append(before + after)
    return found


def edits(word: str) -> list[str]:
    """List the spellings with one letter added, replaced or removed."""
    if len(word) < _SHORTEST_FOR_ANY_EDIT or not word.isascii():
        return []
    found = []
    for at in range(1, len(word)):
        before, rests = word[:at], (word[at:], word[at + 1 :])
        found += [before + letter + rest for rest in rests for letter in string.ascii_lowercase]
        if len(word) > _SHORTEST_FOR_ANY_EDIT:
            found.append(before + word[at + 1 :])
    return found


def is_english(word: str) -> bool:
    """Tell whether a word in lower case is in the English dictionary."""
    listing, wanted = _dictionary(), word.encode()

    def word_at(offset: int) -> bytes:
        start = listing.index(b'"', listing.rindex(b"\n", 0, offset)) + 1
        return listing[start : listing.index(b'"', start)]

    offsets = range(listing.index(b'"'), listing.rindex(b'"'))
    at = bisect.bisect_left(offsets, wanted, key=word_at)
    return at < len(offsets) and word_at(offsets[at]) == wanted


@functools.cache
def _dictionary() -> bytes:
    """Return the dictionary as unparsed JSON, one sorted word a line. Parsing it would be slow."""
    return gzip.decompress((files("spellchecker") / "resources" / "en.json.gz").read_bytes())
