"""Reads DSH's session logs from disk, and finds the turns that live capture would have stored."""

import io
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import zstandard

from dsh_agent_memory._dsh import (
    LOG_VERSIONS,
    TURN_EVENTS,
    Turn,
    completed_turns,
    is_cut_off,
    moves_of,
)
from dsh_agent_memory._steering import action_of, last_turn
from dsh_honcho import HOW_TO_UPGRADE, InputError, Json, read_lines

MAX_ROW_BYTES = 64 * 2**20
_MAX_EXPANSION = 500
_MIN_ROW_COST = 1024
"""A row counts as at least this many bytes, because millions of tiny rows are slow to read."""

_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_HEADER = re.compile(rb'[^\n]*?"type"\s*:\s*"session"')
_ZSTD = b"\x28\xb5\x2f\xfd"
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True, slots=True)
class LoggedTurn:
    """A turn from a log, with its position and its working folders."""

    turn: Turn
    line: int
    """The line of the log on which the turn ends."""
    folders: frozenset[str]
    """The folders that the session was in during the turn, if it had left its starting folder."""


class _OwnTurns:
    """Collects a session's turns, except those excluded by `/memory pause` or `forget`."""

    def __init__(self) -> None:
        self.finished: list[LoggedTurn] = []
        """The finished turns. A later `/memory forget` may still remove the last one."""
        self.withheld = 0
        self.running: list[Json] = []
        self.is_running_withheld = False
        self._last_id: str | None = None
        # Cut-off turns, held until the turn that continues them ends.
        self._events: list[Json] = []
        self._folders: set[str] = set()
        self._line = 0

    def end_turn(self, line: int, folders: list[str]) -> None:
        """End the running turn. A malformed turn raises, and only that turn is dropped."""
        events, self.running = self.running, []
        turns = list(completed_turns(events))
        if spoken := last_turn(events):
            self._last_id = spoken.id
        if self.is_running_withheld:
            self.withheld += len(turns)
            return
        self._events += events
        self._folders.update(folders)
        self._line = line
        if not is_cut_off(events):
            self.stop_waiting()

    def stop_waiting(self) -> None:
        """Move the held turns to `finished`, since no later turn will continue them."""
        folders = frozenset(self._folders)
        self.finished += [LoggedTurn(turn, self._line, folders) for turn in self._take()]

    def withhold(self) -> None:
        """Exclude the running turn, and any cut-off turns that it continues."""
        self.withheld += len(self._take())
        self.is_running_withheld = True

    def take_back(self) -> None:
        """Leave out the latest turn in which a human spoke."""
        is_last = self.finished and self.finished[-1].turn.id == self._last_id
        if is_last and not last_turn(self.running):
            self.finished.pop()
            self.withheld += 1
        self.withhold()

    def _take(self) -> list[Turn]:
        events, self._events, self._folders = self._events, [], set()
        return list(completed_turns(events))


