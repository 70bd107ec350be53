"""Why automatic recall took a memory or left it out, as codes and numbers."""

from dataclasses import dataclass
from typing import Literal

ReasonCode = Literal[
    # Why a memory is taken.
    "rule",
    "last_session",
    "words",
    "meaning",
    "circumstances",
    "cited",
    "later_word",
    "settles",
    "cause",
    "named_period",
    "resumed",
    "correction",
    "found",
    # Why a memory is left out.
    "unlikely",
    "unlikely_together",
    "weak_match",
    "chatter",
    "seen",
    "replaced",
    "corrected",
    "lookalike",
    "repeat",
    "summarized",
    "summarized_rule",
    "enough",
    "no_room",
]

Refusal = Literal["routine", "reaction", "template", "no_candidates", "no_evidence"]
"""Why a prompt gets no related memories at all."""


@dataclass(frozen=True, slots=True)
class Reason:
    """One reason for a `Decision`."""

    code: ReasonCode
    other: str | None = None
    """The `source_id` of the memory that it refers to, such as the one that this one repeats."""
    number: float | None = None
    """Shared words for `words`, cosine similarity for `meaning`, the threshold for `unlikely`."""
    words: tuple[str, ...] = ()
    """The shared words, if `Query.explain` asked for them. They are never logged."""


@dataclass(frozen=True, slots=True)
class Decision:
    """What recall did with one exchange, note, digest item or rule."""

    id: str
    """A `source_id`, which for an exchange is its prompt's, or the id of a rule."""
    taken: bool
    reasons: tuple[Reason, ...]
    chance: float | None = None
    """The estimated probability that it is relevant, if the decision was based on that."""

    def left_out(self, code: ReasonCode) -> "Decision":
        """Return a copy that marks the memory as left out, for the reason `code`."""
        return Decision(self.id, taken=False, reasons=(Reason(code),), chance=self.chance)
