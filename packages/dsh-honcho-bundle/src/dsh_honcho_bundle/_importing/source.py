"""What every reader is given, a `Source`, and what it yields, `Entry` objects."""

import codecs
import hashlib
import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, cast

import zstandard
from pydantic_core import from_json

from dsh_honcho import InputError, Json, read_lines

HEAD_BYTES = 256 * 1024
"""How much of a file's start decides its format. Open a `Source`'s file with this buffer size."""
MAX_BYTES = 64 * 2**20
"""The largest row of a log, and the largest file that is read as a whole."""
_HEAD_ROWS = 200
_MAX_DAMAGED_ROWS = 100
_MAX_EXPANSION, _MIN_ROW_COST = 500, 256

LineReport = Callable[[int, InputError], None]


@dataclass(frozen=True, slots=True)
class Entry:
    """A prompt with its final reply, or a note."""

    line: int
    session: str
    key: str
    """Identifies the entry in every copy of it, such as a renamed file or a forked session."""
    created_at: datetime
    text: str
    reply: str | None
    """It is empty for a prompt that got no reply, and None for a note."""
    folder: str | None = None
    """The folder in which the session began, if the file says so."""
    visited: frozenset[str] = frozenset()
    """The folders in which the turn ran."""
    unanswered_key: str | None = None
    """If `key` depends on the reply, the key that the prompt had before it was answered."""


@dataclass(frozen=True)
class Source:
    """An open file of `size` bytes. `report` receives each part of it that cannot be read."""

    file: "io.BufferedReader[Any]"
    size: int
    report: LineReport
    path: Path | None = None
    """None for standard input."""

    def decompressed(self) -> "Source":
        """Decompress a `.zst` file, such as an older Codex log. Any other file is unchanged."""
        if self.path is None or self.path.suffix != ".zst":
            return self
        frames = zstandard.ZstdDecompressor().stream_reader(cast(BinaryIO, self.file))
        file = io.BufferedReader(cast(io.RawIOBase, frames), HEAD_BYTES)
        return Source(file, self.size, self.report, self.path)

    @property
    def name(self) -> str:
        """The file's name, in a form that is valid as a session id."""
        name = self.path.name if self.path else "stdin"
        return "".join(char if char.isprintable() else "_" for char in name)

    @cached_property
    def modified_at(self) -> datetime:
        if self.path is None:
            return datetime.now(UTC)
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC)

    @cached_property
    def head(self) -> bytes:
        """The start of the file. Access it once before reading from `file`; it is then cached."""
        return self.file.peek().removeprefix(codecs.BOM_UTF8)

    @cached_property
    def head_rows(self) -> list[Json]:
        """The JSON objects on the first lines. The last is partial if `head` ends inside it."""
        lines = filter(bytes.strip, self.head.splitlines())
        values = (parse_start(line) for line, _ in zip(lines, range(_HEAD_ROWS), strict=False))
        return [value for value in values if isinstance(value, dict)]

    def text(self, limit: int = MAX_BYTES) -> str:
        """Read the whole file, with LF line ends."""
        if len(content := self.file.read(limit + 1)) > limit:
            cause = f"The file is larger than {limit >> 20} MiB."
            raise InputError("file_too_large", cause, "Split it into smaller files.")
        try:
            return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
        except UnicodeDecodeError:
            raise InputError("not_utf8", "The file is not UTF-8.", "Save it as UTF-8.") from None

    def rows(self, *, is_finished: bool = False) -> Iterator[tuple[int, Json]]:
        """Yield each line's number and JSON object, which is empty if the line is damaged.

        Unless the file `is_finished`, an incomplete last line is left for its writer to finish.
        """
        budget, damaged = MAX_BYTES + _MAX_EXPANSION * self.size, 0
        for number, line in enumerate(read_lines(self.file, MAX_BYTES + 1), 1):
            budget -= max(len(line), _MIN_ROW_COST)
            if len(line) > MAX_BYTES or budget < 0:
                self.report(number, _too_large())
                return
            if (row := _parse(line)) is not None:
                damaged = 0
                yield number, row
            elif (is_finished or line.endswith(b"\n")) and line.strip():
                damaged += 1
                what = "This row" if damaged < _MAX_DAMAGED_ROWS else "From here on, the log"
                self.report(number, InputError("damaged_log", f"{what} cannot be read."))
                if damaged == _MAX_DAMAGED_ROWS:
                    return
                yield number, {}


def parse_start(start: bytes) -> Any:
    """Parse as much of a JSON value as `start` holds. Return None if it is not JSON."""
    for parse in (json.loads, lambda data: from_json(data, allow_partial=True)):
        with suppress(ValueError, RecursionError):
            return parse(start)
    return None


def key_of(*parts: object) -> str:
    """Derive an `Entry.key` from what identifies the entry, for a format that has no ids."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def _parse(line: bytes) -> Json | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def _too_large() -> InputError:
    return InputError(
        "log_too_large",
        f"The log has a row over {MAX_BYTES >> 20} MiB, or expands more than"
        f" {_MAX_EXPANSION} times. The rest of it was not read.",
    )
