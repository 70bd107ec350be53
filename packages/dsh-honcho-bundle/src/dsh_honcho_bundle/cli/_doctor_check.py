"""One line of `doctor`'s report."""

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
    """Report the error that real use would meet."""
    return Check(name, "failed", error.cause, error.next_step or "Correct that, and check again.")
