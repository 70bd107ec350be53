"""Tells the language of a text, and supplies each language's stemmer and stop words."""

import functools
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence

import snowballstemmer
import stop_words

from dsh_honcho_sdk._text import vocabulary

ENGLISH = "english"
OTHER_LATIN = tuple(name for name in vocabulary.MARKERS if name != ENGLISH)
"""The other languages in Latin script that `detect` knows."""

_SCRIPTS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_STOP_LISTS = {"russian": ("russian", "ukrainian"), "czech": (), "greek": (), "swedish": ()}
"""Which of the `stop_words` library's lists a language uses, if not the one of its own name."""

_ACCENT = re.compile("[\u0300-\u036f\u064b-\u0652]")
_PLAIN = str.maketrans("øØłŁđĐı", "oOlLdDi")
_CLEAR, _AMBIGUOUS = 5, 2  # The weights of the two kinds of marker.
_WORDS_PER_MARKER = 25
_stemmer_lock = threading.Lock()


def _marker_weights() -> dict[str, list[tuple[str, int]]]:
    weights: dict[str, list[tuple[str, int]]] = {}
    for language, (clear, ambiguous) in vocabulary.MARKERS.items():
        for words, weight in ((clear, _CLEAR), (ambiguous, _AMBIGUOUS)):
            for word in words.split():
                for spelling in (word, word.capitalize()):
                    weights.setdefault(spelling, []).append((language, weight))
    return weights


_MARKER_WEIGHTS = _marker_weights()
_MARKERS = frozenset(_MARKER_WEIGHTS)


def detect(words: Sequence[str]) -> str | None:
    """Return the Latin-script language that the function words in `words` indicate, or None."""
    if len(words) < 2 or not (markers := _MARKERS.intersection(words)):
        return None
    scores: Counter[str] = Counter()
    for marker in markers:
        for language, weight in _MARKER_WEIGHTS[marker]:
            scores[language] += weight
    best = max(vocabulary.MARKERS, key=scores.__getitem__)  # English wins a tie.
    # A long log or a piece of code may have a marker or two by chance.
    needed = min(3, max(1, len(words) / _WORDS_PER_MARKER))
    return best if scores[best] >= _CLEAR * needed else None


def of_script(word: str) -> str | None:
    """Name the language whose rules apply to `word`, if its script decides that."""
    if word.isascii():
        return None
    return _SCRIPTS.get(unicodedata.name(word[-1], "").partition(" ")[0])


def stem(word: str, language: str) -> str:
    """Stem a word that is in lower case and still has its accents."""
    with _stemmer_lock:
        stemmed: str = _stemmer(language).stemWord(word)
    return stemmed


def is_stop_word(word: str, language: str) -> bool:
    """Tell whether a word in lower case is a stop word of a language other than English."""
    return without_accents(word) in _stop_words(language)


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_PLAIN)
    return unicodedata.normalize("NFC", bare)


@functools.cache
def _stemmer(language: str) -> "snowballstemmer.basestemmer.BaseStemmer":
    stemmer = snowballstemmer.stemmer(language)
    stemmer.maxCacheSize = 0  # The callers cache the results.
    return stemmer


@functools.cache
def _stop_words(language: str) -> frozenset[str]:
    def spelled(*lists: str) -> frozenset[str]:
        return frozenset(without_accents(" ".join(lists).casefold()).split())

    names = _STOP_LISTS.get(language, (language,))
    listed = [word for name in names for word in stop_words.get_stop_words(name, cache=False)]
    own = *vocabulary.MARKERS.get(language, ()), vocabulary.MORE_STOP_WORDS.get(language, "")
    return spelled(*listed, *own) - spelled(vocabulary.CONTENT_WORDS.get(language, ""))
