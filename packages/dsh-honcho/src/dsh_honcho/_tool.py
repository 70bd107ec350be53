"""A model tool, defined once for DSH, Python and MCP."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from dsh_honcho._admission import Admission
from dsh_honcho._errors import InputError
from dsh_honcho._scope import Caller
from dsh_honcho._settings import Json, explain

_FREE_TEXT_ARGUMENTS = ("note", "correction", "title", "summary", "query", "question")


class Arguments(BaseModel):
    """The arguments of one tool. Unknown ones are refused, and none is coerced."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True, slots=True)
class Tool(Generic[A]):
    """A tool for the model. A host registers its `schema`, and runs it with `call`."""

    name: str
    description: str
    arguments: type[A]
    run: Callable[[Caller, A], Awaitable[Json]]
    read_only: bool
    timeout: float = 10.0
    """Seconds after which the host cancels a call."""

    def schema(self) -> Json:
        """Describe the arguments in JSON Schema, without titles, which would only cost tokens."""
        schema = self.arguments.model_json_schema()
        for described in (schema, *schema["properties"].values()):
            described.pop("title", None)
        schema.pop("description", None)
        return schema

    async def call(self, caller: Caller, arguments: object, *, prompt: str = "") -> Json:
        """Validate `arguments`, since hosts do not, and run the tool.

        `prompt` is what the user said in the running turn. If it asks not to be remembered, a tool
        that writes is refused. Private parts of it that the arguments repeat are redacted.
        """
        if not self.read_only:
            Admission.check_consent(prompt)
        if isinstance(arguments, dict):
            arguments = arguments | _redacted_arguments(arguments, prompt)
        try:
            valid = self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise InputError("invalid_arguments", f"{self.name}: {explain(error)}.") from None
        return await self.run(caller, valid)


def _redacted_arguments(arguments: Json, prompt: str) -> Json:
    """Return a redacted copy of each argument that repeats a private part of `prompt`."""
    changes = {}
    for name in _FREE_TEXT_ARGUMENTS:
        if isinstance(text := arguments.get(name), str):
            redacted = Admission.without_private(text, prompt=prompt)
            # An argument's own private parts are left for admission, which reports them.
            if redacted != Admission.without_private(text):
                changes[name] = redacted
    return changes
