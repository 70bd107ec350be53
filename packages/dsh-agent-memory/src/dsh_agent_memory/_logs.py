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
from dsh_honcho import InputError, Json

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


class _TurnEvents:
    """The events of a turn, and of the cut-off turns before it."""

    def __init__(self) -> None:
        self._events: list[Json] = []
        self._folders: set[str] = set()
        self._line = 0

    def add(self, events: list[Json], line: int, folders: list[str]) -> None:
        """Add one turn. It is parsed first, so that a malformed turn raises and is not added."""
        list(completed_turns(events))
        self._events += events
        self._folders.update(folders)
        self._line = line

    def take(self) -> list[LoggedTurn]:
        """Return the turns that have been added, and reset."""
        events, folders = self._events, frozenset(self._folders)
        self._events, self._folders = [], set()
        return [LoggedTurn(turn, self._line, folders) for turn in completed_turns(events)]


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
        inherited = self.header.get("seedLength", 0)
        # A fork of a fork has several `end-seed` rows. Its own turns follow the last of them.
        held: list[LoggedTurn] | None = None
        events: list[Json] = []
        here: list[str] = []
        exchange = _TurnEvents()
        for row in self._rows:
            found: list[LoggedTurn] = []
            try:
                if row["type"] == "session/end-seed" and row["data"].get("inherited"):
                    held, events, exchange = [], [], _TurnEvents()
                elif row["type"] == "session/end-seed":
                    found = exchange.take()  # Live capture stored it before DSH was restarted.
                elif row["type"] in TURN_EVENTS:
                    here = (here[-1:] if row["type"] == "turn/start" else here) + moves_of([row])
                    events += [row] if row.get("seq", 0) >= inherited else []
                if row["type"] == "turn/end":
                    ended, events = events, []
                    exchange.add(ended, self._line, here)
                    found = [] if is_cut_off(ended) else exchange.take()
            except _MALFORMED:
                self._report(self._line, _damaged("This row, or the turn that it ends,"))
            if not self.header.get("isSeeded"):
                yield from found
            elif held is not None:
                held += found
        if held is not None or not self.header.get("isSeeded"):
            yield from (*(held or ()), *exchange.take())

    def _read(self, file: io.BufferedReader, size: int) -> Iterator[Json]:
        if file.peek().startswith(_ZSTD):
            # Decompress frame by frame, so that the frames before a damaged one are still read.
            frames = zstandard.ZstdDecompressor().stream_reader(cast(BinaryIO, file), closefd=False)
            file = io.BufferedReader(cast(io.RawIOBase, frames))
        budget = MAX_ROW_BYTES + _MAX_EXPANSION * size
        try:
            while line := file.readline(MAX_ROW_BYTES + 1):
                self._line += 1
                budget -= max(len(line), _MIN_ROW_COST)
                if len(line) > MAX_ROW_BYTES or budget < 0:
                    self._report(self._line, _too_large())
                    return
                if row := _parse(line):
                    yield row
                elif not (line.endswith(b"\n") and line.strip()):
                    continue
                elif b"working-directory/change" in line:  # It may lead to an excluded folder.
                    self._report(self._line, _damaged("A change of folder, and all after it,"))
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
                "Upgrade dsh-honcho.",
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
