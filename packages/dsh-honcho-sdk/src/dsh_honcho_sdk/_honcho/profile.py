"""How much of Honcho's picture of the user goes with an answer."""

import functools

from dsh_honcho import Found, Query
from dsh_honcho_sdk._text.analysis import terms


def fitting(profile: str | None, query: Query, found: Found) -> str | None:
    """Give what should be shown of `profile` beside `found`, if anything."""
    if not profile or query.purpose == "search":
        return None
    lines = _lines(profile)
    if corrections := [hit.text for hit in found.hits if hit.record.role == "correction"]:
        # Honcho may still hold the old fact, in words of its own. The correction speaks alone.
        subject = _terms("\n".join([query.text, *corrections]))
        lines = tuple((line, words) for line, words in lines if words.isdisjoint(subject))
    said = [words for _, words in lines if words]
    # It is no reason for a block when the prompt has nothing to do with it.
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
