"""Reads the user's `/memory` commands from DSH's events, to tell which turns they exclude.

DSH logs each command as a `command/run` event, which no model can cause. That log is the only
record of a pause, so a pause holds wherever the log goes: in a resumed session, in a fork, and in
an import on any machine.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from dsh_agent_memory._dsh import last_recall, prompt_of
from dsh_honcho import Json


def parse_command(arguments: str) -> tuple[str, str]:
    """Split what follows `/memory` into a subcommand and its text. Either may be empty."""
    name, text = [*arguments.split(maxsplit=1), "", ""][:2]
    return name.lower(), text.strip()


def action_of(event: Json) -> str | None:
    """Return `pause`, `resume` or `forget`, if `event` is that command."""
    match event:
        case {"type": "command/run", "data": {"name": "memory", "args": str(arguments)}}:
            name, text = parse_command(arguments)
            # A pause counts whatever text follows it. The other commands must stand alone, so that
            # "forget the port" does not erase the last turn.
            if name == "pause" or (name in ("resume", "forget") and not text):
                return name
    return None


def is_paused(commands: Iterable[Json], at: float = math.inf) -> bool:
    """Tell whether a session with these events is paused, now or `at` a time in milliseconds."""
    switches = [each for each in commands if action_of(each) in ("pause", "resume")]
    earlier = [each for each in switches if each["time"] <= at]
    return bool(earlier) and action_of(earlier[-1]) == "pause"


def is_withheld(commands: list[Json], since: float) -> bool:
    """Tell whether `/memory pause` or `forget` excludes the turn that started at `since`."""
    later = [action_of(each) for each in commands if each["time"] >= since]
    return is_paused(commands, since) or "pause" in later or "forget" in later


@dataclass(frozen=True, slots=True)
class LastTurn:
    """The latest turn in which a human spoke, whether or not it has ended."""

    id: str
    """The same as `Turn.id`."""
    started_ms: int
    prompt: str
    block: str | None = None
    """The recall block that the model got in it."""


def last_turn(events: Iterable[Json]) -> LastTurn | None:
    """Find the latest turn in which a human spoke, or return None if there is none."""
    turns: list[tuple[int | None, list[Json]]] = [(None, [])]
    for event in events:
        if event["type"] == "turn/start":
            turns.append((event.get("time"), []))
        elif event["type"] == "user/message" and event.get("surfaceOp", "append") == "append":
            turns[-1][1].append(event)
    for started, said in reversed(turns):
        messages = [event["data"] for event in said]
        if first := next((event for event in said if prompt_of([event["data"]])), None):
            time = started or first["time"]
            return LastTurn(first["data"]["id"], time, prompt_of(messages), last_recall(messages))
    return None
