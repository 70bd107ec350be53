"""The public histories and their labels.

The labels are model-labelled, by reading each history without seeing any recall. They name text by
turn number, side and character offsets, and quote none of it.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evaluation.sessions.digests import Item, read_items
from evaluation.sessions.specstory import Turn, read_history

TUNING = ("chef-chopsky", "cozy-checkout", "Yuichat", "twat-search", "focuslab")
HELD_OUT = ("dialfa-sales", "ytdlpSpout")
"""No weight, threshold or word list is fitted on these."""

_LABELS = Path(__file__).with_name("labels")


@dataclass(frozen=True)
class LabelledRule:
    """A sentence of the user's that is meant to hold beyond its task."""

    is_clear: bool
    quotes: tuple[str, ...]
    """Each time that it was said."""


@dataclass(frozen=True)
class Need:
    """What a prompt needs from earlier sessions."""

    kind: Literal["none", "helpful", "resume"]
    helpful: tuple[int, ...] = ()
    fair: tuple[int, ...] = ()
    """Further turns that are on the subject, and fair to show."""


@dataclass(frozen=True)
class Question:
    """A prompt that is typed weeks later, in a new session."""

    text: str
    style: str
    answers: tuple[str, ...]
    """Any one of these shows that it was answered."""
    evidence: tuple[int, ...]


@dataclass(frozen=True)
class Project:
    name: str
    turns: list[Turn]
    rules: list[LabelledRule]
    needs: dict[int, Need]
    """By the number of the prompt's turn."""
    questions: list[Question]
    items: Sequence[Item] = ()


def load(folder: Path, labels: Path = _LABELS, digests: Path | None = None) -> Project:
    """Read the history in `folder`, with the labels and any digests that are named after it."""
    turns = read_history(folder)
    lines = (labels / f"{folder.name}.jsonl").read_text(encoding="utf-8").splitlines()
    size, *rows = map(json.loads, lines)
    characters = sum(len(turn.user) + len(turn.assistant) for turn in turns)
    if size != {"turns": len(turns), "characters": characters}:
        raise SystemExit(f"{folder} is not the history that was labelled. See docs/performance.md.")

    def texts(spans: list[tuple[int, str, int, int]]) -> tuple[str, ...]:
        return tuple(getattr(turns[turn], side)[start:stop] for turn, side, start, stop in spans)

    return Project(
        folder.name,
        turns,
        [LabelledRule(row["rule"] == "clear", texts(row["said"])) for row in rows if "rule" in row],
        {
            row["turn"]: Need(
                row["need"], tuple(row.get("helpful", ())), tuple(row.get("fair", ()))
            )
            for row in rows
            if "need" in row
        },
        [
            Question(row["question"], row["style"], texts(row["answers"]), tuple(row["evidence"]))
            for row in rows
            if "question" in row
        ],
        read_items(digests / f"{folder.name}.jsonl", turns) if digests else (),
    )
