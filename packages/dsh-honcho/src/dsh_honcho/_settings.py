"""Validation where data enters: settings, tool arguments and stored files."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from dsh_honcho._scope import ID_RULE, is_id

Json = dict[str, Any]


def _id(value: str) -> str:
    if not is_id(value):
        raise ValueError(f"must be {ID_RULE}")
    return value


def _absolute(path: Path) -> Path:
    try:
        path = path.expanduser()
    except RuntimeError:
        raise ValueError("starts with '~' but names no home folder") from None
    if not path.is_absolute():
        raise ValueError("must be an absolute path, or start with '~'")
    return path


Id = Annotated[str, AfterValidator(_id)]
AbsolutePath = Annotated[Path, AfterValidator(_absolute)]


class Settings(BaseModel):
    """One table of the configuration. Keys are camelCase or snake_case; others are refused."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        aliases = {name: field.alias or name for name, field in cls.model_fields.items()}
        for key in table:
            alias = aliases.get(key, key)
            if alias not in aliases.values():
                (nearest,) = difflib.get_close_matches(key, aliases.values(), n=1, cutoff=0)
                raise ValueError(f"unknown key {key!r}; the nearest valid one is {nearest!r}")
            if alias != key and alias in table:
                raise ValueError(f"{key!r} and {alias!r} are one setting; keep one of them")
        return table


def explain(error: ValidationError) -> str:
    """Say which fields are wrong and why, without quoting their values."""
    problems = []
    for problem in error.errors(include_input=False)[:5]:
        where = ".".join(str(step)[:60] for step in problem["loc"])
        why = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{where}: {why}" if where else why)
    return "; ".join(problems)
