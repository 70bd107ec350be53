"""Takes the whereabouts and the digests of artifacts out of text."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from dsh_artifact_memory._cards import artifact_id

MARKER = "[REDACTED]"

_SLASH = r"(?:[\\/]{1,4}|%2F)"
_HOME = r"(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%)"
_RELATIVE = (
    rf"(?<![\w./\\-])(?:\.{_SLASH}|\$\{{?RLM_SESSION_DIR\}}?{_SLASH}|sessions{_SLASH}[\w.-]+{_SLASH})?"
    r"exports(?=[\\/][^\s`'\"])"
)
_DIGEST = re.compile(
    r"(?P<id>art_[a-z2-7]{52})|(?<![a-z0-9])(?:0x)?(?:(?P<hex>[0-9a-f]{64})|[a-z2-7]{52})(?![a-z0-9])",
    re.IGNORECASE | re.ASCII,
)


class Concealer:
    def __init__(self, roots: Sequence[Path], home: Path) -> None:
        spellings = {spelling for root in roots for spelling in _spellings(root, home)}
        start = rf"(?:{'|'.join(sorted(spellings))}|{_RELATIVE})(?![\w-])"
        # Between quotes a path may hold spaces. Elsewhere it ends before any punctuation.
        quoted = [rf"(?<={mark}){start}[^{mark}\n]{{0,1000}}(?={mark})" for mark in "`'\""]
        bare = rf"{start}(?:(?:\\ |[^\s`'\"<>|])*[^\s`'\"<>|.,;:!?)\]*])?"
        self._paths = re.compile("|".join([*quoted, bare]), re.IGNORECASE)

    def conceal(self, text: str, is_held: Callable[[str], bool], marker: str = MARKER) -> str:
        """Replace paths and artifact ids, and each digest whose artifact id passes `is_held`."""

        def replace(match: re.Match[str]) -> str:
            digest = match["hex"]
            artifact = artifact_id(bytes.fromhex(digest)) if digest else f"art_{match[0][-52:]}"
            return marker if match["id"] or is_held(artifact.lower()) else match[0]

        return _DIGEST.sub(replace, self._paths.sub(marker, text))


def _spellings(root: Path, home: Path) -> Iterator[str]:
    yield re.escape(root.drive) + _below(root.parts[1:])
    if root.is_relative_to(home):
        yield _HOME + _below(root.relative_to(home).parts)


def _below(names: Sequence[str]) -> str:
    """Match folder names as a shell, a URL, JSON or macOS would write them."""

    def forms(name: str) -> str:
        normal = [unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
        escaped = name.replace(" ", "\\ "), quote(name), json.dumps(name)[1:-1]
        return "|".join(map(re.escape, sorted({name, *normal, *escaped})))

    return "".join(f"{_SLASH}(?:{forms(name)})" for name in names)
