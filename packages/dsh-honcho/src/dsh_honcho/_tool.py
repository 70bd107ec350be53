"""A model tool, defined once for DSH, Python and MCP."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from dsh_honcho._errors import InputError
from dsh_honcho._scope import Caller
from dsh_honcho._settings import explain

Json = dict[str, Any]


class Arguments(BaseModel):
    """The arguments of one tool. Unknown ones are refused, and none is coerced."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True, slots=True)
class Tool(Generic[A]):
    """What a host registers, and what it runs when the model calls it."""

    name: str
    description: str
    arguments: type[A]
    run: Callable[[Caller, A], Awaitable[Json]]
    read_only: bool
    timeout: float = 10.0
    """Seconds after which the host cancels a call."""

    def schema(self) -> Json:
        """Describe the arguments in JSON Schema, less the titles that would only cost tokens."""
        schema = self.arguments.model_json_schema()
        for described in (schema, *schema["properties"].values()):
            described.pop("title", None)
        schema.pop("description", None)
        return schema

    async def call(self, caller: Caller, arguments: object) -> Json:
        """Validate `arguments`, which no host does for us, and run the tool."""
        try:
            valid = self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise InputError("invalid_arguments", f"{self.name}: {explain(error)}.") from None
        return await self.run(caller, valid)
