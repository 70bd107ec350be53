"""The tools' arguments. The model cannot choose a workspace, project, peer or session."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from dsh_honcho import Arguments, Filter, parse_time

MAX_QUERY_CHARS = 8_000
MAX_NOTE_CHARS = 1_000_000
"""A longer note is refused. A shorter one may still be truncated to the size that is stored."""


def _at_most(limit: int) -> AfterValidator:
    """Limit a text's length. Pydantic's `max_length` would also refuse a lone surrogate."""

    def check(text: str) -> str:
        if len(text) > limit:
            raise ValueError(f"must be at most {limit:,} characters")
        if not text.strip():
            raise ValueError("must not be empty")
        return text

    return AfterValidator(check)


_Query = Annotated[
    str, _at_most(MAX_QUERY_CHARS), Field(json_schema_extra={"maxLength": MAX_QUERY_CHARS})
]
_Note = Annotated[
    str, _at_most(MAX_NOTE_CHARS), Field(json_schema_extra={"maxLength": MAX_NOTE_CHARS})
]
_MAX_ID_CHARS = 1_000


def _time(*, end_of_day: bool) -> AfterValidator:
    """Validate a time, and normalize it to ISO 8601 with a UTC offset."""
    return AfterValidator(lambda text: parse_time(text, end_of_day=end_of_day).isoformat())


_Id = Annotated[str, _at_most(_MAX_ID_CHARS)]
_Since = Annotated[str, _time(end_of_day=False)]
_Until = Annotated[str, _time(end_of_day=True)]
_STRING = WithJsonSchema({"type": "string"})
"""An optional argument accepts `null`, but saying so in its schema would only cost tokens."""
_QUERY_STRING = WithJsonSchema({"type": "string", "maxLength": MAX_QUERY_CHARS})


def _optional(description: str) -> Any:
    # A plain default would put `null` in a string's schema.
    return Field(default_factory=lambda: None, description=description)


class RecallArguments(Arguments):
    question: _Query = Field(description="A full question about the user or this project.")


class SearchArguments(Arguments):
    query: Annotated[_Query | None, _QUERY_STRING] = _optional("Words, identifiers or a sentence.")
    id: Annotated[_Id | None, _STRING] = _optional("Instead of a query: an id to open.")
    since: Annotated[_Since | None, _STRING] = _optional("The first day (2026-03-05), or a time.")
    until: Annotated[_Until | None, _STRING] = _optional("The last day, or a time.")
    limit: int = Field(default=5, ge=1, le=20, description="The most items to return.")

    @property
    def filter(self) -> Filter:
        since, until = (datetime.fromisoformat(t) if t else None for t in (self.since, self.until))
        return Filter(since, until)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if bool(self.id) == bool(self.query or self.since or self.until):
            raise ValueError("give either an id, or at least one of query, since and until")
        if (period := self.filter).since and period.until and period.since >= period.until:
            raise ValueError("since must be earlier than until")
        return self


class RecordArguments(Arguments):
    note: _Note = Field(description="One fact that makes sense without this conversation.")


class CorrectArguments(Arguments):
    correction: _Note = Field(description="What is true now, naming its subject.")
    supersedes: Annotated[str | None, _STRING] = _optional("The id of the wrong memory.")


class StatusArguments(Arguments):
    pass
