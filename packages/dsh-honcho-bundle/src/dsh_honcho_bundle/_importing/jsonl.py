"""Reads and validates JSON Lines, whether `export` or another tool wrote them."""

import hashlib
import io
import json
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
)

from dsh_honcho import DigestItem, DigestKind, Id, InputError, Json, Part, Scope, explain
from dsh_honcho_bundle._importing.source import LineReport, Source
from dsh_honcho_bundle._importing.times import parse_row_time
from dsh_honcho_bundle._rows import FORGOTTEN, UNKNOWN_TIME, RoleName
from dsh_honcho_sdk import Tombstone

MAX_LINE_CHARS = 16_000_000
_MAX_SKIPPED_CHARS = 8 * MAX_LINE_CHARS
_MAX_SKIPPED_LINES = 10_000
"""Reading stops after this much unusable input in a row, since it may never end."""
_KEY_CHARS = 24_000
"""How much of a text goes into its key. Unicode normalization can take quadratic time."""

_Validated = TypeVar("_Validated", bound=BaseModel)
_FIELDS = {"project", "session", "role", "text", "created_at", "source_id"}


def has_row(source: Source) -> bool:
    """Tell whether a row at the start of a file has the fields that only this format has."""
    return any(
        row.keys() >= {"role", "session", "text", "created_at"}
        or _normalize_name(row.get("role")) == FORGOTTEN
        for row in source.head_rows
    )


def resembles_rows(source: Source) -> bool:
    """Tell whether a file looks enough like this format for per-row errors to be useful."""
    is_blank = not source.head.strip()
    return is_blank or any(len(row.keys() & _FIELDS) > 1 for row in source.head_rows)


def _normalize_name(name: object) -> str:
    return str(name).strip().lower()


class _Fields(BaseModel):
    """The fields of a memory's row. Others are ignored, since another tool may add its own."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    project: Id
    session: str
    role: Annotated[RoleName, BeforeValidator(_normalize_name)]
    text: str
    created_at: Annotated[datetime, PlainValidator(parse_row_time)]
    source_id: str | None = None
    created_by_peer: Id | None = None
    observer: Id | None = None
    observed: Id | None = None
    supersedes: str | None = None


class _ItemFields(BaseModel):
    """The further fields of a digest item's row."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Annotated[DigestKind, BeforeValidator(_normalize_name)]
    sources: tuple[str, ...]
    quote: str | None = None


