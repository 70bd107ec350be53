"""Reading memories by id or by time, without a query."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Protocol, runtime_checkable

from dsh_honcho._errors import InputError
from dsh_honcho._memory import Filter, Found, Hit, Memory
from dsh_honcho._records import Record
from dsh_honcho._scope import Scope

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}


@dataclass(frozen=True, slots=True)
class Opened:
    """One exchange or note, together with those around it; or a digest item with its sources."""

    delivery_id: str
    """The delivery id of the exchange that was asked for."""
    records: tuple[Record, ...]
    """The exchange and those around it in its session, in the order in which they were said."""
    corrections: tuple[Hit, ...] = ()
    """The current corrections of `records`. Each names what it corrects in `corrected`."""
    replaced_by: str | None = None
    """For a superseded digest item, the `source_id` of the item that replaces it."""


@runtime_checkable
class Browsing(Protocol):
    """A `Memory` that can also be read by id and by time. A provider need not be one."""

    async def expand_id(self, scope: Scope, prefix: str) -> str:
        """Return the one `source_id` of `scope` that is, or starts with, `prefix`."""
        ...

    async def open_id(self, scope: Scope, prefix: str) -> Opened:
        """Read the memory of `scope` that `prefix` names, with its surroundings."""
        ...

    async def list_period(self, scope: Scope, filter: Filter, limit: int) -> Found:
        """List the newest memories that `filter` admits, with corrections applied as in search."""
        ...


class _SearchOnly:
    """Stands in for a provider that can only search."""

    async def expand_id(self, scope: Scope, prefix: str) -> str:
        return prefix

    async def open_id(self, scope: Scope, prefix: str) -> Opened:
        raise _query_required()

    async def list_period(self, scope: Scope, filter: Filter, limit: int) -> Found:
        raise _query_required()


def _query_required() -> InputError:
    return InputError(
        "query_required",
        "Opening an id and listing a period need a local store, which this memory does not have.",
        "Search with a query instead.",
    )


def browsing(memory: Memory | None) -> Browsing:
    """Return `memory` if it can browse, or else a stand-in that refuses with a clear error."""
    return memory if isinstance(memory, Browsing) else _SearchOnly()


def parse_time(text: str, *, end_of_day: bool = False) -> datetime:
    """Parse a date, a time or an age such as 7d. A time without a zone is local.

    A date means the start of that day, or with `end_of_day` the start of the next.
    """
    text, now = text.strip(), datetime.now().astimezone()
    try:
        if age := re.fullmatch(r"(\d+) ?([mhdw])", text):
            return now - timedelta(**{_UNITS[age[2]]: int(age[1])})
        if text.lower() in _DAYS_AGO:
            text = str(now.date() - timedelta(days=_DAYS_AGO[text.lower()]))
        if date := re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
            text = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{text[date.end() :]}"
        moment = datetime.fromisoformat(text)
        if end_of_day and len(text) <= len("2026-03-05"):
            moment = datetime.combine(moment.date() + timedelta(days=1), time())
        return moment.astimezone()
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            "give the year first (2026-03-05, 2026-03-05T14:30), "
            "an age (30m, 12h, 7d, 2w), today or yesterday"
        ) from None
