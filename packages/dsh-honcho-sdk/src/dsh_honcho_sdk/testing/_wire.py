"""Requests, replies and refusals, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Request:
    """One request, as it arrived."""

    method: str
    path: str
    """The path, without the query string."""
    route: str
    """A short name, such as `add_messages`; `unknown` if Honcho has no such route."""
    ids: Mapping[str, str]
    """Whichever of `workspace`, `session`, `peer` and `scope` the path names."""
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """The headers, with their names in lower case."""
    body: Any
    """The parsed JSON, or None if there is none."""
    raw: bytes = field(repr=False)


@dataclass(frozen=True)
class Response:
    """A status, and a body that is yet to be encoded as JSON."""

    status: int
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """Ends a route with an error reply."""

    def __init__(self, status: int, detail: object) -> None:
        super().__init__(status)
        self.reply = Response(status, {"detail": detail})


def invalid(name: str, value: object) -> Refusal:
    """A schema error. Like Honcho's, it echoes what was submitted."""
    problem = {"type": "value_error", "loc": ["body", name], "msg": "Not valid", "input": value}
    return Refusal(422, [problem])


def crash() -> Refusal:
    """Honcho's reply to input that crashes it, which looks just like an outage."""
    return Refusal(500, "The server failed.")
