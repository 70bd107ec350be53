"""Reads Claude Code's session logs: `projects/<folder>/<session id>.jsonl` in its home."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from dsh_honcho import InputError, Json
from dsh_honcho_bundle._importing.source import Entry, Source
from dsh_honcho_bundle._importing.turns import Turns, has_part, texts_of, time_of, typed_text

_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}
"""Row types that have no session id, each mapped to a field by which it is recognized."""
_FINAL = ("end_turn", "stop_sequence")
_COMMAND = re.compile(r"<command-name>/?([^<]*)</command-name>")
_NOT_TYPED = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
_LONGEST_PAUSE = timedelta(minutes=15)
"""A reply this old counts as final. Older versions of Claude Code do not mark final replies."""
_QUEUE_PAUSE = timedelta(minutes=1)
"""Prompts that were queued are logged together, at most this far apart."""


def recognizes(source: Source) -> bool:
    # Qwen Code has much the same rows, but its messages have `parts`.
    messages = (row["message"] for row in source.head_rows if isinstance(row.get("message"), dict))
    return not any("parts" in message for message in messages) and any(
        "parentUuid" in row
        or ("sessionId" in row and "type" in row and "role" not in row)
        or _BOOKKEEPING.get(str(row.get("type"))) in row
        for row in source.head_rows
    )


def read(source: Source) -> Iterator[Entry]:
    log = _Log(source.name.removesuffix(".jsonl"))
    for line, row in source.rows():
        try:
            log.add(line, row)
        except (ValueError, KeyError):
            log.turns.drop()
            source.report(line, InputError("damaged_log", "This row has no valid id or time."))
        yield from log.turns.take()
    log.end()
    yield from log.turns.take()


class _Log:
    def __init__(self, name: str) -> None:
        self.turns = Turns()
        self._name = name
        self._reply_row: Json = {}
        """The latest row of the assistant. Each block of a message has a row of its own."""
        self._unanswered_row: Json = {}
        """The row of the latest prompt, or empty once the assistant has responded."""

    def add(self, line: int, row: Json) -> None:
        if row.get("isSidechain"):
            return
        self.turns.move_to(row.get("cwd"))
        match row:
            case {"type": "assistant", "message": dict(message)}:
                self._add_reply(row, message)
            case {"type": "user", "message": {"content": content}}:
                self._add_user_row(line, row, content)
            case {"attachment": {"type": "queued_command", "prompt": content} as queued}:
                # The human typed this while the agent was working.
                is_prompt = queued.get("commandMode", "prompt") == "prompt"
                self._add_prompt(line, row, typed_text(content) if is_prompt else "", queued)
            case {"type": "system", "subtype": "turn_duration"}:
                self.turns.finish()
            case _ if not row:  # The damaged row may have been a prompt.
                self._add_prompt(line, row, "", row)

    def end(self) -> None:
        """Keep the last turn, unless it may still be running. A later import then adds it."""
        try:
            is_old = datetime.now(UTC) - time_of(self._reply_row.get("timestamp")) > _LONGEST_PAUSE
        except ValueError:
            is_old = True
        if self._stop_reason in _FINAL or is_old:
            self.turns.finish()

    @property
    def _stop_reason(self) -> object:
        return self._reply_row.get("message", {}).get("stop_reason")

    def _add_reply(self, row: Json, message: Json) -> None:
        is_new = message.get("id") != self._reply_row.get("message", {}).get("id")
        is_synthetic = message.get("model") == "<synthetic>" or row.get("isApiErrorMessage")
        if is_new and self._stop_reason in _FINAL and self.turns.has_reply:
            self.turns.finish()
        self._reply_row, self._unanswered_row, content = row, {}, message.get("content")
        if is_synthetic:
            self.turns.fail()
        elif self._stop_reason == "tool_use" or has_part(content, "tool_use", "server_tool_use"):
            self.turns.work()
        else:
            self.turns.reply("\n".join(texts_of(content)))

    def _add_user_row(self, line: int, row: Json, content: object) -> None:
        text = "\n".join(texts_of(content)).lstrip()
        if text.startswith("[Request interrupted by user"):
            if self._stop_reason in _FINAL:
                self.turns.finish()
            self.turns.drop()
        elif has_part(content, "tool_result"):
            self.turns.work()
        elif text.startswith(("<local-command-std", "<bash-input>")):
            self.turns.finish()  # The model does not answer such a command.
        elif text.startswith("<command-") and (command := _COMMAND.search(text)):
            self.turns.finish()
            arguments = text.partition("<command-args>")[2].partition("</command-args>")[0].strip()
            self._add_prompt(line, row, arguments and f"/{command[1]} {arguments}", row)
        else:
            self._add_prompt(line, row, typed_text(content), row)

    def _add_prompt(self, line: int, row: Json, text: str, marks: Json) -> None:
        if text and _is_typed(marks):
            if _follows_directly(row, self._unanswered_row):
                self.turns.work()  # One reply answers both prompts, so they are one turn.
            session = str(row.get("sessionId") or self._name)
            self.turns.prompt(line, session, str(row["uuid"]), time_of(row["timestamp"]), text)
            self._unanswered_row = row
        elif self.turns.has_reply and self._stop_reason != "max_tokens":
            self.turns.finish()  # What the agent says next answers the harness, not the human.


def _follows_directly(prompt: Json, earlier: Json) -> bool:
    """Tell whether two prompts were sent together.

    An edit of the earlier prompt does not count. It has the same parent as the original.
    """
    return (
        bool(earlier)
        and prompt.get("parentUuid") != earlier.get("parentUuid")
        and time_of(prompt["timestamp"]) - time_of(earlier["timestamp"]) < _QUEUE_PAUSE
    )


def _is_typed(marks: Json) -> bool:
    """Tell a human's message from a notification, a scheduled task or another agent's message."""
    origin = marks.get("origin")
    kind = origin.get("kind") if isinstance(origin, dict) else origin
    return (
        kind in (None, "human")
        and marks.get("turnOrigin") in (None, "human", "sdk", "unknown")
        and marks.get("promptSource") != "system"
        and not any(marks.get(flag) for flag in _NOT_TYPED)
    )
