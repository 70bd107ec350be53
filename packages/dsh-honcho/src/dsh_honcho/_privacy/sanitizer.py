"""Makes text safe to store and to send: normalizes it, redacts it, and then truncates it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from typing import TYPE_CHECKING

from dsh_honcho._errors import ConfigError
from dsh_honcho._privacy.secrets import (
    LOOKAHEAD,
    REDACTED,
    Span,
    find_secrets,
    headless_secret_length,
)

if TYPE_CHECKING:
    import regex

MAX_CHARS = 24_000
MAX_BYTES = 72_000
CUT_MARKER = "\n[…]\n"
"""Stands for the middle of a text that was too long. It has no word that a search could match."""

_PATTERN_SECONDS = 0.2
_EXACT_PASSES = 6
_LONGEST_GRAPHEME = 32
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_SMALLEST_BOUND_FOR_BOTH_ENDS = 32


@dataclass(frozen=True, slots=True)
class Clean:
    """The result of sanitizing: the text, and whether anything was removed from it."""

    text: str
    redacted: bool
    """Something was replaced by `[REDACTED]`."""
    truncated: bool
    """The text was too long, and its middle was replaced by `[…]`."""


class Sanitizer:
    """Redacts secrets and limits length. Every text that is stored or sent passes through it.

    `patterns` are an operator's regular expressions and `secrets` are literal values. Both are
    redacted in addition to what the built-in rules find.
    """

    def __init__(self, patterns: Sequence[str] = (), secrets: Sequence[str] = ()) -> None:
        self._patterns = [_compile(pattern, n) for n, pattern in enumerate(patterns, 1)]
        self._secrets = {_normalize(secret).strip() for secret in secrets} - {""}
        self._lookahead = max([LOOKAHEAD, *map(len, self._secrets)])

    def clean(self, text: str, *, max_chars: int = MAX_CHARS, max_bytes: int = MAX_BYTES) -> Clean:
        """Return `text` in NFC, without secrets, and within both bounds (bytes are UTF-8).

        A text that is too long keeps its start and its end, with `CUT_MARKER` between them. (A
        bound under 32 keeps only the start.) Cleaning the result again changes nothing. The time
        taken depends on the bounds, and not on how far the text exceeds them.
        """
        return self._clean(text, set(), max_chars, max_bytes)

    def clean_together(self, texts: Sequence[str]) -> list[Clean]:
        """Clean each text, and also redact in it the secrets that only another of them names."""
        known: set[str] = set()

        def clean_each() -> list[Clean]:
            return [self._clean(text, known, MAX_CHARS, MAX_BYTES) for text in texts]

        cleaned = clean_each()
        # A later text may have named a secret that an earlier one holds.
        return clean_each() if known and len(texts) > 1 else cleaned

    def _clean(self, text: str, known: set[str], max_chars: int, max_bytes: int) -> Clean:
        # `reach` is twice the bound: each end may fill half of the bound, and normalization can
        # merge four code points into one. A further `margin` is searched for secrets but not kept.
        reach, margin = 2 * min(max_chars, max_bytes), 2 * self._lookahead
        redacted, truncated = False, len(text) > 2 * (reach + margin)
        try:
            if truncated:
                text, redacted = self._redact_ends(text, known, reach, margin)
                text = _bound(text, max_chars, max_bytes)
            else:
                text = _normalize(text)
            # A cut or a redaction can expose a new match, so repeat until nothing changes.
            for passes in count():
                spans = self._find(text, known)
                if passes >= _EXACT_PASSES:
                    spans = _widen(text, spans, 4 ** (passes - _EXACT_PASSES) - 1)
                safe = _redact(text, spans)
                bounded = _bound(safe, max_chars, max_bytes)
                if bounded == text:
                    break
                redacted = redacted or safe != text
                truncated = truncated or bounded != safe
                text = bounded
        except TimeoutError:
            # An operator's pattern did not finish, so no part of the text is known to be safe.
            return Clean(_bound(REDACTED, max_chars, max_bytes), True, truncated)
        return Clean(text, redacted and REDACTED in text, truncated)

    def _redact_ends(self, text: str, known: set[str], reach: int, margin: int) -> tuple[str, bool]:
        """Return `reach` characters from each end, redacted, and whether they held a secret."""
        head, tail = _normalize(text[: reach + margin]), _normalize(text[-reach - margin :])
        head_end = max(0, len(head) - len(_normalize(text[reach : reach + margin])))
        tail_margin = len(_normalize(text[-reach - margin : len(text) - reach]))
        tail_start = len(head) + max(tail_margin, headless_secret_length(tail))
        # The ends are searched as one text, so that a secret which spans the middle is found.
        both = head + tail
        spans = self._find(both, known) + self._match_patterns(head, partial=True)
        start = _redact(both[:head_end], spans)
        end = _redact(both[tail_start:], [(a - tail_start, b - tail_start) for a, b in spans])
        return start + CUT_MARKER + end, (start, end) != (both[:head_end], both[tail_start:])

    def _find(self, text: str, known: set[str]) -> list[Span]:
        spans = find_secrets(text, known) + self._match_patterns(text)
        for secret in self._secrets:
            spans += _occurrences(secret, text)
        return spans

    def _match_patterns(self, text: str, *, partial: bool = False) -> list[Span]:
        return [
            match.span()
            for pattern in self._patterns
            for match in pattern.finditer(text, partial=partial, timeout=_PATTERN_SECONDS)
            if match[0]
        ]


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


def _widen(text: str, spans: Iterable[Span], extra: int) -> list[Span]:
    """Extend spans by `extra` characters and to whole lines, so that the redaction loop ends."""
    return [
        (text.rfind("\n", 0, start) + 1, f"{text}\n".find("\n", min(end + extra, len(text))))
        for start, end in spans
        if text[start:end] not in REDACTED
    ]


def _redact(text: str, spans: Iterable[Span]) -> str:
    """Replace each group of overlapping spans with one marker. Spans may exceed the text."""
    inside = [(max(0, start), end) for start, end in spans if end > 0 and start < len(text)]
    if not inside:
        return text
    pieces: list[str] = []
    done = 0
    # A span that overlaps an earlier marker merges with it, so markers never nest.
    for start, end in sorted([*inside, *_occurrences(REDACTED, text)]):
        if start >= done:
            pieces += text[done:start], REDACTED
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _bound(text: str, max_chars: int, max_bytes: int) -> str:
    """Return `text` if it fits, and otherwise as much of its two ends as does."""
    fitting = _fitting_length(text, max_chars, max_bytes)
    if fitting == len(text):
        return text
    if min(max_chars, max_bytes) < _SMALLEST_BOUND_FOR_BOTH_ENDS:
        return text[: _nearest_cuts(text, fitting)[0]]
    chars, size = max_chars - len(CUT_MARKER), max_bytes - len(CUT_MARKER.encode())
    head = text[: _nearest_cuts(text, _fitting_length(text, chars // 2, size // 2))[0]]
    room = _fitting_length(text[::-1], chars - len(head), size - len(head.encode()))
    tail = text[_nearest_cuts(text, len(text) - room)[1] :]
    return head.removesuffix(CUT_MARKER) + CUT_MARKER + tail.removeprefix(CUT_MARKER)


def _fitting_length(text: str, max_chars: int, max_bytes: int) -> int:
    return len(text[:max_chars].encode()[:max_bytes].decode(errors="ignore"))


def _nearest_cuts(text: str, index: int) -> tuple[int, int]:
    """Return the nearest offsets before and after `index` that split no marker or grapheme."""
    for marker in REDACTED, CUT_MARKER:
        start = text.find(marker, max(0, index - len(marker) + 1), index + len(marker) - 1)
        if start >= 0:
            return start, start + len(marker)
    if text[max(0, index - 1) : index + 1].isascii():
        return index, index
    import regex  # Slow to import, and needed only here and for an operator's patterns.

    # A flag emoji is a pair of regional indicators, so the slice must not start inside a pair.
    start = max(0, index - _LONGEST_GRAPHEME)
    start -= (start - len(text[:start].rstrip(_FLAG_LETTERS))) % 2
    for grapheme in regex.finditer(r"\X", text[start : index + _LONGEST_GRAPHEME]):
        before, after = start + grapheme.start(), start + grapheme.end()
        if before < index < after and after - before <= _LONGEST_GRAPHEME:
            return before, after
    return index, index
