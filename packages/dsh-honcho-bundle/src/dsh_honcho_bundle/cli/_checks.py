"""The result of one of `doctor`'s checks."""

from dataclasses import dataclass
from typing import Literal

from dsh_honcho import DshHonchoError


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str | None = None
    """Every warning and failure has one."""


def failed(name: str, error: DshHonchoError) -> Check:
    """Turn the error that a real command would raise into a failed check."""
    return Check(name, "failed", error.cause, error.next_step or "Correct that, and check again.")
