"""The protocol between providers and consumers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from dsh_honcho._decisions import Decision, Refusal
from dsh_honcho._records import Draft, Receipt, Record, Role
from dsh_honcho._scope import Scope

Progress = Callable[[int, int], None]
"""A callback for long work. It receives the number of units done, and the total."""


@dataclass(frozen=True, slots=True)
class Filter:
    """Narrows a read by time, role or session. The default filter admits every record."""

    since: datetime | None = None
    until: datetime | None = None
    """Records created at or after this time are left out."""
    role: Role | None = None
    session: str | None = None

    def admits(self, record: Record) -> bool:
        """Tell whether `record` meets every condition of the filter."""
        return (
            (self.since is None or record.created_at >= self.since)
            and (self.until is None or record.created_at < self.until)
            and self.role in (None, record.role)
            and self.session in (None, record.session)
        )


@dataclass(frozen=True, slots=True)
class Context:
    """What the model already sees when automatic recall runs. None of it leaves the machine."""

    session: str = ""
    turns: int = 0
    """How many earlier turns of the session the model sees."""
    recent: tuple[str, ...] = ()
    """The beginning of the session's first prompt, and of each recent prompt and reply."""
    recalled: frozenset[str] = frozenset()
    """The `short_id` of each memory that recall has already given to the model."""
    sees: Callable[[str], bool] = lambda text: False
    """Tells whether a stored text is already in the model's context."""


@dataclass(frozen=True, slots=True)
class Query:
    """A search request. Its text has no query syntax; the provider sanitizes and truncates it."""

    text: str
    limit: int = 5
    purpose: Literal["search", "question", "prompt"] = "search"
    """Why memory is read.

    `search` asks for memories only. `question` also asks for the user's profile. `prompt` is
    automatic recall: a turn is waiting, and it wants only what is relevant to the text.
    """
    timeout: float = 5.0
    """Seconds after which a provider stops waiting for a server and returns what it has."""
    filter: Filter = Filter()
    cards: bool = False
    """Whether artifact cards may be among the hits. Only artifact memory can present them."""
    context: Context = Context()
    max_tokens: int = 1200
    """For automatic recall: the most tokens that the hits' texts should take together."""
    explain: bool = False
    """For automatic recall: whether `Found.decisions` should also name the shared words."""

    def admits(self, record: Record) -> bool:
        """Tell whether `record` may be a hit."""
        return (self.cards or record.role != "card") and self.filter.admits(record)


@dataclass(frozen=True, slots=True)
class Hit:
    """A memory that a query found."""

    record: Record
    text: str
    """The record's text or, if that is long, the passage of it that matched.

    For a digest item of the kind `rule`, it is the user's own words.
    """
    corrected: tuple["Hit", ...] = ()
    """The turns that this correction overrides. Show them too, since they may hold other facts."""
    card: dict[str, Any] | None = None
    """For an artifact card, the fields to display, starting with its `experiment_id`."""
    group: str | None = None
    """Hits with the same value are shown together, such as an exchange and its follow-up turns."""
    replaced_by: str | None = None
    """For a superseded digest item in a listing, the `source_id` of the item that replaces it."""


@dataclass(frozen=True, slots=True)
class Found:
    """The result of a query. A provider that could not search at all raises an error instead."""

    hits: tuple[Hit, ...] = ()
    """The memories found, best first."""
    truncated: bool = False
    """Whether more than `limit` memories matched."""
    user_context: str | None = None
    """The profile of the user that a server, such as Honcho, has derived."""
    remote_error: str | None = None
    """The error code, if a server was asked and did not answer."""
    decisions: tuple[Decision, ...] = field(default=(), compare=False)
    """For automatic recall, optionally: why each hit was taken and each near miss was not."""
    refusal: Refusal | None = field(default=None, compare=False)
    """For automatic recall: why the prompt as a whole gets no hits, if that is the case."""


@dataclass(frozen=True, slots=True)
class Status:
    """The health of a provider: counts, times and codes, never content."""

    memories: int | None = None
    """The number of memories that the scope has on this machine. None without a local store."""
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
    store_id: str | None = None
    """Changes when the provider's local store is lost or replaced. None if it cannot tell."""
    details: dict[str, str | int | None] = field(default_factory=dict)
    """Figures that only this provider has."""

    @property
    def has_remote(self) -> bool:
        """Whether what is written may also go to a server, such as Honcho."""
        return self.circuit != "disabled"


class Memory(Protocol):
    """The interface of a memory provider. `testing.conformance` checks the promises below."""

    async def prepare(self, scope: Scope) -> None:
        """Start warming up for a new session, and return without waiting for that to finish."""
        ...

    async def write(self, draft: Draft) -> Receipt:
        """Admit and store `draft`. It is durable on return, and the very next read finds it."""
        ...

    async def search(self, scope: Scope, query: Query) -> Found:
        """Find memories of `scope`. A corrected memory is replaced by its current corrections."""
        ...

    async def status(self, scope: Scope) -> Status:
        """Report health without waiting for a network."""
        ...
