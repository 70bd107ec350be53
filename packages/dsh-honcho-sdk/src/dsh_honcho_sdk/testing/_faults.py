"""The ways in which one request can go wrong."""

from dataclasses import dataclass
from typing import Literal, Self

from dsh_honcho_sdk.testing._wire import Response


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A failure to inject into one request, such as a delay, an error or a lost reply."""

    wait: float | None = 0
    """Seconds before the request is handled; None waits until the server stops."""
    reply: Response | None = None
    """Sent in place of the true reply."""
    commit: bool = True
    """Whether the request takes effect."""
    drop: Literal["before", "after"] | None = None
    """Closes the connection unanswered, before the wait or after the request took effect."""

    @classmethod
    def status(
        cls,
        code: int,
        *,
        retry_after: float | str | None = None,
        location: str | None = None,
        detail: str = "The request failed.",
        commit: bool = False,
    ) -> Self:
        """Answer with `code`. With `commit` the write lands anyway, as behind a failing proxy."""
        given = {"Retry-After": retry_after, "Location": location}
        headers = {name: str(value) for name, value in given.items() if value is not None}
        return cls(reply=Response(code, {"detail": detail}, headers), commit=commit)

    @classmethod
    def delay(cls, seconds: float) -> Self:
        """Handle the request and answer it, `seconds` late."""
        return cls(wait=seconds)

    @classmethod
    def hang(cls) -> Self:
        """Hold the connection open, and neither handle the request nor answer it."""
        return cls(wait=None, commit=False, drop="after")

    @classmethod
    def lost_reply(cls) -> Self:
        """Handle the request, then close the connection unanswered."""
        return cls(drop="after")

    @classmethod
    def late_commit(cls, seconds: float, *, stall: bool = False) -> Self:
        """Never answer, and let the write land after `seconds` (or when the server stops).

        The connection closes at once or, with `stall`, stays silent until the write has landed.
        """
        return cls(wait=seconds, drop="after" if stall else "before")
