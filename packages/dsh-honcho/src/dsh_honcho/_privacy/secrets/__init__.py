"""Finds secrets in text: by their format, by their position, or by the name in front of them.

Patterns are compiled on first use, and run only on text that contains one of their keywords. To
keep matching linear in time, every repetition is bounded or possessive. Groups use the atomic form
`(?>(?:...)+)`, since `(?:...)++` matches wrongly in early releases of Python 3.11.
"""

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


def find_secrets(text: str) -> list[Span]:
    """Return where the secrets in `text` are. Spans may overlap, and are in no order."""
    for space in _OTHER_SPACES:
        text = text.replace(space, " ")
    # Lower-casing "İ" gives two characters, which would shift every later offset.
    lower = text.replace("İ", "i").lower()
    spans = [*prefixed_tokens(text), *placed_secrets(text, lower), *named_secrets(text, lower)]
    return [*spans, *_wrapped_lines(text, spans), *_repeats(text, spans)]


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


def _repeats(text: str, spans: list[Span]) -> Iterator[Span]:
    """Yield every occurrence of a secret that was already found, even where it has no name."""
    word = r"[\w+@#$%!-]{8,}+"
    found = {text[start:end] for start, end in spans}
    # Look only for values of 8 or more characters with a digit, which no ordinary word equals.
    distinctive = {value for value in found if matches(word, value) and has(r"\d", value)}
    if distinctive:
        yield from (run.span() for run in compiled(word).finditer(text) if run[0] in distinctive)
