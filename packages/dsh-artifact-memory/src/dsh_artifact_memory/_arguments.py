"""The arguments of the two tools. None names a workspace, a project, a peer or a session."""

from typing import Annotated, Any

from pydantic import (
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.json_schema import SkipJsonSchema

from dsh_artifact_memory._cards import EXPERIMENT_ID
from dsh_honcho import Arguments


def _text(max_length: int) -> StringConstraints:
    return StringConstraints(max_length=max_length, pattern=r"\S")


def _optional(description: str) -> Any:
    # A plain default would put `null` in the schema.
    return Field(default_factory=lambda: None, description=description)


def _validate_shape(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Replace pydantic's errors, one per union member, with one message that lists the forms."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(
            'give up to 32 whole numbers, as [10, 3] or {"rows": 10, "columns": 3}, or a short text'
        ) from None


_Name = Annotated[str, _text(256)]
_Size = Annotated[int, Field(ge=0, lt=2**63)]
_Shape = Annotated[
    _Name
    | Annotated[list[_Size], Field(max_length=32)]
    | Annotated[
        dict[Annotated[str, StringConstraints(max_length=100)], _Size], Field(max_length=32)
    ]
    | SkipJsonSchema[None],
    WrapValidator(_validate_shape),
]


class ArtifactArguments(Arguments):
    source_path: Annotated[str, _text(4096)] = Field(
        description="A file in this session's exports/ folder: absolute, or relative to exports/."
    )
    title: Annotated[str, _text(200)] = Field(description="What the result is, in plain words.")
    summary: Annotated[str, _text(2000)] = Field(
        description="What it holds and is good for. No paths, SQL, code or rows."
    )
    query_fingerprint: str = Field(
        pattern=r"^[0-9a-fA-F]{64}$",
        description="The hex SHA-256 of the query or code, with its parameters.",
    )
    source: _Name = Field(description="The name of the data's origin.")
    source_version: _Name = Field(description="The origin's snapshot or revision, or 'unknown'.")
    media_type: _Name | SkipJsonSchema[None] = _optional("Such as text/csv.")
    tags: list[Annotated[str, _text(100)]] = Field(
        default_factory=list, max_length=20, description="Labels to search for."
    )
    shape: _Shape = _optional("Such as [rows, columns].")
    columns: list[Annotated[str, StringConstraints(max_length=256)]] = Field(
        default_factory=list, max_length=256, description="The names of the columns."
    )


class ResolveArguments(Arguments):
    experiment_id: str = Field(
        pattern=rf"^{EXPERIMENT_ID.pattern}$", description="From a card that memory_search found."
    )
    current_source_version: _Name | SkipJsonSchema[None] = _optional(
        "The origin's version now, to learn whether the result is stale."
    )
