"""Finds the words of a query in a text, with the stemming that search uses."""

import re
from collections.abc import Iterable, Iterator, Sequence

from dsh_honcho_sdk._text import analysis, languages
from dsh_honcho_sdk._text.analysis import COMPOUND, UNSPACED_RUN, hash_term

Span = tuple[int, int]
"""The start and the stop of a slice of a text."""

_LEAD_SHARE = 4
"""A quarter of an excerpt comes before its first match."""


def matched_spans(query: str, text: str) -> list[Span]:
    """Return the slices of `text` that match a word of `query`, in order and without overlaps."""
    return _merged((start, stop) for start, stop, _ in _matches(query, text))


def words_with_terms(text: str, terms: Sequence[int]) -> tuple[str, ...]:
    """Return the words in which `text` first has each of `terms`, in the order of the text."""
    missing, spans = set(terms), []
    for start, stop, its_terms in _terms_with_spans(text, None):
        if not missing.isdisjoint(its_terms):
            missing.difference_update(its_terms)
            spans.append((start, stop))
    return tuple(text[start:stop] for start, stop in _merged(sorted(spans)))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged


def matched_excerpt(query: str, text: str, length: int) -> str:
    """Cut `text` to about `length` characters around the most words of `query`, on one line."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    matches, lead = _matches(query, text), length // _LEAD_SHARE

    def distinct_terms(first: int) -> int:
        end = matches[first][0] + length - lead
        return len({term for _, stop, term in matches[first : first + length] if stop <= end})

    best = max(range(len(matches)), key=distinct_terms, default=None)
    start = 0 if best is None else max(0, min(matches[best][0] - lead, len(text) - length))
    stop = start + length
    # Cut at a space if one is near. Chinese has none.
    if start and (space := text.find(" ", start - 1, start + lead // 2)) >= 0:
        start = space + 1
    if stop < len(text) and (space := text.rfind(" ", stop - lead // 2, stop + 1)) >= 0:
        stop = space
    return f"{'…' if start else ''}{text[start:stop]}{'…' if stop < len(text) else ''}"


def _matches(query: str, text: str) -> list[tuple[int, int, int]]:
    """List the start, stop and term of each match, in order."""
    wanted = set(analysis.terms(query, query=True))
    language = languages.detect(analysis.split(text)[1])
    native = language if language in languages.OTHER_LATIN else None
    if native:
        words = analysis.split(query)[1]
        wanted.update(filter(None, (analysis.native_term(word, native) for word in words)))
    return sorted(
        (start, stop, term)
        for start, stop, terms in _terms_with_spans(text, native)
        for term in wanted.intersection(terms)
    )


def _terms_with_spans(text: str, native: str | None) -> Iterator[tuple[int, int, list[int]]]:
    for run in re.finditer(UNSPACED_RUN, text):
        for at in range(*run.span()):
            for stop in range(at + 1, min(at + 2, run.end()) + 1):
                yield at, stop, [hash_term(text[at:stop])]
    spaced = re.sub(UNSPACED_RUN, lambda run: " " * len(run[0]), text).replace("’", "'")
    for word in COMPOUND.finditer(spaced):
        terms = analysis.terms(word[0], as_english=True)
        if native and terms and (term := analysis.native_term(word[0], native)):
            terms.append(term)
        yield *word.span(), terms
