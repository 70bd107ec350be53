"""The tokenizer. Its output is stored, so a change here needs a new `VERSION`."""

import enum
import functools
import hashlib
import re
import unicodedata

from dsh_honcho_sdk._text import languages, spelling, vocabulary

VERSION = 5
"""Identifies the tokenizer's output. Memories indexed by another version are indexed again."""

PASSAGE_CHARS = 600
"""A memory up to this long is one passage."""

_TERM_BITS = 36
_SHORTEST_INFLECTED = 3

_STOP_WORDS = frozenset(vocabulary.STOP_WORDS.split())
_BASE_FORMS = dict(pair.split(":") for pair in vocabulary.IRREGULAR.split())

# Thai, kana, Han and Hangul: scripts in which spaces do not mark where a word ends.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
UNSPACED_RUN = f"[{_UNSPACED}]+"  # Slow to compile, so `re` does that on first use.
_JAPANESE_STOP_WORDS = f"{vocabulary.JAPANESE_STOP_WORDS}|{vocabulary.CHINESE_STOP_WORDS}"
# Accents and the vowel signs of Arabic and Indic scripts are part of a word, though not of `\w`.
_LETTER = r"[\w\u0300-\u036f\u064b-\u0652\u0900-\u0963\u0966-\u0dff]"
COMPOUND = re.compile(rf"{_LETTER}{{1,64}}(?:[-./']{_LETTER}{{1,64}}){{0,8}}(?:\+\+|#)?")
_JOINT = re.compile(r"[-./_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_VERSION_MARK = re.compile(r"^[vV](?=\d+\.\d)")
_ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff]")
_ELISION = re.compile(r"^(?:[cdjlmnst]|qu|un|all|[dn]ell|dall|sull)'(?=\w\w)", re.IGNORECASE)
_LABEL = re.compile(r"(\w[\w .-]{0,30}): ")
_NUMBER = re.compile(r"[0-9][0-9a-f.:-]*")
_BREAKS = ("\n\n", "\n", "。", ". ", "? ", "! ", "；", "; ", "，", " ")


def terms(text: str, *, query: bool = False, as_english: bool = False) -> list[int]:
    """Hash the words of `text`, stemmed and without case, accents or stop words.

    An identifier or a path is indexed both whole and in parts. Scripts without spaces are indexed
    as character bigrams. Stored text also gets unigrams, so that one-character queries match.

    A word in Latin script always gets its English stem, so it is found whichever language its text
    seems to be in. Stored text in another language also gets each word's `native_term`.
    `as_english` saves the time that finding the language takes.
    """
    runs, words = split(text)
    found: list[int] = []
    for run in runs:
        found += [hash_term(run[at : at + 2]) for at in range(len(run) - 1)]
        if not query or len(run) == 1:
            found += map(hash_term, run)
    language = None if as_english else languages.detect(words)
    if language in {None, languages.ENGLISH}:
        for word in words:
            found += word_terms(word)
    else:
        for word in words:
            found += _foreign_terms(word, language, query)
    return found


def split(text: str) -> tuple[list[str], list[str]]:
    """Return the runs of scripts without spaces, cut at their stop words, and all other words."""
    if text.isascii():
        return [], COMPOUND.findall(text)
    parts = re.split(f"({UNSPACED_RUN})", unicodedata.normalize("NFKC", text).replace("’", "'"))
    runs = [piece for run in parts[1::2] for piece in re.split(_stop_pattern(run), run) if piece]
    return runs, COMPOUND.findall(" ".join(parts[::2]))


def is_foreign(text: str) -> bool:
    """Tell whether `text` is in a language other than English that is written in Latin script."""
    words = COMPOUND.findall(text)
    if language := languages.detect(words):
        return language != languages.ENGLISH
    # With no known function word, a text is foreign only if it has many accents and few English
    # words.
    if text.isascii() or 8 * sum(bool(_ACCENTED.search(word)) for word in words) < len(words):
        return False
    plain = (languages.without_accents(word).lower() for word in words)
    return 2 * sum(map(spelling.is_english, plain)) < len(words)


@functools.lru_cache(maxsize=2**15)
def word_terms(word: str) -> tuple[int, ...]:
    """Return the terms that a word, an identifier or a path has in a text of any language."""
    bare = _ELISION.sub("", _VERSION_MARK.sub("", word)).removesuffix("'s").replace("'", "")
    parts = [part.casefold() for part in _JOINT.split(bare) if part]
    if len(parts) > 1:
        # `user_id`, `userId` and `user-id` are one name, also inside a path.
        names = [re.sub("[-_]", "", name).casefold() for name in re.split("[./]", bare)]
        parts += [name for name in dict.fromkeys([*names, ".".join(names)]) if name not in parts]
    return tuple(term for term in map(plain_term, parts) if term is not None)


def plain_term(word: str) -> int | None:
    """Return the term of a single word in lower case, or None if it is a stop word."""
    if language := languages.of_script(word):
        if languages.is_stop_word(word, language):
            return None
        return hash_term(languages.without_accents(languages.stem(word, language)))
    word = languages.without_accents(word)
    if word in _STOP_WORDS:
        return None
    return hash_term(languages.stem(_BASE_FORMS.get(word, word), languages.ENGLISH))


@functools.lru_cache(maxsize=2**13)
def native_term(word: str, language: str) -> int | None:
    """Return the term for the stem of `word` in `language`. No other language has that term."""
    word = _ELISION.sub("", word).lower()
    if len(word) < _SHORTEST_INFLECTED or not word.isalpha() or languages.of_script(word):
        return None
    return hash_term(f"{language}:{languages.without_accents(languages.stem(word, language))}")


@functools.lru_cache(maxsize=2**14)
def _foreign_terms(word: str, language: str, query: bool) -> tuple[int, ...]:
    is_acronym = len(word) > 1 and word.isupper()
    if not is_acronym and languages.is_stop_word(_ELISION.sub("", word).casefold(), language):
        return ()
    found = word_terms(word)
    native = native_term(word, language) if found and not query else None
    return found if native is None else (*found, native)


def _stop_pattern(run: str) -> str:
    if "가" <= run[-1] <= "힣":
        return vocabulary.KOREAN_STOP_WORDS
    return _JAPANESE_STOP_WORDS if min(run) <= "ヿ" else vocabulary.CHINESE_STOP_WORDS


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


def hash_term(term: str) -> int:
    """Return the number under which a stem, or a pair of characters, is indexed."""
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest()) >> 64 - _TERM_BITS


class Trait(enum.IntEnum):
    """Bit flags for the features of a passage's wording that ranking uses."""

    ASKS = 1
    DATED = 4
    FIRST = 16
    """It is the first passage of its memory."""


_TRAITS = {
    Trait.ASKS: re.compile(r"[?？]\W{0,3}$"),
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
