"""Chooses which of the memories found go into the recall block."""

import bisect
import re
import unicodedata
from collections.abc import Sequence

from dsh_agent_memory import _block
from dsh_honcho import REDACTED, Found, Hit

_CHARS_PER_TOKEN = 4
_PROFILE_SHARE = 0.25
_MIN_SUBSTRING_CHARS = 40
"""A shorter text must match a whole line, since it could occur inside another text by chance."""

# Where a stored text differs from what was said: redactions, cuts, and the joins of messages.
_GAP = re.compile(rf"{re.escape(REDACTED)}|…|\n\n")


def compose(found: Found, context: Sequence[str], max_tokens: int) -> str | None:
    """Build a block from the best hits that fit and are not in `context`, or return None."""
    if not (found.hits or found.user_context):
        return None
    visible = _Context(context)
    hits = [hit for hit in _distinct(found.hits) if not visible.holds(hit.text)]
    budget = max_tokens * _CHARS_PER_TOKEN
    # Cuts depend on the budget alone, so that a later turn recognizes what this one showed.
    capacity = budget - _cost(_block.wrap(_block.choose_mark([]), []))
    profile = _cut((found.user_context or "").strip(), int(capacity * _PROFILE_SHARE))
    mark = _block.choose_mark([profile, *(e.text for hit in hits for e in (hit, *hit.corrected))])
    page = _Page(budget - _cost(_block.wrap(mark, [])))

    if profile and not visible.holds(profile):
        page.add(None, _block.profile_line(mark, profile))
    for hit in hits:
        day = _block.date_line(mark, hit.record)
        line = _block.memory_line(mark, hit.record, hit.text)
        if _cost(f"{day}\n{line}\n") > capacity:  # It could never be shown whole.
            start = _cut(hit.text, capacity // 2)
            if visible.holds(start):
                continue
            line = _block.memory_line(mark, hit.record, start)
        if page.add(day, line):
            for old in hit.corrected:
                if not visible.holds(old.text):
                    page.add(day, _block.memory_line(mark, old.record, old.text, outdated=True))
        elif hit.record.role == "correction":
            break  # What ranks below it may be the very thing that it corrects.
    return _block.wrap(mark, lines) if (lines := page.lines()) else None


class _Page:
    """Collects lines under headings, within a budget. Each heading is counted only once."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._sections: dict[str | None, list[str]] = {}

    def add(self, heading: str | None, line: str) -> bool:
        """Add `line` if it fits."""
        new = [heading, line] if heading and heading not in self._sections else [line]
        cost = sum(_cost(each) + 1 for each in new)
        if cost > self._room:
            return False
        self._room -= cost
        self._sections.setdefault(heading, []).extend(new)
        return True

    def lines(self) -> list[str]:
        return [line for section in self._sections.values() for line in section]


class _Context:
    """The texts that the model still sees, normalized in the same way as stored text."""

    def __init__(self, texts: Sequence[str]) -> None:
        joined = "\n".join(["", *(_block.without_labels(text).strip() for text in texts), ""])
        self._text = unicodedata.normalize("NFC", joined).replace("\r\n", "\n")

    def holds(self, text: str) -> bool:
        text = text.strip()
        pieces = [piece for each in _GAP.split(text) if (piece := each.strip())]
        if not pieces or (pieces == [text] and len(text) < _MIN_SUBSTRING_CHARS):
            return f"\n{text}\n" in self._text
        return all(piece in self._text for piece in pieces)


def _distinct(hits: Sequence[Hit]) -> list[Hit]:
    """Deduplicate hits by text. The newest copy is kept, at the rank of the best copy."""
    kept: dict[tuple[object, ...], Hit] = {}
    for hit in hits:
        key = (hit.text, hit.record.role, hit.record.by_human, hit.corrected)
        if key not in kept or hit.record.created_at > kept[key].record.created_at:
            kept[key] = hit
    return list(kept.values())


def _cost(text: str) -> int:
    """Estimate a text's size in quarter tokens: 1 per ASCII character, 4 per Chinese character."""
    others = len(text) - len(text.encode("ascii", "ignore"))
    return len(text.encode(errors="replace")) + others


def _cut(text: str, room: int) -> str:
    """Truncate `text`, if necessary, so that its cost is at most `room`."""
    if _cost(text) <= room:
        return text
    room -= _cost("…")
    length = bisect.bisect_right(range(1, room + 1), room, key=lambda end: _cost(text[:end]))
    return f"{text[:length].rstrip()}…"
