"""Reads and builds DSH's headers, events and messages, which are the same live and in logs."""

import uuid
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dsh_honcho import Json

LOG_VERSIONS = range(5)
"""The supported DSH session formats. In another, a recall message could make every turn fail."""
TURN_EVENTS = (
    "turn/start",
    "user/message",
    "assistant/message",
    "working-directory/change",
    "turn/end",
)
"""The types of event that capture reads."""

_PLUGIN = "deepseek-honcho"
_CUT_OFF = "max-tokens"


@dataclass(frozen=True, slots=True)
class Turn:
    """A prompt and its final reply, joined with any cut-off turns that the prompt continues."""

    id: str
    """The id of the last turn's first human message. Unlike `seq`, it survives forks."""
    user: str
    assistant: str
    """The final reply. It is empty if the turn ended on a tool call."""
    created_at: datetime
    parts: tuple["Turn", ...] = ()
    """The turns that were joined to make this one, if there were several."""

    def without(self, stored_ids: Container[str]) -> "Turn":
        """Return this turn without the cut-off parts that are already stored on their own."""
        stored = [n for n, part in enumerate(self.parts[:-1], 1) if part.id in stored_ids]
        return _joined(self.parts[stored[-1] :]) if stored else self


def is_root(header: Json) -> bool:
    """Tell whether a session is a human's rather than a subagent's. A fork counts as a root."""
    return header.get("origin") != "subagent" and not header.get("delegationDepth")


def completed_turns(events: Iterable[Json]) -> Iterator[Turn]:
    """Yield the turns of a root session in which a human spoke, and which did not fail.

    A turn that ended at the model's output limit is joined to the turn that follows. If that one
    is missing or is not kept, the cut-off turn is yielded with its partial reply.
    """
    waiting: list[Turn] = []
    for turn, reason in _ended_turns(events):
        if turn and reason in ("completed", _CUT_OFF):
            waiting.append(turn)
            if reason == _CUT_OFF:
                continue
        if waiting:
            yield _joined(waiting)
            waiting = []
    if waiting:
        yield _joined(waiting)


def is_cut_off(events: object) -> bool:
    """Tell whether `events` end at the output limit, so that the next turn belongs with them."""
    match events:
        case [*_, {"type": "turn/end", "data": {"reason": {"kind": reason}}}]:
            return bool(reason == _CUT_OFF)
    return False


class CutOffTurns:
    """Holds a live session's cut-off turns until the turn that continues them arrives.

    Each turn is a JSON object with the session's `header` and the turn's `events`.
    """

    def __init__(self) -> None:
        self.waiting: dict[str, list[Json]] = {}
        """The turns that are held, by session id."""

    def add(self, turn: Json) -> list[Json]:
        """Return the turns to store now as one exchange. The list is empty if `turn` is held."""
        match turn:
            case {"header": {"id": str(session)} as header} if is_root(header):
                self.waiting.setdefault(session, []).append(turn)
                return [] if is_cut_off(turn.get("events")) else self.waiting.pop(session)
        return [turn]

    def drop(self, turn: Json) -> list[Json]:
        """Stop holding the turns of the session that `turn` belongs to, and return them."""
        return self.waiting.pop(turn["header"]["id"], [])

    def whole_prompt(self, session: str, messages: Sequence[Json]) -> str:
        """Return what the human said in the held turns and in the running turn's `messages`."""
        held = self.waiting.get(session, ())
        earlier = [turn.user for each in held for turn in completed_turns(each["events"])]
        return "\n\n".join([*earlier, prompt_of(messages)])


def _ended_turns(events: Iterable[Json]) -> Iterator[tuple[Turn | None, str]]:
    """Yield each turn, or None if no human spoke in it, with the reason why it ended."""
    said: list[Json] = []
    reply = ""
    for event in events:
        if event.get("surfaceOp", "append") != "append":
            continue  # Compaction rewrote an old message; it is not a new one.
        match event:
            case {"type": "user/message", "data": message} if prompt_of([message]):
                said.append(event)
                reply = ""
            case {"type": "assistant/message", "data": {"message": message}}:
                interim = any(block.get("type") == "tool-call" for block in message["content"])
                reply = "" if interim else _text(message)
            case {"type": "turn/end", "data": {"reason": {"kind": reason}}} if said:
                prompt = prompt_of([each["data"] for each in said])
                created_at = datetime.fromtimestamp(said[0]["time"] / 1000, UTC)
                yield Turn(said[0]["data"]["id"], prompt, reply, created_at), reason
                said, reply = [], ""
            case {"type": "turn/start" | "turn/end" as kind}:
                if said or kind == "turn/end":
                    yield None, "unfinished"
                said, reply = [], ""


def _joined(turns: Sequence[Turn]) -> Turn:
    if len(turns) == 1:
        return turns[0]
    # Using the last turn's id avoids a duplicate if that turn was already stored alone.
    return Turn(
        id=turns[-1].id,
        user="\n\n".join(turn.user for turn in turns),
        assistant="\n\n".join(turn.assistant for turn in turns if turn.assistant),
        created_at=turns[0].created_at,
        parts=tuple(turns),
    )


def moves_of(events: Iterable[Json]) -> list[str]:
    """Return the folders that a session moves to during `events`, in order."""
    return [e["data"]["cwd"] for e in events if e["type"] == "working-directory/change"]


def prompt_of(messages: Sequence[Json]) -> str:
    """Return what the human typed, without attachments or anything that DSH or a plugin added."""
    direct = (each for each in messages if each.get("source", {}).get("kind") == "user")
    return "\n\n".join(text for text in map(_text, direct) if text.strip())


def turn_id_of(messages: Sequence[Json]) -> str | None:
    """Return the `Turn.id` of the turn that starts with `messages`, if a human speaks in them."""
    return next((each.get("id") for each in messages if prompt_of([each])), None)


def texts_of(messages: Sequence[Json]) -> list[str]:
    """Return the prompts, replies and recall blocks among `messages`, as recall's `context`.

    Messages that DSH adds, such as its runtime context or a summary, are left out.
    """
    spoken = (
        each
        for each in messages
        if each.get("role") == "assistant" or prompt_of([each]) or last_recall([each])
    )
    return [text for text in map(_text, spoken) if text]


def recall_message(block: str, log_version: int) -> Json:
    """Wrap a recall block for a session whose header has `log_version`.

    The form of `source` changed in version 4. The old form makes every turn of a newer session
    fail, and the new form corrupts the log of an older one.
    """
    source = (
        {"kind": f"plugin:{_PLUGIN}"} if log_version >= 4 else {"kind": "plugin", "plugin": _PLUGIN}
    )
    return {
        "id": str(uuid.uuid4()),
        "role": "user",
        "content": [{"type": "text", "text": block}],
        "source": {**source, "form": "recall"},
    }


def last_recall(messages: Sequence[Json]) -> str | None:
    """Return the latest recall block among `messages`, in any of DSH's formats."""
    for message in reversed(messages):
        source = message.get("source") or {}
        if source.get("plugin") == _PLUGIN or source.get("kind") == f"plugin:{_PLUGIN}":
            return _text(message)
    return None


def _text(message: Json) -> str:
    blocks = message.get("content", ())
    return "\n".join(block["text"] for block in blocks if block.get("type") == "text")
