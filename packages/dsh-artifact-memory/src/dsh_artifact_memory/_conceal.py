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
    r"(?![\w/.-]{1,200}\.(?:[cm]?[jt]sx?|py|go|rs|rb|java)\b)"  # Not a source file.
)
_DIGEST = re.compile(
    r"(?P<id>art_[a-z2-7]{52}|\bart_[a-z2-7]{6,51}(?=…|\.\.\.))"  # Whole, or shortened.
    r"|(?<![a-z0-9])(?:0x)?(?:(?P<hex>[0-9a-f]{64})|[a-z2-7]{52})(?![a-z0-9])",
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
        self._clues = {"exports"} | {form.lower() for root in roots for form in _forms(root.name)}

    def conceal(self, text: str, is_held: Callable[[str], bool], marker: str = MARKER) -> str:
        """Replace paths and artifact ids, and each digest whose artifact id passes `is_held`."""

        def replace(match: re.Match[str]) -> str:
            digest = match["hex"]
            artifact = artifact_id(bytes.fromhex(digest)) if digest else f"art_{match[0][-52:]}"
            return marker if match["id"] or is_held(artifact.lower()) else match[0]

        lowered = text.lower()
        if any(clue in lowered for clue in self._clues):  # Far quicker than the pattern.
            text = self._paths.sub(marker, text)
        return _DIGEST.sub(replace, text)


def _spellings(root: Path, home: Path) -> Iterator[str]:
    yield re.escape(root.drive) + _below(root.parts[1:])
    if root.is_relative_to(home):
        yield _HOME + _below(root.relative_to(home).parts)


def _below(names: Sequence[str]) -> str:
    return "".join(f"{_SLASH}(?:{'|'.join(map(re.escape, _forms(name)))})" for name in names)


def _forms(name: str) -> list[str]:
    """Spell a folder's name as a shell, a URL, JSON or macOS would."""
    normal = unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    return sorted({name, *normal, name.replace(" ", "\\ "), quote(name), json.dumps(name)[1:-1]})
