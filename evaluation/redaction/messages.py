"""Reads the texts of a folder. Of a SpecStory chat, only prompts and replies are read."""

import re
from collections.abc import Iterator
from pathlib import Path

_SPEAKER = re.compile(r"^_\*\*(?:User|Assistant|Agent).*\*\*_$", re.MULTILINE)
_NOT_SPOKEN = re.compile(r"<(tool-use|think|details)\b.*?</\1>", re.DOTALL)


def read_messages(folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield each distinct message once, with its file. Any other file is one message."""
    seen = {""}
    for path in sorted(folder.rglob("*")):
        if path.suffix not in (".md", ".txt") or not path.is_file():
            continue
        whole = path.read_text(encoding="utf-8", errors="replace")
        spoken = [_NOT_SPOKEN.sub("", part) for part in _SPEAKER.split(whole)[1:]]
        for message in map(str.strip, spoken or [whole]):
            if message not in seen:
                seen.add(message)
                yield path, message
