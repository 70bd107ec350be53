"""What goes into memory, and what it is once admitted."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from dsh_honcho._scope import Scope

Role = Literal["user", "assistant", "note", "correction", "card"]


@dataclass(frozen=True, slots=True)
class Part:
    """One text of a draft, as its source gave it."""

    role: Role
    text: str
    by_agent: bool = False
    """Whether the agent wrote this note or correction. A reply is always the agent's."""
    supersedes: str | None = None
    """The `source_id` of the memory that this correction replaces."""
    shared: str | None = None
    """What may leave this machine, if that is less than `text`."""

    # An import knows these of each part. They take the place of what the draft would give.
    source_id: str | None = None
    key: str | None = None
    created_at: datetime | None = None
    created_by_peer: str | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """One write, not yet sanitized: both sides of a turn, or a note, or a correction."""

    scope: Scope
    session: str
    parts: tuple[Part, ...]
    key: str | None = None
    """The source's id for this write within its session. With one, a replay adds nothing."""
    created_at: datetime | None = None
    """When it was said, with a time zone. The default is now."""
    observer: str | None = None
    """The agent that remembers it, if that is not the configured assistant."""
    local: bool = False
    """Whether it stays on this machine until an operator uploads it."""


@dataclass(frozen=True, slots=True)
class Record:
    """One memory. Only admission makes new ones."""

    scope: Scope
    session: str
    source_id: str
    delivery_id: str
    """Shared by the records of one draft, such as a prompt and its reply."""
    role: Role
    text: str
    created_at: datetime
    """In UTC."""
    created_by_peer: str
    """Who wrote the text."""
    observer: str
    """The agent that remembers it. The peer observed is `scope.human`."""
    supersedes: str | None = None
    shared: str | None = None
    """What a server gets in place of `text`, if anything."""

    def as_shared(self) -> "Record":
        """Give the record as it may leave this machine."""
        return self if self.shared is None else replace(self, text=self.shared, shared=None)

    @property
    def by_human(self) -> bool:
        """Whether these are the human's own words."""
        return self.created_by_peer == self.scope.human

    @property
    def is_turn(self) -> bool:
        """Whether this is one side of a conversation, rather than a statement of its own."""
        return self.role in ("user", "assistant")


@dataclass(frozen=True, slots=True)
class Receipt:
    """Proof that a draft is durable."""

    records: tuple[Record, ...]
    redacted: bool
    """Whether a secret or a private part was taken out."""
    truncated: bool
    """Whether a text was cut to the size limit."""
    queued: bool = False
    """Whether it is in the outbox for Honcho."""
