"""Finds what was redacted from a text, and what still looks like a secret.

The search for misses shares no rule with the sanitizer, and is meant to report too much.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

REDACTED = "[REDACTED]"
_CONTEXT = 50
_LONG_RUN = re.compile(r"[A-Za-z0-9+_=-]{20,}")
_AFTER_KEYWORD = re.compile(
    r"(?i)(?:pass|pwd|secret|token|key|credential|contraseña|clave|密码|密钥|パスワード)"
    r"[^\n]{0,24}?[\s:：=`'\"]((?=[\w@#$%!-]*\d)(?=[\w@#$%!-]*[a-z])[\w@#$%!-]{6,})",
    re.ASCII,
)


@dataclass(frozen=True)
class Finding:
    """A value, and what stands around it on its line."""

    before: str
    value: str
    after: str

    @classmethod
    def at(cls, text: str, start: int, end: int) -> "Finding":
        before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
        return cls(before, text[start:end], text[end : end + _CONTEXT].partition("\n")[0])

    def __str__(self) -> str:
        """Show the value in guillemets, with each run that looks generated cut to its start."""
        line = f"{self.before}«{self.value}»{self.after}"
        return repr(_LONG_RUN.sub(_abbreviate, line)[: 5 * _CONTEXT])


def redactions(text: str, cleaned: str) -> Iterator[Finding]:
    """Yield the parts of `text` that markers replace in `cleaned`."""
    first, *others = cleaned.split(REDACTED)
    start = len(first)
    for kept in others:
        end = text.find(kept, start + 1) if kept else len(text)
        if text[start:end] != REDACTED:
            yield Finding.at(text, start, end)
        start = end + len(kept)


def suspects(cleaned: str) -> Iterator[Finding]:
    """Yield runs that look generated, and values with a digit that follow a keyword."""
    spans = {run.span() for run in _LONG_RUN.finditer(cleaned) if _looks_generated(run[0])}
    spans |= {match.span(1) for match in _AFTER_KEYWORD.finditer(cleaned)}
    return (Finding.at(cleaned, *span) for span in sorted(spans))


def _looks_generated(run: str) -> bool:
    switches = sum(a.isdigit() != b.isdigit() for a, b in pairwise(run) if (a + b).isalnum())
    return switches >= 4


def _abbreviate(run: re.Match[str]) -> str:
    return f"{run[0][:10]}…({len(run[0])})" if _looks_generated(run[0]) else run[0]
