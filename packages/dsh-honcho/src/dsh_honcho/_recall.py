"""The session brief that a provider can offer to recall, and token estimates for recall text."""

import bisect
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable

from dsh_honcho._memory import Hit
from dsh_honcho._scope import Scope

GAP = "…"
"""Marks the place where part of a text is left out."""
_LAST_WORD = re.compile(r"(?<= )\S{2,16}\Z")
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Rule:
    """A standing instruction, in the user's own words."""

    id: str
    text: str
    said_at: datetime
    """When the user last said it."""
    times_said: int = 1
    everywhere: bool = False
    """Whether it holds in all of the user's projects."""


@dataclass(frozen=True, slots=True)
class Brief:
    """What a session should know before its first prompt, whatever that prompt says."""

    rules: tuple[Rule, ...] = ()
    """The user's standing rules, the most important first."""
    last_session: tuple[Hit, ...] = ()
    """Turns that show how the project's last session began and ended, or its digest's status.

    They are in chronological order.
    """


@runtime_checkable
class Briefing(Protocol):
    """A `Memory` that can also brief a session. A provider need not be one."""

    async def brief(self, scope: Scope, session: str) -> Brief:
        """Return the brief for `session`, without waiting for a network or for a search index."""
        ...


def estimate_tokens(text: str) -> float:
    """Estimate tokens: a quarter for each ASCII character, and one for each Chinese character."""
    others = len(text) - len(text.encode("ascii", "ignore"))
    return (len(text.encode(errors="replace")) + others) / 4


def cut_to_tokens(text: str, tokens: float) -> str:
    """Return `text`, or as much of its start as fits in `tokens` with a mark for the rest.

    A code fence that the cut leaves open is closed.
    """
    if estimate_tokens(text) <= tokens:
        return text

    def cut(length: int) -> str:
        start = text[:length].rstrip()
        # Put the ellipsis on a new line after a code fence, or the fence would no longer close its
        # block.
        ends_in_fence = _FENCE.match(start.rpartition("\n")[2])
        return start + "\n" * bool(ends_in_fence) + GAP + _closing_fence(start)

    lengths = range(1, int(4 * tokens) + 1)
    length = bisect.bisect_right(lengths, tokens, key=lambda end: estimate_tokens(cut(end)))
    broken_word = _LAST_WORD.search(text, length // 2, length + 1)
    return cut(broken_word.start() if broken_word else length)


def _closing_fence(text: str) -> str:
    opened = ""
    for marks, rest in _FENCE.findall(text):
        if not opened:
            opened = marks
        elif marks.startswith(opened) and not rest.strip():
            opened = ""
    return opened and f"\n{opened}"
