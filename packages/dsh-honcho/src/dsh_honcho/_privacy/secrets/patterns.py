"""The redaction marker and the lazily compiled regex helpers that all secret detectors use."""

import re
from functools import cache

Span = tuple[int, int]

REDACTED = "[REDACTED]"
LOOKAHEAD = 4096
"""No rule reads further than this past the start of a secret before it recognizes one."""
LONGEST_NON_SECRET = 256


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.MULTILINE)


def matches(pattern: str, value: str) -> bool:
    """Whether all of `value` matches. A very long value never does, which bounds the time."""
    return len(value) <= LONGEST_NON_SECRET and bool(compiled(pattern).fullmatch(value))


def has(pattern: str, value: str) -> bool:
    return bool(compiled(pattern).search(value))
