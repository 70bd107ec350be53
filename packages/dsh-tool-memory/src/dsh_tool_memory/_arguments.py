"""The tools' arguments. The model cannot choose a workspace, project, peer or session."""

from typing import Annotated

from pydantic import AfterValidator, Field
from pydantic.json_schema import SkipJsonSchema

from dsh_honcho import Arguments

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


class RecallArguments(Arguments):
    question: _Query = Field(description="A full question about the user or this project.")


class SearchArguments(Arguments):
    query: _Query = Field(description="Words, identifiers or a sentence. There is no query syntax.")
    limit: int = Field(default=5, ge=1, le=20, description="The most items to return.")


class RecordArguments(Arguments):
    note: _Note = Field(description="One fact that makes sense without this conversation.")


class CorrectArguments(Arguments):
    correction: _Note = Field(description="What is true now, naming its subject.")
    supersedes: str | SkipJsonSchema[None] = Field(
        default_factory=lambda: None,  # A plain default would put `null` in a string's schema.
        description="The source_id of the wrong memory, from memory_search.",
    )


class StatusArguments(Arguments):
    pass
