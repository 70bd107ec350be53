"""Makes text safe to keep and to send: normalizes it, redacts it, then bounds it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from dsh_honcho._errors import ConfigError
from dsh_honcho._secrets import LOOKAHEAD, MARKER, Span, find_secrets

if TYPE_CHECKING:
    import regex

MAX_CHARS = 24_000
MAX_BYTES = 72_000

_PATTERN_SECONDS = 0.2
_MAX_PASSES = 8
_MAX_CLUSTER = 32
_JOINER = "\u200d"


@dataclass(frozen=True, slots=True)
class Clean:
    """Sanitized text, and what it lost."""

    text: str
    redacted: bool
    """Something was replaced by `[REDACTED]`."""
    truncated: bool
    """The end was cut off."""


class Sanitizer:
    """The one filter that everything stored or sent has passed.

    `patterns` are an operator's regular expressions and `secrets` are literal values. Both are
    redacted in addition to what the built-in rules find.
    """

    def __init__(self, patterns: Sequence[str] = (), secrets: Sequence[str] = ()) -> None:
        self._patterns = [_compile(pattern, n) for n, pattern in enumerate(patterns, 1)]
        self._secrets = {_normalize(secret).strip() for secret in secrets} - {""}
        self._lookahead = max([LOOKAHEAD, *map(len, self._secrets)])

    def clean(self, text: str, *, max_chars: int = MAX_CHARS, max_bytes: int = MAX_BYTES) -> Clean:
        """Return `text` in NFC, without secrets, and within both bounds (bytes are UTF-8).

        Cleaning the result again changes nothing. The time taken depends on the bounds, and not
        on how far the text exceeds them.
        """
        # Redaction can shorten the text, so twice what fits is searched. Normalization can too:
        # up to four code points compose into one.
        window = 2 * min(max_chars, max_bytes) + 2 * self._lookahead
        partial = len(text) > 4 * window
        text = _normalize(text[: 4 * window])
        partial = partial or len(text) > window
        text = text[:window]

        redacted, truncated = False, partial
        # A cut or a marker changes how its neighbours read, so repeat until nothing changes.
        for _ in range(_MAX_PASSES):
            try:
                spans = self._find(text, partial)
            except TimeoutError:
                break
            # The end of a partial text may be the unrecognizable start of a secret.
            end = max(0, len(text) - self._lookahead) if partial else len(text)
            safe = _redact(text, spans, end)
            bounded = _bound(safe, max_chars, max_bytes)
            if bounded == text:
                return Clean(text, redacted, truncated)
            redacted = redacted or safe != text[:end]
            truncated = truncated or len(bounded) < len(safe)
            text, partial = bounded, False
        # The text could not be shown to be safe, so none of it is kept.
        return Clean(_bound(MARKER, max_chars, max_bytes), True, truncated)

    def _find(self, text: str, partial: bool) -> list[Span]:
        spans = find_secrets(text)
        for secret in self._secrets:
            spans += _occurrences(secret, text)
        for pattern in self._patterns:
            matches = pattern.finditer(text, partial=partial, timeout=_PATTERN_SECONDS)
            spans += (match.span() for match in matches if match[0])
        if spans:
            # A span that touches an earlier marker merges with it, so markers never nest.
            spans += _occurrences(MARKER, text)
        return spans


def _compile(pattern: str, position: int) -> "regex.Pattern[str]":
    import regex  # Unlike `re` it has a timeout, but it is slow to import.

    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        # The pattern may spell out a secret, so neither it nor the parser's message is shown.
        offset = getattr(error, "pos", None)
        where = "" if offset is None else f" (at character {offset})"
        raise ConfigError(
            "invalid_pattern",
            f"Redaction pattern {position} is not a valid regular expression{where}.",
            "Correct it or remove it.",
        ) from None


def _normalize(text: str) -> str:
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # The round trip joins the halves of a surrogate pair and replaces lone ones.
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    if unicodedata.is_normalized("NFC", text):
        return text
    return unicodedata.normalize("NFC", re.sub(r"[^\w\x00-\x7f]{64,}", _order_marks, text))


def _order_marks(run: re.Match[str]) -> str:
    """Put combining marks in canonical order, which `unicodedata` does in quadratic time."""
    decomposed = "".join(unicodedata.normalize("NFD", char) for char in run[0])
    groups = groupby(decomposed, key=lambda char: unicodedata.combining(char) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def _occurrences(literal: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := text.find(literal, start + 1)) >= 0:
        yield start, start + len(literal)


def _redact(text: str, spans: Iterable[Span], end: int) -> str:
    """Return `text[:end]` with one marker for each group of overlapping spans."""
    pieces: list[str] = []
    done = 0
    for start, stop in sorted(spans):
        if done <= start < end:
            pieces += text[done:start], MARKER
        done = max(done, stop)
    return "".join(pieces) + text[done:end]


def _bound(text: str, max_chars: int, max_bytes: int) -> str:
    """Return the longest start of `text` that fits, splitting no marker and no visible symbol."""
    end = len(text[:max_chars].encode("utf-8")[:max_bytes].decode("utf-8", "ignore"))
    if end == len(text):
        return text
    cuts = range(end, max(-1, end - _MAX_CLUSTER), -1)
    end = next((cut for cut in cuts if cut == 0 or not _continues(text, cut)), end)
    marker = text.find(MARKER, max(0, end - len(MARKER) + 1), end + len(MARKER) - 1)
    return text[: end if marker < 0 else marker]


def _continues(text: str, index: int) -> bool:
    """Whether the character at `index` is drawn as one symbol with the one before it."""
    char = text[index]
    if _is_flag_half(char):
        start = index
        while start and _is_flag_half(text[start - 1]):
            start -= 1
        return (index - start) % 2 == 1
    return (
        _JOINER in (char, text[index - 1])
        or unicodedata.category(char).startswith("M")
        or "\U0001f3fb" <= char <= "\U0001f3ff"  # skin tones
        or "\U000e0020" <= char <= "\U000e007f"  # the tags of regional flags
    )


def _is_flag_half(char: str) -> bool:
    return "\U0001f1e6" <= char <= "\U0001f1ff"
