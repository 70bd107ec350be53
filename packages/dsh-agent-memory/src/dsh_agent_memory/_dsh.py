"""DSH's headers, events and messages, which are the same live and in its logs."""

import uuid
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dsh_honcho import Json

LOG_VERSIONS = range(5)
"""DSH's session formats that are known to us. The wrong provenance would fail every turn."""
TURN_EVENTS = (
    "turn/start",
    "user/message",
    "assistant/message",
    "working-directory/change",
    "turn/end",
)
"""What capture needs to see of a turn."""

_PLUGIN = "deepseek-honcho"
_CUT_OFF = "max-tokens"


@dataclass(frozen=True, slots=True)
class Turn:
    """What may be remembered of a turn, together with the cut-off turns that it continues."""

    id: str
    """The id of the first human message of the last turn.

    Unlike `seq`, it survives forks and log migrations.
    """
    user: str
    assistant: str
    """The final reply. It is empty if the turn ended on a tool call."""
    created_at: datetime
    parts: tuple["Turn", ...] = ()
    """The turns that were joined to make this one, if there were several."""

    def without(self, stored_ids: Container[str]) -> "Turn":
        """Leave out the cut-off turns that were stored before their continuation was known."""
        stored = [n for n, part in enumerate(self.parts[:-1], 1) if part.id in stored_ids]
        return _joined(self.parts[stored[-1] :]) if stored else self


def is_root(header: Json) -> bool:
    """Tell a human's session from a subagent's. A fork has a parent too, and is a root."""
    return header.get("origin") != "subagent" and not header.get("delegationDepth")


def completed_turns(events: Iterable[Json]) -> Iterator[Turn]:
    """Pick the turns of a root session that a human spoke in, and that did not fail.

    A turn that ended at the model's output limit is joined to the turn that follows. If that one
    is missing or is not kept, the cut-off turn is given as far as it got.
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


def _ended_turns(events: Iterable[Json]) -> Iterator[tuple[Turn | None, str]]:
    """Give each turn, or None if no human spoke in it, with the reason why it ended."""
    said: list[Json] = []
    reply = ""
    for event in events:
        if event.get("surfaceOp", "append") != "append":
            continue  # Compaction rewrites history; nobody said this now.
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
    # The last turn's id, which that turn also has if it was ever stored alone.
    return Turn(
        id=turns[-1].id,
        user="\n\n".join(turn.user for turn in turns),
        assistant="\n\n".join(turn.assistant for turn in turns if turn.assistant),
        created_at=turns[0].created_at,
        parts=tuple(turns),
    )


def moves_of(events: Iterable[Json]) -> list[str]:
    """Give the folders that a session moves to during `events`, in order."""
    return [e["data"]["cwd"] for e in events if e["type"] == "working-directory/change"]


def prompt_of(messages: Sequence[Json]) -> str:
    """Give the human's direct text: no attachment, and nothing that DSH or a plugin added."""
    direct = (each for each in messages if each.get("source", {}).get("kind") == "user")
    return "\n\n".join(text for text in map(_text, direct) if text.strip())


def texts_of(messages: Sequence[Json]) -> list[str]:
    """Give the prompts, replies and recall blocks among `messages`, as recall's `context`."""
    spoken = (each for each in messages if each.get("role") not in ("system", "tool"))
    return [text for text in map(_text, spoken) if text]


def recall_message(block: str, log_version: int) -> Json:
    """Wrap a recall block for a session whose header has `log_version`.

    From version 4, the older source fails every turn; before it, the newer one spoils the log.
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


def is_recall(message: Json) -> bool:
    """Tell a message that `recall_message` made, in any of DSH's formats."""
    source = message.get("source") or {}
    return source.get("plugin") == _PLUGIN or source.get("kind") == f"plugin:{_PLUGIN}"


def _text(message: Json) -> str:
    blocks = message.get("content", ())
    return "\n".join(block["text"] for block in blocks if block.get("type") == "text")
