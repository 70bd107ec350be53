"""The log of what automatic recall gave the model. It holds ids, codes and numbers, never text."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from dsh_honcho._decisions import Decision, Refusal
from dsh_honcho._records import Record
from dsh_honcho._scope import Caller


@dataclass(frozen=True, slots=True)
class Recall:
    """What one recall gave the model before a prompt."""

    at: datetime
    tokens: int = 0
    """The estimated size of the block, or 0 if there was none."""
    rules: tuple[str, ...] = ()
    """The `id` of each rule in the block."""
    last_session: tuple[str, ...] = ()
    """The `source_id` of each memory in the last-session part. `related` lists the others."""
    related: tuple[str, ...] = ()
    problem: str | None = None
    """Why the search did not run or finish: `off`, `empty`, `budget`, `late` or an error code."""
    decisions: tuple[Decision, ...] = ()
    """Why each related exchange or item was taken, and why the near misses were left out."""
    refusal: Refusal | None = None
    """See `Found.refusal`."""


class RecallLog(Protocol):
    """Keeps recalls on this machine. Its methods return at once, and never raise."""

    def note(self, caller: Caller, recall: Recall, turn_id: str | None) -> None:
        """Log a recall. `turn_id` is the one that its turn will be captured with, if known."""
        ...

    def note_turn(self, prompt: Record) -> None:
        """Tie the session's latest recall to this stored prompt, if it has no turn yet."""
        ...
