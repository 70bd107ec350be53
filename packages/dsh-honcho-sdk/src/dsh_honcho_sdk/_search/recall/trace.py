"""Records why each row was selected or rejected. `explaining.py` reports it."""

from collections import defaultdict
from typing import NamedTuple

from dsh_honcho import ReasonCode, Refusal


class Ground(NamedTuple):
    """A `Reason` that refers to another memory by its row, not by its id."""

    code: ReasonCode
    other: int = 0
    number: float | None = None


class Trace:
    """The reasons recorded during one selection. `take` overrides `leave` for the same row."""

    def __init__(self) -> None:
        self.refusal: Refusal | None = None
        self.matched: dict[int, float] = {}
        """The chance of each row that was taken because it is likely enough."""
        self.taken: defaultdict[int, list[Ground]] = defaultdict(list)
        self.left: dict[int, tuple[float, Ground]] = {}
        """The chance of each row that was left out, and why it was."""

    def take(self, row: int, code: ReasonCode, other: int = 0) -> None:
        self.taken[row].append(Ground(code, other))

    def leave(
        self, row: int, chance: float, code: ReasonCode, *, other: int = 0, bar: float | None = None
    ) -> None:
        self.left[row] = chance, Ground(code, other, bar)

    def withdraw(self, row: int, code: ReasonCode, other: int) -> None:
        """Reject a row that was selected earlier as likely relevant."""
        self.taken.pop(row, None)
        self.leave(row, self.matched.pop(row), code, other=other)
