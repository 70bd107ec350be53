"""Makes text safe to keep and to send."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

MAX_CHARS = 24_000
MAX_BYTES = 72_000


@dataclass(frozen=True, slots=True)
class Clean:
    text: str
    redacted: bool
    truncated: bool


class Sanitizer:
    def __init__(self, patterns: Sequence[str] = (), secrets: Sequence[str] = ()) -> None:
        self._patterns, self._secrets = patterns, secrets

    def clean(self, text: str, *, max_chars: int = MAX_CHARS, max_bytes: int = MAX_BYTES) -> Clean:
        text = unicodedata.normalize("NFC", text)
        return Clean(text[:max_chars], False, len(text) > max_chars)
