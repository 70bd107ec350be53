"""The protocol between providers and consumers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from dsh_honcho._records import Draft, Receipt, Record, Role
from dsh_honcho._scope import Scope

Progress = Callable[[int, int], None]
"""Reports on long work. It is called with how many units are done, and how many there are."""


@dataclass(frozen=True, slots=True)
class Filter:
    """Narrows a read within its scope. The default admits everything."""

    since: datetime | None = None
    until: datetime | None = None
    """Exclusive."""
    role: Role | None = None
    session: str | None = None

    def admits(self, record: Record) -> bool:
        """Tell whether `record` passes."""
        return (
            (self.since is None or record.created_at >= self.since)
            and (self.until is None or record.created_at < self.until)
            and self.role in (None, record.role)
            and self.session in (None, record.session)
        )


@dataclass(frozen=True, slots=True)
class Query:
    """A search. Its text is never syntax, and the provider sanitizes and bounds it."""

    text: str
    limit: int = 5
    purpose: Literal["search", "question", "prompt"] = "search"
    """Why memory is read.

    `search` looks for memories. `question` also wants what is known of the user. `prompt` is
    automatic recall: it wants both, only if they bear on the text, and a turn is waiting for it.
    """
    timeout: float = 5.0
    """Seconds after which a provider stops waiting for a server and returns what it has."""
    filter: Filter = Filter()
    cards: bool = False
    """Whether experiment cards may be among the hits. Only artifact memory can present them."""

    def admits(self, record: Record) -> bool:
        """Tell whether `record` may be a hit."""
        return (self.cards or record.role != "card") and self.filter.admits(record)


@dataclass(frozen=True, slots=True)
class Hit:
    """A memory that a query found."""

    record: Record
    text: str
    """The record's text or, if that is long, the passage of it that matched."""
    corrected: tuple["Hit", ...] = ()
    """Turns that this correction overrides. They may hold other facts: show them beneath it."""
    card: dict[str, Any] | None = None
    """What artifact memory shows of an experiment card, starting with its `experiment_id`."""


@dataclass(frozen=True, slots=True)
class Found:
    """The answer to a query. A provider that could not look at all raises instead."""

    hits: tuple[Hit, ...] = ()
    """Best first."""
    truncated: bool = False
    """Whether more than `limit` memories matched."""
    user_context: str | None = None
    """A server's derived picture of the user."""
    remote_error: str | None = None
    """The code of the failure, if a server was asked and did not answer."""


@dataclass(frozen=True, slots=True)
class Status:
    """The health of a provider: counts, times and codes, never content."""

    memories: int | None = None
    """How many the scope holds here, if the provider keeps any."""
    search: Literal["words", "words+meaning"] = "words"
    circuit: Literal["disabled", "closed", "open"] = "disabled"
    """`disabled` without Honcho; `open` while requests to it are paused after failures."""
    pending_deliveries: int = 0
    dead_letter_count: int = 0
    last_write_at: datetime | None = None
    last_delivery_at: datetime | None = None
    last_error_code: str | None = None
    next_step: str | None = None
    """What the user should do, if anything."""
    has_remote: bool = False
    """Whether what is written may also go to a server, such as Honcho."""
    store_id: str | None = None
    """Changes when the provider's local store is lost or replaced. None if it cannot tell."""
    details: dict[str, str | int | None] = field(default_factory=dict)
    """Figures that only this provider has."""


class Memory(Protocol):
    """What a provider serves. `dsh_honcho.testing.Conformance` checks the promises below."""

    async def prepare(self, scope: Scope) -> None:
        """Start getting ready for a session that has just begun. It returns at once."""
        ...

    async def write(self, draft: Draft) -> Receipt:
        """Admit and keep `draft`. It is durable on return, and the very next read finds it."""
        ...

    async def search(self, scope: Scope, query: Query) -> Found:
        """Find memories of `scope`. A corrected one gives way to its latest correction."""
        ...

    async def status(self, scope: Scope) -> Status:
        """Report health without waiting for a network."""
        ...
