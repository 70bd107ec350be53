"""Finds secrets in text: by their format, by their position, or by the name in front of them.

Patterns are compiled on first use, and run only on text that contains one of their keywords. To
keep matching linear in time, every repetition is bounded or possessive. Groups use the atomic form
`(?>(?:...)+)`, since `(?:...)++` matches wrongly in early releases of Python 3.11.
"""

from collections import defaultdict
from collections.abc import Iterator

from dsh_honcho._privacy.secrets.names import named_secrets
from dsh_honcho._privacy.secrets.patterns import LOOKAHEAD, REDACTED, Span, compiled, has, matches
from dsh_honcho._privacy.secrets.shapes import (
    headless_secret_length,
    placed_secrets,
    prefixed_tokens,
)
from dsh_honcho._privacy.secrets.values import looks_generated

__all__ = ["LOOKAHEAD", "REDACTED", "Span", "find_secrets", "headless_secret_length"]

_OTHER_SPACES = "\xa0\u200e\u200f\u202f\u3000"
_KEY_RUN = r"[\w+/.:<>-]++(?:==[\w+/-]++|=*+)"
# The continuation of a wrapped value, after a line break and any table borders.
_WRAPPED_LINE = rf"""(?x)[ │║|]*+\n[ │║|]*+({_KEY_RUN})(?=(["'])|[ │║|]*+$)"""
_SHORTEST_VALUE = 8
_VALUE_START = rf"\S{{{_SHORTEST_VALUE}}}"


def find_secrets(text: str, known: set[str]) -> list[Span]:
    """Return where the secrets in `text` are. Spans may overlap, and are in no order.

    The values in `known` are found even where nothing names them. Those of `text` are added to it.
    """
    for space in _OTHER_SPACES:
        text = text.replace(space, " ")
    # Lower-casing "İ" gives two characters, which would shift every later offset.
    lower = text.replace("İ", "i").lower()
    spans = [*prefixed_tokens(text), *placed_secrets(text, lower), *named_secrets(text, lower)]
    known.update(_distinctive(text, spans))
    return [*spans, *_wrapped_lines(text, spans), *_repeats(text, known)]


def _wrapped_lines(text: str, spans: list[Span]) -> Iterator[Span]:
    """Yield the rest of each key that was broken at the end of a line."""
    done = 0
    for start, end in sorted(spans):
        if end < done or not compiled(_KEY_RUN).fullmatch(text, start, end):
            continue
        quote = text[start - 1 : start]
        unclosed = quote in ("'", '"')
        while line := compiled(_WRAPPED_LINE).match(text, end):
            random = looks_generated(line[1], 8)
            if unclosed:
                continues = random or line[2] == quote
            else:
                continues = random and end - start >= 20 and has("[g-zG-Z]", line[1])
            if not continues:
                break
            yield line.span(1)
            done = end = line.end()


def _distinctive(text: str, spans: list[Span]) -> Iterator[str]:
    """Yield the secrets that no ordinary word equals: long ones with a digit and no space."""
    values = {text[start:end] for start, end in spans}
    # Punctuation at the end may belong to the sentence around the secret.
    for value in values | {value.rstrip(".,;:!?") for value in values}:
        if matches(rf"{_VALUE_START}\S*+", value) and has(r"\d", value):
            yield value


def _repeats(text: str, values: set[str]) -> Iterator[Span]:
    """Yield each occurrence of one of `values` that is not part of a longer word."""
    if not values:
        return
    lengths: defaultdict[str, set[int]] = defaultdict(set)
    for value in values:
        lengths[value[:_SHORTEST_VALUE]].add(len(value))
    for match in compiled(rf"(?<![A-Za-z0-9])(?=({_VALUE_START}))").finditer(text):
        for length in lengths.get(match[1], ()):
            start, end = match.start(), match.start() + length
            if text[start:end] in values and not has("[A-Za-z0-9]", text[end : end + 1]):
                yield start, end
