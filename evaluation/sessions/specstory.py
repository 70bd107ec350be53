"""Numbers the turns of a folder of SpecStory histories, which `import`'s reader has parsed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from dsh_honcho_bundle._importing.specstory import exchanges, start_time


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
    starts = {file: time for file in sorted(folder.glob("*.md")) if (time := start_time(file.name))}
    sessions = {
        file: said
        for file in starts
        if (said := [(each.prompt, each.reply) for each in exchanges(file.read_text("utf-8"))])
    }
    turns: list[Turn] = []
    for file in _without_copies(sessions):
        for position, exchange in enumerate(sessions[file]):
            # The files give no reliable time for a turn, so turns are a second apart.
            time = starts[file] + timedelta(seconds=position)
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
