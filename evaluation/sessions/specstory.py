"""Reads the chat histories that SpecStory saves as Markdown, one file for each session."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

_SPEAKER = re.compile(r"^_\*\*(User|Assistant|Agent|)(?: \(.*\))?\*\*_[ \t]*$", re.MULTILINE)
_STEP_END = re.compile(r"^---[ \t]*$", re.MULTILINE)
_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_TOOL_USE = re.compile(r"<tool-use\b.*?(?:</tool-use>|\Z)", re.DOTALL)
_TOOL_STEP = re.compile(
    r"Tool use: |Read file: |<details>|```(?:bash|diff)\b|## Todo List|Cancelled$|undefined$"
    r"|The string to replace |Could not find file |Search failed: |Model (?:provided|tried) "
    r"|The model (?:provided|produced) |Error calling tool|<!--"
)
_START = re.compile(r"(\d{4})-(\d\d)-(\d\d)_(\d\d)-(\d\d)")


@dataclass(frozen=True, slots=True)
class Turn:
    """A prompt and its final reply."""

    number: int
    """Its place in the whole history, from 0. Labels name turns by it."""
    session: str
    position: int
    """Its place in its session, from 0."""
    created_at: datetime
    user: str
    assistant: str


def read_history(folder: Path) -> list[Turn]:
    """Give the turns of every session in `folder`, oldest session first."""
    sessions = {
        file: exchanges
        for file in sorted(folder.glob("*.md"))
        if _START.match(file.name) and (exchanges := list(_exchanges(file.read_text("utf-8"))))
    }
    turns: list[Turn] = []
    for file in _without_copies(sessions):
        start = datetime(*map(int, _START.findall(file.name)[0]), tzinfo=UTC)
        for position, exchange in enumerate(sessions[file]):
            # The files give no reliable time for a turn, so turns are a second apart.
            time = start + timedelta(seconds=position)
            turns.append(Turn(len(turns), file.stem, position, time, *exchange))
    return turns


def _without_copies(sessions: dict[Path, list[tuple[str, str]]]) -> list[Path]:
    """A chat is saved again when it is renamed. Keep its longest copy."""
    prompts = {file: [prompt for prompt, _ in sessions[file]] for file in sessions}
    kept: list[Path] = []
    sizes = {file: (len(each), sum(len(r) for _, r in each)) for file, each in sessions.items()}
    for file in sorted(sessions, key=sizes.__getitem__, reverse=True):
        own = prompts[file]
        # A single prompt, such as "continue", may well open several chats, but not on one day.
        if not any(
            prompts[other][: len(own)] == own
            and (len(own) > 1 or other.name[:10] == file.name[:10])
            for other in kept
        ):
            kept.append(file)
    return sorted(kept)


def _exchanges(markdown: str) -> Iterator[tuple[str, str]]:
    _, *parts = _SPEAKER.split(markdown)
    prompt, steps = "", []
    for speaker, text in [*zip(parts[::2], parts[1::2], strict=True), ("User", "")]:
        if speaker != "User":
            steps += _STEP_END.split(_TOOL_USE.sub("\n---\n\n---\n", _THINKING.sub("", text)))
            continue
        if prompt:
            yield prompt, _final_reply(steps)
        prompt, steps = text.strip().removesuffix("---").strip(), []


def _final_reply(steps: list[str]) -> str:
    """Give the last steps that are prose. A reply's own rules look like the ends of steps."""
    reply: list[str] = []
    for step in reversed([step.strip() for step in steps]):
        if step and not _TOOL_STEP.match(step):
            reply.insert(0, step)
        elif reply:
            break
    return "\n\n".join(reply)
