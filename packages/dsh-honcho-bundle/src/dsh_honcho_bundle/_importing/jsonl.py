"""JSON Lines, as `export` prints them and as people save them."""

import codecs
import hashlib
import io
import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationError,
)

from dsh_honcho import Id, InputError, Json, Part, explain
from dsh_honcho_bundle._importing.times import parse_time

MAX_LINE_CHARS = 16_000_000
_KEY_CHARS = 24_000
"""As much as is kept of a text. Normalizing can take quadratic time."""

Report = Callable[[int, InputError], None]


class _Fields(BaseModel):
    """Other fields are ignored: another tool's export may have any."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    project: Id
    session: str
    role: Annotated[
        Literal["user", "assistant", "note", "correction"],
        BeforeValidator(lambda role: str(role).strip().lower()),
    ]
    text: str
    created_at: Annotated[datetime, PlainValidator(parse_time)]
    source_id: str | None = None
    created_by_peer: Id | None = None
    observer: Id | None = None
    observed: Id | None = None
    supersedes: str | None = None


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
        """Tell whether this row and the one before it are one exchange."""
        return (prompt.part.role, self.part.role) == ("user", "assistant") and (
            (prompt.project, prompt.session, prompt.observed, prompt.observer)
            == (self.project, self.session, self.observed, self.observer)
        )


def read_writes(
    file: io.BufferedReader, report: Report, *, default: str | None, into: str | None
) -> Iterator[tuple[Row, ...]]:
    """Give each exchange, and each row that stands alone.

    `into` is the project of every row, and `default` that of a row which names none.
    """
    held: Row | None = None
    for row in _rows(file, report, _in_project(default), _in_project(into)):
        if held and row and row.answers(held):
            yield held, row
            held = None
            continue
        if held:
            yield (held,)
        held = row
    if held:
        yield (held,)


def _in_project(project: str | None) -> Json:
    return {"project": project} if project else {}


def _rows(
    file: io.BufferedReader, report: Report, defaults: Json, overrides: Json
) -> Iterator[Row | None]:
    """None stands for a bad row: the reply after it does not answer the prompt before it."""
    if file.peek().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        report(1, InputError("not_utf8", "The file is UTF-16.", "Save it again as UTF-8."))
        return
    seen: Counter[bytes] = Counter()
    for number, line in enumerate(_lines(file), 1):
        if len(line) <= MAX_LINE_CHARS and not (line := line.lstrip("\ufeff").strip()):
            continue
        try:
            yield _row(number, defaults | _parse(line) | overrides, seen)
        except InputError as error:
            report(number, error)
            yield None


def _lines(file: io.BufferedReader) -> Iterator[str]:
    """Give each line, or no more of a long one than shows it to be too long."""
    text = io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape")
    with text:
        while line := text.readline(MAX_LINE_CHARS + 1):
            yield line
            while line and not line.endswith("\n"):
                line = text.readline(MAX_LINE_CHARS)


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


def _row(number: int, value: Json, seen: Counter[bytes]) -> Row:
    try:
        row = _Fields.model_validate(value)
    except ValidationError as error:
        raise InputError("invalid_row", f"{explain(error)}.") from None
    part = Part(
        row.role,
        row.text,
        supersedes=row.supersedes,
        source_id=row.source_id,
        key=None if row.source_id else _key(row, seen),
        created_at=row.created_at if row.created_at.tzinfo else row.created_at.astimezone(),
        created_by_peer=row.created_by_peer,
    )
    return Row(number, row.project, row.session, row.observed, row.observer, part)


def _key(row: _Fields, seen: Counter[bytes]) -> str:
    """Name a row by what it says and how often its file has said that, never by its position.

    Peers are left out, since an alias must not reach an id. A time without a zone counts as it is
    written, so that the key is the same wherever the file is imported.
    """
    time = row.created_at.timestamp() if row.created_at.tzinfo else row.created_at.isoformat()
    text = unicodedata.normalize("NFC", row.text[:_KEY_CHARS]).replace("\r\n", "\n")
    fields = [row.session, row.role, text, time, row.supersedes]
    digest = hashlib.blake2b(json.dumps(fields).encode(), digest_size=16).digest()
    seen[counter := digest + row.project.encode()] += 1
    return f"{digest.hex()}-{seen[counter]}"