class ForgottenRow(BaseModel):
    """A tombstone: the ids of a memory that was forgotten where the file was exported."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_max_length=1024)

    project: Id
    source_id: str
    observed: Id | None = None
    session: str | None = None
    created_at: Annotated[datetime | None, PlainValidator(parse_row_time)] = None
    trace: str = Field(default="", pattern="^[0-9a-f]{32}$")
    supersedes: str | None = None

    def tombstone(self, scope: Scope) -> Tombstone:
        time = self.created_at and self.created_at.astimezone(UTC)
        return Tombstone(
            scope,
            self.source_id,
            bytes.fromhex(self.trace),
            self.supersedes,
            self.session,
            None if time == UNKNOWN_TIME else time,
        )


@dataclass(frozen=True, slots=True)
class Row:
    """One line that is well formed. Admission may still refuse it."""

    line: int
    project: str
    session: str
    observed: str | None
    observer: str | None
    part: Part

    def answers(self, prompt: "Row") -> bool:
        """Return whether this row is the reply to `prompt`, the row before it."""
        return (prompt.part.role, self.part.role) == ("user", "assistant") and (
            (prompt.project, prompt.session, prompt.observed, prompt.observer)
            == (self.project, self.session, self.observed, self.observer)
        )


def read_writes(
    file: io.BufferedReader, report: LineReport, *, default: str | None, into: str | None
) -> Iterator[tuple[Row, ...] | ForgottenRow]:
    """Yield each exchange, each row that stands alone, and each tombstone.

    `into` is the project of every memory, and `default` that of a row which names none.
    """
    held: Row | None = None
    for row in _rows(file, report, default, into):
        if isinstance(row, ForgottenRow):
            yield row
        elif held and row and row.answers(held):
            yield held, row
            held = None
        else:
            if held:
                yield (held,)
            held = row
    if held:
        yield (held,)


def _rows(
    file: io.BufferedReader, report: LineReport, default: str | None, into: str | None
) -> Iterator[Row | ForgottenRow | None]:
    """Yield each row. A bad row yields None, so that the rows around it are not paired up."""
    defaults, overrides = ({"project": each} if each else {} for each in (default, into))
    seen: Counter[bytes] = Counter()
    skipped = 0
    with io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARS + 1), ""), 1):
            skipped += 1
            if skipped > _MAX_SKIPPED_LINES or not _skip_to_line_end(text, line):
                report(number, _not_json_lines())
                return
            if len(line) <= MAX_LINE_CHARS and not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                fields = defaults | _parse(line)
                if _normalize_name(fields.get("role")) == FORGOTTEN:
                    yield _validated(ForgottenRow, overrides | fields)
                else:
                    yield _row(number, fields | overrides, seen)
                skipped = 0
            except InputError as error:
                report(number, error)
                yield None


def _skip_to_line_end(text: io.TextIOWrapper, start: str) -> bool:
    """Skip the rest of a line that is too long. Return whether its end was found."""
    for _ in range(_MAX_SKIPPED_CHARS // MAX_LINE_CHARS):
        if not start or start.endswith("\n"):
            return True
        start = text.readline(MAX_LINE_CHARS)
    return False


def _not_json_lines() -> InputError:
    return InputError(
        "not_json_lines",
        "The input has stopped looking like rows of JSON Lines, so the rest was not read.",
        "Check that it is the file you meant.",
    )


def _parse(line: str) -> Json:
    if len(line) > MAX_LINE_CHARS:
        raise InputError("row_too_large", f"The line is over {MAX_LINE_CHARS:,} characters.")
    try:
        value = json.loads(line.encode())
    except UnicodeError:
        raise InputError("not_utf8", "The line is not UTF-8.", "Save the file as UTF-8.") from None
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(
            "invalid_row", "The line is not a JSON object.", "Put one whole object on each line."
        )
    return {name: field for name, field in value.items() if field not in (None, "")}


def _validated(model: type[_Validated], fields: Json) -> _Validated:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError("invalid_row", f"{explain(error)}.") from None


def _row(number: int, value: Json, seen: Counter[bytes]) -> Row:
    row = _validated(_Fields, value)
    item = DigestItem(**dict(_validated(_ItemFields, value))) if row.role == "digest" else None
    part = Part(
        row.role,
        row.text,
        supersedes=row.supersedes,
        item=item,
        source_id=row.source_id,
        key=None if row.source_id else _key(row, seen),
        created_at=row.created_at if row.created_at.tzinfo else row.created_at.astimezone(),
        created_by_peer=row.created_by_peer,
    )
    return Row(number, row.project, row.session, row.observed, row.observer, part)


def _key(row: _Fields, seen: Counter[bytes]) -> str:
    """Derive a row's key from its content and its repeat count in the file, not its position.

    Peers are left out, so that an alias cannot change an id. A time without a zone is used as
    written, so that the key is the same wherever the file is imported.
    """
    time = row.created_at.timestamp() if row.created_at.tzinfo else row.created_at.isoformat()
    text = unicodedata.normalize("NFC", row.text[:_KEY_CHARS]).replace("\r\n", "\n")
    fields = [row.session, row.role, text, time, row.supersedes]
    digest = hashlib.blake2b(json.dumps(fields).encode(), digest_size=16).digest()
    seen[counter := digest + row.project.encode()] += 1
    return f"{digest.hex()}-{seen[counter]}"
