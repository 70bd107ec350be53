"""The data of a write: a `Draft` goes in, and a `Receipt` with its `Record`s comes back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from dsh_honcho._identity import IMPORT_ORIGINS
from dsh_honcho._ids import short_id
from dsh_honcho._scope import Scope

Role = Literal["user", "assistant", "note", "correction", "card", "digest"]
DigestKind = Literal["decision", "fix", "dead-end", "fact", "rule", "status"]


@dataclass(frozen=True, slots=True)
class DigestItem:
    """The metadata of a digest item, which is a memory that a model wrote to sum up a session."""

    kind: DigestKind
    sources: tuple[str, ...]
    """The `source_id`s of the turns that the item cites. They all belong to its session."""
    quote: str | None = None
    """For a rule, the user's own words."""


@dataclass(frozen=True, slots=True)
class Part:
    """One text of a draft, such as a prompt, before it is sanitized."""

    role: Role
    text: str
    by_agent: bool = False
    """Whether the agent wrote this note or correction. A reply is always the agent's."""
    supersedes: str | None = None
    """The `source_id` of the memory that this correction or digest item replaces."""
    shared: str | None = None
    """The text to send to a server instead of `text`, if some of `text` must stay local."""
    item: DigestItem | None = None
    """Required with the role `digest`, and refused with any other."""

    # An import sets these for each part. They override the values derived from the draft.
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
    """An idempotency key, unique within the session. Repeating a write with it adds nothing."""
    created_at: datetime | None = None
    """When it was said, with a time zone. The default is now."""
    observer: str | None = None
    """The agent that remembers it, if that is not the configured assistant."""
    local: bool = False
    """Whether it stays on this machine until an operator uploads it."""


@dataclass(frozen=True, slots=True)
class Record:
    """One stored memory: a sanitized text with its ids. Only `Admission` creates new ones."""

    scope: Scope
    session: str
    source_id: str
    delivery_id: str
    """Shared by the records of one draft, such as a prompt and its reply."""
    role: Role
    text: str
    created_at: datetime
    """When the text was said, in UTC."""
    created_by_peer: str
    """Who wrote the text."""
    observer: str
    """The agent that remembers it. The peer observed is `scope.human`."""
    supersedes: str | None = None
    shared: str | None = None
    """The text to send to a server instead of `text`, or None to send `text` itself."""
    item: DigestItem | None = None

    def renaming(self, new_id: Callable[[str], str]) -> "Record":
        """Return the record with each id that it refers to replaced by its `new_id`."""
        item = self.item and replace(self.item, sources=tuple(map(new_id, self.item.sources)))
        return replace(self, supersedes=self.supersedes and new_id(self.supersedes), item=item)

    def as_shared(self) -> "Record":
        """Return the record as it may be sent to a server."""
        return self if self.shared is None else replace(self, text=self.shared, shared=None)

    @property
    def short_id(self) -> str:
        """Enough of `source_id` to name the memory in a command or a tool."""
        return short_id(self.source_id)

    @property
    def by_human(self) -> bool:
        """Whether these are the human's own words."""
        return self.created_by_peer == self.scope.human

    @property
    def origin(self) -> str | None:
        """The other agent or the kind of file that this was imported from, such as `codex`."""
        return self.observer if self.observer in IMPORT_ORIGINS else None

    @property
    def by_file(self) -> bool:
        """Whether this is a prompt or a note from an imported file that is not trusted."""
        is_said = self.role in ("user", "note") and not self.by_human
        return is_said and self.created_by_peer == self.origin

    @property
    def is_turn(self) -> bool:
        """Whether this is one side of a conversation, rather than a note or a summary."""
        return self.role in ("user", "assistant")


@dataclass(frozen=True, slots=True)
class Receipt:
    """The result of a write: the records that were stored, and what was done to their text."""

    records: tuple[Record, ...]
    redacted: bool
    """Whether a secret or a private part was taken out."""
    truncated: bool
    """Whether a text was cut to the size limit."""
    queued: bool = False
    """Whether the records are in the outbox for Honcho."""
