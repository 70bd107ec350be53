"""Labelled histories to search: the project's own, and any in LoCoMo's format."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any

from dsh_honcho import Draft, Part, Scope

_CODING = Path(__file__).with_name("coding")
TUNING, HELD_OUT = ("billing", "mobile"), ("pipeline",)


@dataclass(frozen=True)
class Question:
    text: str
    evidence: tuple[str, ...]
    """The source ids of the memories that answer it."""
    contains: str = ""
    """A phrase that the passage shown must have."""


@dataclass(frozen=True)
class History:
    scope: Scope
    drafts: list[Draft]
    questions: list[Question]
    unrelated: list[str]
    """Prompts that nothing in the history bears on."""

    @property
    def texts(self) -> dict[str, str]:
        """The text of each memory, by source id."""
        return {str(part.source_id): part.text for draft in self.drafts for part in draft.parts}


def coding_history(name: str) -> History:
    """Read one of the project's synthetic, model-labelled histories."""
    data = tomllib.loads((_CODING / f"{name}.toml").read_text(encoding="utf-8"))
    scope, drafts = Scope("dsh", "user", name), []
    for number, session in enumerate(data["sessions"]):
        start = datetime.combine(session["date"], time(9), UTC)
        for minute, memory in enumerate(session["memories"]):
            when = start + timedelta(minutes=minute)
            drafts.append(Draft(scope, f"s{number}", tuple(_parts(memory)), created_at=when))
    questions = [
        Question(each["text"], tuple(each["evidence"]), each.get("contains", ""))
        for each in data["questions"]
    ]
    return History(scope, drafts, questions, data["unrelated"])


def _parts(memory: dict[str, str]) -> Iterator[Part]:
    id_ = memory["id"]
    if "note" in memory:
        yield Part("note", memory["note"], source_id=id_)
    elif "correction" in memory:
        yield Part(
            "correction", memory["correction"], source_id=id_, supersedes=memory.get("supersedes")
        )
    else:
        yield Part("user", memory["user"], source_id=f"{id_}.user")
        yield Part("assistant", memory["assistant"], source_id=f"{id_}.assistant")


def locomo(path: Path) -> list[History]:
    """Read conversations as one project each, with one memory, `speaker: text`, for each turn."""
    samples = json.loads(path.read_bytes())
    return [_conversation(f"{path.stem}-{n}", sample) for n, sample in enumerate(samples)]


def _conversation(name: str, sample: dict[str, Any]) -> History:
    scope, talk, drafts = Scope("dsh", "user", re.sub(r"\W", "-", name)), sample["conversation"], []
    for session in filter(re.compile(r"session_\d+").fullmatch, talk):
        when = datetime.strptime(f"{talk[f'{session}_date_time']} Z", "%I:%M %p on %d %B, %Y %z")
        for turn in talk[session]:
            part = Part(
                "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                f"{turn['speaker']}: {turn['text']}",
                source_id=turn["dia_id"],
            )
            drafts.append(Draft(scope, session, (part,), created_at=when))
    ids = {draft.parts[0].source_id for draft in drafts}
    questions = [
        Question(each["question"], tuple(each["evidence"]))
        for each in sample["qa"]
        if each["category"] <= 4 and each["evidence"] and ids.issuperset(each["evidence"])
    ]
    return History(scope, drafts, questions, [])
