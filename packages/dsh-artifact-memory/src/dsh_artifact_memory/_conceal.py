"""Removes the paths and digests of artifacts from text."""

import json
import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from dsh_artifact_memory._cards import artifact_id
from dsh_artifact_memory._export_paths import replace_export_paths
from dsh_honcho import REDACTED

_SLASH = r"(?:[\\/]{1,4}|%2F)"
_HOME = r"(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%)"
_SESSION_EXPORTS = rf"\$\{{?RLM_SESSION_DIR\}}?{_SLASH}exports"
_DIGEST = re.compile(
    r"(?P<id>art_[a-z2-7]{52})|(?P<shortened>\bart_[a-z2-7]{6,51}(?=…|\.\.\.))"
    r"|(?<![a-z0-9])(?:0x)?(?:(?P<hex>[0-9a-f]{64})|[a-z2-7]{52})(?![a-z0-9])",
    re.IGNORECASE | re.ASCII,
)


def hex_digests(text: str) -> set[str]:
    """List the hexadecimal SHA-256 digests in `text`, in lower case."""
    return {match["hex"].lower() for match in _DIGEST.finditer(text) if match["hex"]}


class Concealer:
    """Keeps artifacts' paths and digests out of memories and queries, and so out of Honcho."""

    def __init__(self, artifact_root: Path, rlm_root: Path | None, home: Path) -> None:
        self._rlm_root = rlm_root
        self._recorded: set[tuple[str, ...]] = set()
        roots = [root for root in (artifact_root, rlm_root) if root]
        spellings = {spelling for root in roots for spelling in _root_patterns(root, home)}
        start = rf"(?:{'|'.join(sorted(spellings))}|{_SESSION_EXPORTS})(?![\w-]|\.\w)"
        # A quoted path may hold spaces. An unquoted one ends at a space, without trailing
        # punctuation.
        quoted = [rf"(?<={mark}){start}[^{mark}\n]{{0,1000}}(?={mark})" for mark in "`'\""]
        bare = rf"{start}(?:(?:\\ |[^\s`'\"<>|])*[^\s`'\"<>|.,;:!?)\]*])?"
        self._paths = re.compile("|".join([*quoted, bare]), re.IGNORECASE)
        self._clues = {"exports"} | {
            form.lower() for root in roots for form in _name_spellings(root.name)
        }

    def note_recorded(self, export: Path) -> None:
        """Conceal this path within `exports` from now on, even if the file is deleted."""
        self._recorded.add(export.parts)

    def conceal(
        self,
        text: str,
        is_stored: Callable[[str], bool],
        fingerprints: Container[str] = (),
        marker: str = REDACTED,
    ) -> str:
        """Replace paths, artifact ids, `fingerprints`, and the digests of stored artifacts.

        `is_stored` is given an artifact id, or the start of one.
        """

        def replace(match: re.Match[str]) -> str:
            if digest := match["hex"]:
                artifact = artifact_id(bytes.fromhex(digest))
                return marker if digest.lower() in fingerprints or is_stored(artifact) else match[0]
            artifact = match["shortened"] or f"art_{match[0][-52:]}"
            return marker if match["id"] or is_stored(artifact.lower()) else match[0]

        lowered = text.lower()
        if any(clue in lowered for clue in self._clues):  # A cheap test before the slow regex.
            text = self._paths.sub(marker, text)
            if self._rlm_root:
                text = replace_export_paths(text, marker, self._rlm_root, self._recorded.copy())
        return _DIGEST.sub(replace, text)


def _root_patterns(root: Path, home: Path) -> Iterator[str]:
    yield re.escape(root.drive) + _path_pattern(root.parts[1:])
    if root.is_relative_to(home):
        yield _HOME + _path_pattern(root.relative_to(home).parts)


def _path_pattern(names: Sequence[str]) -> str:
    return "".join(
        f"{_SLASH}(?:{'|'.join(map(re.escape, _name_spellings(name)))})" for name in names
    )


def _name_spellings(name: str) -> list[str]:
    """Spell a folder's name as a shell, a URL, JSON or macOS would."""
    normal = unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    return sorted({name, *normal, name.replace(" ", "\\ "), quote(name), json.dumps(name)[1:-1]})
