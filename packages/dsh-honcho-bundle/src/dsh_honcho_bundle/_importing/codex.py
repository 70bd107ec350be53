"""Reads Codex's session logs: `sessions/YYYY/MM/DD/rollout-*.jsonl` in its home.

The oldest logs hold only the messages that the model saw. Later ones add an event for each prompt,
and the newest also mark where each turn starts and ends.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from dsh_honcho import InputError, Json
from dsh_honcho_bundle._importing.source import Entry, Source, key_of
from dsh_honcho_bundle._importing.turns import Turns, texts_of, time_of, typed_text

_FOLDER = re.compile(r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)")
_AFTER_IDE_CONTEXT = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_UUID_CHARS = 36


def recognizes(source: Source) -> bool:
    match source.head_rows:
        case [{"type": "session_meta", "payload": dict()}, *_]:
            return True
        case [{"id": str(), "timestamp": str()} as first, *_]:
            return first.keys() <= {"id", "timestamp", "instructions", "git", "cwd"}
    return False


def read(source: Source) -> Iterator[Entry]:
    log, last_key = _Log(), None
    for entry in _turns(source, log):
        # A fork copies earlier turns with new times, so a turn without an id is keyed by its text.
        last_key = entry.key or key_of(last_key or log.first_ancestor, entry.text, entry.reply)
        yield replace(entry, key=last_key)


def _turns(source: Source, log: "_Log") -> Iterator[Entry]:
    for line, row in source.rows():
        try:
            log.add(line, row)
        except ValueError:
            log.turns.drop()
            source.report(line, InputError("damaged_log", "This row has no valid time."))
        if log.is_subagent:
            return
        if log.has_prompt_events:
            yield from log.turns.take()
    log.finish_unmarked_turn()
    yield from log.turns.take()


class _Log:
    def __init__(self) -> None:
        self.turns = Turns()
        self.is_subagent = self.has_prompt_events = False
        self.first_ancestor = ""
        """The id of the original session if this one is a fork, and otherwise its own id."""
        self._header: Json = {}
        self._turn_id: str | None = None
        """The id of the running turn, in a log that marks turns."""
        self._is_reviewing = False

    def add(self, line: int, row: Json) -> None:
        payload = row.get("payload", row)
        if not isinstance(payload, dict):
            return
        if row.get("type") == "session_meta" or not self._header:
            self._add_header(payload)
        elif row.get("type") == "event_msg":
            self._add_event(line, row, payload)
        elif row.get("type") == "turn_context" or not row:
            if self.turns.has_reply:
                self.finish_unmarked_turn()
            self.turns.move_to(payload.get("cwd"))
        elif row.get("type") == "response_item" or payload is row:
            self._add_item(line, row, payload)

    def finish_unmarked_turn(self) -> None:
        if self._turn_id is None:
            self.turns.finish()

    def _add_header(self, header: Json) -> None:
        """Read the session's own header, or an ancestor's that a fork has copied."""
        self.first_ancestor = str(header.get("forked_from_id") or header.get("id"))
        if not self._header:
            self._header = header
            self.turns.move_to(header.get("cwd"))
            origin = header.get("source")
            self.is_subagent = header.get("thread_source") not in (None, "user") or (
                isinstance(origin, dict) and not origin.keys().isdisjoint({"subagent", "internal"})
            )

    def _add_event(self, line: int, row: Json, event: Json) -> None:
        match event:
            case {"type": "user_message", "message": content} | {
                "type": "item_completed",
                "item": {"type": "UserMessage", "content": content},
            }:
                if not self.has_prompt_events:  # Earlier messages were copied from another log.
                    self.has_prompt_events = True
                    self.turns.drop()
                    self.turns.take()
                self._add_prompt(line, row, content)
            case {"type": "task_started" | "turn_started"}:
                self.finish_unmarked_turn()
                self.turns.drop()
                self._turn_id = str(event.get("turn_id") or "")
            case {"type": "task_complete" | "turn_complete"}:
                if event.get("error"):
                    self.turns.drop()
                elif isinstance(reply := event.get("last_agent_message"), str):
                    self.turns.work()
                    self.turns.reply(reply)
                self.turns.finish()
                self._turn_id, self._is_reviewing = None, False
            case {"type": "turn_aborted"}:
                self.turns.drop()
                self._turn_id, self._is_reviewing = None, False
            case {"type": "agent_message", "message": str(reply)} if not self.turns.has_reply:
                self._add_reply(event, reply)
            case {"type": "entered_review_mode"} | {"item": {"type": "EnteredReviewMode"}}:
                self.finish_unmarked_turn()
                self._is_reviewing = True  # Codex writes the reviewer's prompt itself.
            case {"type": "exited_review_mode"} | {"item": {"type": "ExitedReviewMode"}}:
                self._is_reviewing = False

    def _add_item(self, line: int, row: Json, item: Json) -> None:
        text = "\n".join(texts_of(item.get("content")))
        if item.get("role") == "assistant":
            self._add_reply(item, text)
        elif item.get("role") == "user" and not self.has_prompt_events:
            if folder := _FOLDER.match(text):
                self.turns.move_to(folder[1])
            self._add_prompt(line, row, item.get("content"))
        elif str(item.get("type")).endswith(("_call", "_call_output")):
            self.turns.work()

    def _add_reply(self, message: Json, text: str) -> None:
        self.turns.work()  # Only the last message of a turn is its reply.
        if message.get("phase") != "commentary":
            self.turns.reply(text)

    def _add_prompt(self, line: int, row: Json, content: object) -> None:
        text = typed_text(content)
        if text.startswith("#"):
            text = _AFTER_IDE_CONTEXT.split(text)[-1].strip()
        if not text or self._is_reviewing:
            if self.turns.has_reply:
                self.finish_unmarked_turn()
            return
        if self._turn_id is not None and self.has_prompt_events:
            self.turns.work()  # A second prompt within an explicit turn belongs to that turn.
        # Only a UUID is a safe key: some versions restart turn numbers when a session is resumed.
        key = self._turn_id if self._turn_id and len(self._turn_id) >= _UUID_CHARS else ""
        time = time_of(row.get("timestamp") or self._header.get("timestamp"))
        self.turns.prompt(line, str(self._header.get("id")), key, time, text)
