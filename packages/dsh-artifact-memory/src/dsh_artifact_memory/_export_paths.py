"""Finds relative paths in text that name files in a session's `exports` folder.

`exports/` is a common name, so such a path counts only if the file exists or was recorded.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

_SLASH = r"[\\/]{1,4}"
_START = re.compile(
    rf"(?<![\w./\\-])(?:\.{_SLASH}|(?:sessions{_SLASH})?[\w.-]{{1,200}}{_SLASH}(?=exports))?"
    rf"exports{_SLASH}",
    re.ASCII,
)
_NEXT_NAME = re.compile(_SLASH + r"(?=\w)")
_NAME_GOES_ON = re.compile(r"[\w-]|\.\w", re.ASCII)


@dataclass
class _Listing:
    """The merged entries of some folders, read when they are first needed."""

    folders: list[Path] = field(default_factory=list)
    recorded: list[tuple[str, ...]] = field(default_factory=list)

    @cached_property
    def entries(self) -> dict[str, "_Listing"]:
        entries: dict[str, _Listing] = {}

        def listings(name: str) -> Iterator[_Listing]:
            spellings = {name, unicodedata.normalize("NFC", name), name.replace(" ", "\\ ")}
            return (entries.setdefault(spelling, _Listing()) for spelling in spellings)

        for folder in self.folders:
            for name in _names(folder):
                for listing in listings(name):
                    listing.folders.append(folder / name)
        for name, *rest in filter(None, self.recorded):
            for listing in listings(name):
                listing.recorded.append(tuple(rest))
        return entries

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(map(len, self.entries)), reverse=True)

    def end_of_path(self, text: str, start: int) -> int | None:
        """Return the end of the path at `start`, if it names an entry here or below."""
        for end in (start + length for length in self._lengths):
            inner = self.entries.get(text[start:end])
            if inner is None or _NAME_GOES_ON.match(text, end):
                continue
            slash = _NEXT_NAME.match(text, end)
            if slash and (deeper := inner.end_of_path(text, slash.end())):
                return deeper
            if not slash or not inner.entries:  # A backslash after a file's name is an escape.
                return end
        return None


def replace_export_paths(
    text: str, marker: str, rlm_root: Path, recorded: Iterable[tuple[str, ...]]
) -> str:
    """Replace each path like `exports/a.csv` that is in a session's folder or in `recorded`."""
    if not _START.search(text):
        return text
    sessions = set(_names(rlm_root / "sessions"))
    exports = _Listing([rlm_root / "sessions" / name / "exports" for name in sessions], [*recorded])
    pieces: list[str] = []
    done = 0
    for match in _START.finditer(text):
        *parents, _, _ = re.split(_SLASH, match[0])
        is_ours = not parents or parents[-1] == "." or parents[-1] in sessions
        if is_ours and match.start() >= done and (end := exports.end_of_path(text, match.end())):
            pieces += text[done : match.start()], marker
            done = end
    return "".join([*pieces, text[done:]])


def _names(folder: Path) -> list[str]:
    with suppress(OSError):  # The path is a file, or no longer exists.
        return os.listdir(folder)  # noqa: PTH208
    return []