def find_logs(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Find the logs in a DSH home or any other folder. Only a log's newest format is listed."""
    sessions = folder / "sessions"
    for parent, children, names in os.walk(
        sessions if sessions.is_dir() else folder, onerror=on_error
    ):
        children.sort()
        versions = {name: int(match[1] or 0) for name in names if (match := _NAME.fullmatch(name))}
        highest = max(versions.values(), default=0)
        yield from (Path(parent, name) for name in sorted(versions) if versions[name] == highest)


def is_log(file: io.BufferedReader) -> bool:
    """Tell whether `file` starts like a session log, without consuming any of it."""
    start = file.peek()
    return start.startswith(_ZSTD) or _HEADER.match(start) is not None


class SessionLog:
    """Reads one log of `size` bytes in a single pass, and passes each damaged line to `report`.

    An incomplete last line is not reported: DSH may still be writing, or may have been killed.
    """

    def __init__(
        self, file: io.BufferedReader, size: int, report: Callable[[int, InputError], None]
    ) -> None:
        self._report, self._line = report, 0
        self.withheld = 0
        """How many turns `/memory pause` or `forget` excluded. It is set when `turns` ends."""
        self._rows = self._read(file, size)
        self.header: Json | None = next(self._rows, None)
        """The session's header, or None if the file cannot be read as a log."""
        if self.header is not None and (problem := _check_header(self.header)):
            report(self._line, problem)
            self.header = None

    def turns(self) -> Iterator[LoggedTurn]:
        """Yield the turns that capture keeps, except those that a fork has inherited."""
        if self.header is None:
            return
        inherited, is_fork = self.header.get("seedLength", 0), self.header.get("isSeeded")
        own, has_left_seed, is_paused = _OwnTurns(), False, False
        here: list[str] = []
        for row in self._rows:
            try:
                # A fork of a fork has several `end-seed` rows. Its own turns follow the last.
                if is_fork and row["type"] == "session/end-seed" and row["data"].get("inherited"):
                    own, has_left_seed = _OwnTurns(), True
                elif row["type"] == "session/end-seed":
                    own.stop_waiting()  # DSH restarted, so capture has stored the held turns.
                elif (action := action_of(row)) == "forget":
                    own.take_back()
                elif action:
                    is_paused = action == "pause"
                elif row["type"] in TURN_EVENTS:
                    if row["type"] == "turn/start":
                        here, own.is_running_withheld = here[-1:], False
                    here = here + moves_of([row])
                    own.running += [row] if row.get("seq", 0) >= inherited else []
                if is_paused:
                    own.withhold()
                if row["type"] == "turn/end":
                    own.end_turn(self._line, here)
            except _MALFORMED:
                self._report(self._line, _damaged("This row, or the turn that it ends,"))
            while not is_fork and len(own.finished) > 1:
                yield own.finished.pop(0)
        if has_left_seed or not is_fork:
            own.stop_waiting()
            self.withheld = own.withheld
            yield from own.finished

    def _read(self, file: io.BufferedReader, size: int) -> Iterator[Json]:
        if file.peek().startswith(_ZSTD):
            # Decompress frame by frame, so that the frames before a damaged one are still read.
            frames = zstandard.ZstdDecompressor().stream_reader(cast(BinaryIO, file), closefd=False)
            file = io.BufferedReader(cast(io.RawIOBase, frames))
        budget = MAX_ROW_BYTES + _MAX_EXPANSION * size
        try:
            for line in read_lines(file, MAX_ROW_BYTES + 1):
                self._line += 1
                budget -= max(len(line), _MIN_ROW_COST)
                if len(line) > MAX_ROW_BYTES or budget < 0:
                    self._report(self._line, _too_large())
                    return
                if row := _parse(line):
                    yield row
                elif not (line.endswith(b"\n") and line.strip()):
                    continue
                elif b"working-directory/change" in line:  # The new folder may be excluded.
                    self._report(self._line, _damaged("A change of folder, and all after it,"))
                    return
                elif b"command/run" in line:  # The command may be `/memory pause`.
                    self._report(self._line, _damaged("A command, and all after it,"))
                    return
                else:
                    self._report(self._line, _damaged("This row"))
        except zstandard.ZstdError:
            self._report(self._line + 1, _damaged("From here on, the compressed log"))


def _parse(line: bytes) -> Json | None:
    try:
        row = json.loads(line)
    except _MALFORMED:
        return None
    match row:
        case {"type": "assistant/message", "data": dict(data)}:
            data.pop("stream", None)  # Streamed chunks are most of a log, and are not needed.
        case {"type": "user/message", "data": {"id": str()}}:
            pass
        case {"type": "working-directory/change", "data": {"cwd": str()}}:
            pass
        case {"type": "user/message" | "working-directory/change"}:
            return None
    return row if isinstance(row, dict) and "type" in row else None


def _check_header(header: Json) -> InputError | None:
    match header:
        case {"type": "session", "version": int(version)} if version not in LOG_VERSIONS:
            return InputError(
                "unknown_format",
                f"The log has format {version}, and this release reads up to {LOG_VERSIONS[-1]}.",
                HOW_TO_UPGRADE,
            )
        case {"type": "session", "version": int(), "id": str()}:
            if isinstance(header.get("cwd") or "", str):
                return None
    return InputError(
        "not_a_log",
        "The file does not start with the header of a DSH session.",
        "If it holds JSON Lines, decompress it first.",
    )


def _damaged(what: str) -> InputError:
    return InputError("damaged_log", f"{what} cannot be read.")


def _too_large() -> InputError:
    return InputError(
        "log_too_large",
        f"The log has a row over {MAX_ROW_BYTES >> 20} MiB, or expands more than"
        f" {_MAX_EXPANSION} times. The rest of it was not read.",
    )
