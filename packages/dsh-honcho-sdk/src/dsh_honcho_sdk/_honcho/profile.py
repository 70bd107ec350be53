"""Chooses the lines of Honcho's profile of the user that go with a search result."""

import functools

from dsh_honcho import Found, Query
from dsh_honcho_sdk._text.analysis import terms


def relevant_profile(profile: str | None, query: Query, found: Found) -> str | None:
    """Return the part of `profile` to show beside `found`, or None."""
    if not profile or query.purpose == "search":
        return None
    lines = _lines(profile)
    if corrections := [hit.text for hit in found.hits if hit.record.role == "correction"]:
        # The profile may still state the corrected fact, so lines on its subject are dropped.
        subject = _terms("\n".join([query.text, *corrections]))
        lines = tuple((line, words) for line, words in lines if words.isdisjoint(subject))
    said = [words for _, words in lines if words]
    # With no hits, the profile is recalled only if it shares a term with the prompt.
    if query.purpose == "prompt" and not found.hits:
        asked = _terms(query.text)
        said = [words for words in said if words & asked]
    return "\n".join(line for line, _ in lines).strip() if said else None


@functools.lru_cache(8)
def _lines(profile: str) -> tuple[tuple[str, frozenset[int]], ...]:
    """Pair each line with its terms. A heading says nothing about the user, so it has none."""
    return tuple((line, _terms("" if line[:1] == "#" else line)) for line in profile.split("\n"))


def _terms(text: str) -> frozenset[int]:
    return frozenset(terms(text, query=True))
