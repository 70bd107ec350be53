"""Finds a query's words in the index under other forms: inflected, or spelled correctly."""

from itertools import islice

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._text import analysis, languages, spelling

_SHORT_QUERY_WORDS = 12
"""A query with at most this many words is too short for its language to be detected."""
_INFLECTED_WORDS, _UNKNOWN_WORDS, _MISTYPED_WORDS = 100, 24, 4
"""How many words are tried at most, so that a long prompt takes no longer."""


def other_forms(
    index: WordIndex, query: str, passages: dict[int, int]
) -> dict[int, tuple[int, Array]]:
    """Map each query term that has a better form in the index to that form and its postings.

    `passages` tells how many passages have each term of the query.
    """
    _, written = analysis.split(query)
    language = languages.detect(written)
    words = {
        found[0]: word
        for word in dict.fromkeys(written)
        if len(found := analysis.word_terms(word)) == 1 and found[0] in passages
    }
    forms = _inflections(index, words, language)
    unknown = (term for term in words if not passages[term] and term not in forms)
    mistyped = (t for t in islice(unknown, _UNKNOWN_WORDS) if spelling.may_be_mistyped(words[t]))
    # Only an English dictionary tells a typo from a real word, and trying every edit is slow.
    try_edits = language not in languages.OTHER_LATIN
    for term in islice(mistyped, _MISTYPED_WORDS):
        word = words[term].casefold()
        corrected = _commonest(index, spelling.slips(word))
        if not corrected and try_edits and (edits := spelling.edits(word)):
            corrected, try_edits = _commonest(index, edits), False
        if corrected:
            forms[term] = corrected
    return forms


def _inflections(
    index: WordIndex, words: dict[int, str], language: str | None
) -> dict[int, tuple[int, Array]]:
    """Find the postings of other inflections of `words`, in languages other than English."""
    if language == languages.ENGLISH:
        return {}
    tried = (language,) if language else ()
    candidates = [
        (term, native)
        for term, word in islice(words.items(), _INFLECTED_WORDS)
        for each in (languages.OTHER_LATIN if len(words) <= _SHORT_QUERY_WORDS else tried)
        if (native := analysis.native_term(word, each)) is not None
    ]
    forms: dict[int, tuple[int, Array]] = {}
    found = index.postings([native for _, native in candidates])
    matches = [(*pair, more) for pair, more in zip(candidates, found, strict=True) if len(more)]
    as_written = index.postings([term for term, _, _ in matches])
    for (term, native, more), own in zip(matches, as_written, strict=True):
        key, known = forms.get(term, (term, own))
        both = np.concatenate((more, known))
        _, firsts = np.unique(unpack(both)[0], return_index=True)
        forms[term] = key if len(known) else native, both[firsts]
    return forms


def _commonest(index: WordIndex, spellings: list[str]) -> tuple[int, Array] | None:
    """Return the term and the postings of the spelling that most passages have, if any has one."""
    terms = [term for term in map(analysis.plain_term, spellings) if term is not None]
    count, term = max(zip(index.counts(terms), terms, strict=True), default=(0, 0))
    return (term, index.postings([term])[0]) if count else None
