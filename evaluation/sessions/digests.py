"""Reads a project's digests, from rows as `dsh-honcho export` writes them.

They cite turns that were captured in the project `replayed`, with their numbers as `turn_id`.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dsh_honcho import Scope, source_id
from dsh_honcho_sdk._text.item_questions import without_questions
from evaluation.sessions.specstory import Turn

SCOPE = Scope("dsh", "user", "replayed")


@dataclass(frozen=True)
class Item:
    """One digest item."""

    row: str
    """Its line of JSON."""
    kind: str
    text: str
    """Without its questions."""
    cited: frozenset[int]
    """The numbers of the turns that it cites."""
    after: int
    """The number of its session's last turn. The item is imported after that turn."""


def read_items(file: Path, turns: Sequence[Turn]) -> list[Item]:
    numbers = {
        source_id(SCOPE, turn.session, str(turn.number), role): turn.number
        for turn in turns
        for role in ("user", "assistant")
    }
    last_turns, items = {turn.session: turn.number for turn in turns}, []
    for line in file.read_bytes().splitlines():
        row = json.loads(line)
        if not numbers.keys() >= set(row["sources"]):
            raise SystemExit(f"{file} cites a turn that the history does not have.")
        cited = frozenset(numbers[source] for source in row["sources"])
        text = without_questions(row["text"])
        items.append(Item(line.decode(), row["kind"], text, cited, last_turns[row["session"]]))
    return items


def rows_after(turn: Turn, items: Sequence[Item]) -> bytes:
    """Return the JSON Lines to import once `turn` is stored."""
    return "".join(f"{item.row}\n" for item in items if item.after == turn.number).encode()
