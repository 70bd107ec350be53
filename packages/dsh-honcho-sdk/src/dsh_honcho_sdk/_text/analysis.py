"""The tokenizer. Its output is stored, so a change here needs a new `VERSION`."""

import enum
import functools
import hashlib
import re
import threading
import unicodedata

import snowballstemmer

from dsh_honcho_sdk._text import vocabulary

VERSION = 2
"""Identifies the tokenizer's output. Memories indexed by another version are indexed again."""

PASSAGE_CHARS = 600
"""A memory up to this long is one passage."""

_TERM_BITS = 36

_STOP_WORDS = frozenset(vocabulary.STOP_WORDS.split())
_CHINESE_STOP_WORDS = re.compile(vocabulary.CHINESE_STOP_WORDS)
_BASE_FORMS = dict(pair.split(":") for pair in vocabulary.IRREGULAR.split())

# Thai, kana, Han and Hangul: scripts in which spaces do not mark where a word ends.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_UNSPACED_RUN = f"[{_UNSPACED}]+"  # Slow to compile, so `re` does that on first use.
_LETTER = r"[\w\u0900-\u0dff]"  # Indic vowel signs are part of a word, though not of `\w`.
_COMPOUND = re.compile(rf"{_LETTER}{{1,64}}(?:[-./']{_LETTER}{{1,64}}){{0,8}}(?:\+\+|#)?")
_JOINT = re.compile(r"[-./_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_VERSION_MARK = re.compile(r"^[vV](?=\d+\.\d)")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN = str.maketrans("’øØłŁđĐı", "'oOlLdDi")
_LABEL = re.compile(r"(\w[\w .-]{0,30}): ")
_NUMBER = re.compile(r"[0-9][0-9a-f.:-]*")
_BREAKS = ("\n\n", "\n", "。", ". ", "? ", "! ", "；", "; ", "，", " ")

_stemmer, _stemmer_lock = snowballstemmer.stemmer("english"), threading.Lock()
_stemmer.maxCacheSize = 0  # `_compound_terms` already caches the results.


def terms(text: str, *, query: bool = False) -> list[int]:
    """Hash the words of `text`, stemmed and without case, accents or stop words.

    An identifier or a path is indexed both whole and in parts. Scripts without spaces are indexed
    as character bigrams. Stored text also gets unigrams, so that one-character queries match.
    """
    found: list[int] = []
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_PLAIN)
        text = unicodedata.normalize("NFC", text)
        for run in re.findall(_UNSPACED_RUN, _CHINESE_STOP_WORDS.sub(" ", text)):
            found += [_hash(run[at : at + 2]) for at in range(len(run) - 1)]
            if not query or len(run) == 1:
                found += map(_hash, run)
        text = re.sub(_UNSPACED_RUN, " ", text)
    for compound in _COMPOUND.findall(text):
        found += _compound_terms(compound)
    return found


def label(passage: str) -> list[int]:
    """Return the terms of a leading `name: ` label, which names a speaker or a topic."""
    match = _LABEL.match(passage)
    return [as_label(term) for term in terms(match[1])] if match else []


def without_label(passage: str) -> str:
    """Remove a leading one-word label, which is usually a speaker's name."""
    match = _LABEL.match(passage)
    return passage[match.end() :] if match and " " not in match[1] else passage


def shape(passage: str, its_terms: list[int]) -> int:
    """Hash the set of words in `passage` to 32 bits, ignoring its numbers."""
    wordy, numbers = _NUMBER.subn(" ", passage)
    return sum(set(terms(wordy) if numbers else its_terms)) & 0xFFFFFFFF


def as_label(term: int) -> int:
    """Return the term under which `term` is indexed when it occurs in a label."""
    return term ^ 1


@functools.lru_cache(maxsize=2**15)
def _compound_terms(compound: str) -> tuple[int, ...]:
    bare = _VERSION_MARK.sub("", compound).removesuffix("'s").replace("'", "")
    words = [part.casefold() for part in _JOINT.split(bare) if part]
    if len(words) > 1:
        # `user_id`, `userId` and `user-id` are one name, also inside a path.
        names = [re.sub("[-_]", "", name).casefold() for name in re.split("[./]", bare)]
        words += [name for name in dict.fromkeys([*names, ".".join(names)]) if name not in words]
    with _stemmer_lock:
        stems = _stemmer.stemWords([_BASE_FORMS.get(w, w) for w in words if w not in _STOP_WORDS])
    return tuple(map(_hash, stems))


def _hash(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest()) >> 64 - _TERM_BITS


class Trait(enum.IntEnum):
    """Bit flags for the features of a passage's wording that ranking uses."""

    ASKS = 1
    PERSONAL = 2
    DATED = 4
    LABELLED = 8
    FIRST = 16
    """It is the first passage of its memory."""


_TRAITS = {
    Trait.LABELLED: re.compile(r"^\w[\w.-]*(?: [\w.-]+)?: "),
    Trait.ASKS: re.compile(r"[?？]\W{0,3}$"),
    Trait.PERSONAL: re.compile(r"\b(?:i|my|we|our)\b|我"),
    Trait.DATED: re.compile(
        r"\b(?:yesterday|today|tomorrow|tonight|ago|recently|last|next|since|weekend"
        r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\d\d)\b|[昨今明]天|[上下][周个]"
    ),
}


def traits(passage: str) -> int:
    lowered = passage.lower()
    return sum(trait for trait, pattern in _TRAITS.items() if pattern.search(lowered))


def passages(text: str) -> list[tuple[int, int]]:
    """Split `text` into spans, each ending at the strongest break in its last two thirds."""
    spans, start = [], 0
    while len(text) - start > PASSAGE_CHARS:
        earliest, latest = start + PASSAGE_CHARS // 3, start + PASSAGE_CHARS
        breaks = ((text.rfind(mark, earliest, latest), mark) for mark in _BREAKS)
        stop = next((at + len(mark) for at, mark in breaks if at >= 0), latest)
        spans.append((start, stop))
        start = stop
    return [*spans, (start, len(text))]
