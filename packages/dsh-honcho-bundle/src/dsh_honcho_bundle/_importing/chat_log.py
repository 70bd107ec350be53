"""Reads a plain chat log: messages with `role` and `content`, as JSON Lines or one JSON value."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from dsh_honcho import InputError
from dsh_honcho_bundle._importing.source import Entry, Source, key_of, parse_start
from dsh_honcho_bundle._importing.turns import has_part, texts_of, time_of, typed_text

_HUMAN = ("user", "human")
_AGENT = ("assistant", "ai", "model", "bot", "agent")
_NEITHER = ("system", "developer", "tool", "function")
_TIME_FIELDS = ("timestamp", "created_at", "createdAt", "time", "date")
_SESSION_FIELDS = ("session", "session_id", "sessionId", "conversation_id", "conversationId")
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>\s*", re.DOTALL)
_STEP = timedelta(milliseconds=1)


class _Session(NamedTuple):
    id: str = ""
    """The session's id in the log, if it has one."""
    number: str = ""
    """The chat's position in the file, which distinguishes chats that have no id."""


def recognizes(source: Source) -> bool:
    values = [*source.head_rows, parse_start(source.head)]
    if source.name.endswith(".json") and not any(values):  # `read` will say where it is invalid.
        return b'"role"' in source.head and b'"content"' in source.head
    return any(map(_holds_a_message, values))


def read(source: Source) -> Iterator[Entry]:
    chats: dict[_Session, _Chat] = {}
    for line, session, message in _messages(source):
        chat = chats.setdefault(session, _Chat(session, source))
        try:
            yield from chat.add(line, message)
        except InputError as error:
            source.report(line, error)
            yield from chat.end_turn()
    for chat in chats.values():
        yield from chat.end_turn()


def _holds_a_message(value: object) -> bool:
    match value:
        case {"role": _, "content": _}:
            return True
        case list(values) | {"messages": list(values)}:
            return any(map(_holds_a_message, values))
    return False


def _messages(source: Source) -> Iterator[tuple[int, _Session, object]]:
    """Yield each message's position, session and value.

    The position is the line number in JSON Lines, and otherwise the message's number.
    """
    lines = source.head.strip().splitlines()
    is_json_lines = len(lines) > 1 and lines[0].startswith(b"{") and lines[0].strip()[-1:] == b"}"
    if is_json_lines or (source.name.endswith((".jsonl", ".ndjson")) and lines[0][:1] == b"{"):
        for line, row in source.rows(is_finished=True):
            yield from ((line, *each) for each in _unpack(row, _Session(), f"#{line}"))
        return
    try:
        value = json.loads(source.text())
    except (ValueError, RecursionError) as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError("damaged_log", f"The file is not valid JSON{where}.") from None
    yield from ((place, *each) for place, each in enumerate(_unpack(value, _Session(), ""), 1))


def _unpack(value: object, session: _Session, number: str) -> Iterator[tuple[_Session, object]]:
    """Yield the messages in `value`, whose place in the file is `number`."""
    match value:
        case list(values):
            for place, each in enumerate(values, 1):
                yield from _unpack(each, session, f"#{place}")
        case {"messages": list(values), **fields}:
            id_ = _first(fields, *_SESSION_FIELDS, "id")
            chat = _Session(str(id_)) if id_ else _Session(session.id, session.number + number)
            yield from _unpack(values, chat, "")
        case dict() if id_ := _first(value, *_SESSION_FIELDS):
            yield _Session(str(id_)), value
        case _:
            yield session, value


def _first(fields: dict[Any, object], *names: str) -> object:
    return next((fields[name] for name in names if fields.get(name)), None)


class _Chat:
    """Pairs one session's prompts with their final replies. A prompt may also stay unanswered.

    A turn's key does not include the file's name, since the file may be renamed. Unrelated chats
    can open with the same prompt, so if a key has neither a session id nor earlier turns to tell
    them apart, it also includes the first reply.
    """

    def __init__(self, session: _Session, source: Source) -> None:
        self._name, self._time = (session.id or source.name) + session.number, source.modified_at
        self._id = self._before = session.id
        """A digest of the session's id and of its earlier turns, since messages have no ids."""
        self._open: Entry | None = None

    def add(self, line: int, message: object) -> Iterator[Entry]:
        if message == {}:  # A damaged line, which has been reported.
            yield from self.end_turn()
            return
        fields = message if isinstance(message, dict) else {}
        role, content = str(fields.get("role")).strip().lower(), fields.get("content")
        uses_tool = _first(fields, "tool_calls", "function_call") or has_part(
            content, "tool_use", "tool_result", "tool-call"
        )
        if role not in (*_HUMAN, *_AGENT, *_NEITHER) or not ("content" in fields or uses_tool):
            cause = "A message needs `content`, and a `role` of user, assistant, system or tool."
            raise InputError("invalid_row", cause)
        if role in _HUMAN and not uses_tool:
            yield from self.end_turn()
            self._start_turn(line, typed_text(content), _first(fields, *_TIME_FIELDS))
        elif self._open and uses_tool:
            self._open = replace(self._open, reply="")
        elif self._open and role in _AGENT:
            self._open = _answered(self._open, _THINKING.sub("", "\n".join(texts_of(content))))

    def end_turn(self) -> Iterator[Entry]:
        turn, self._open = self._open, None
        if turn:
            self._before = key_of(turn.key, turn.reply)
            yield turn

    def _start_turn(self, line: int, text: str, written_time: object) -> None:
        earlier = self._time
        try:
            self._time = time_of(written_time) if written_time else self._time + _STEP
        except ValueError as error:
            raise InputError("invalid_row", f"The message's time {error}.") from None
        time = self._time.timestamp() if written_time else None
        # A turn with a time of its own keeps its key when earlier turns are edited or removed.
        context = self._id if time and self._time > earlier else self._before
        key = key_of(context, time, text)
        entry = Entry(line, self._name, key, self._time, text, "")
        self._open = replace(entry, unanswered_key=None if context else key) if text else None


def _answered(turn: Entry, text: str) -> Entry:
    key = key_of(turn.key, text) if text and turn.key == turn.unanswered_key else turn.key
    return replace(turn, key=key, reply="\n\n".join(filter(None, [turn.reply, text])))
