"""Queries Honcho with concurrent requests, and keeps the replies that arrive in time."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from dsh_honcho import DshHonchoError, Query, Record, Scope, StorageError
from dsh_honcho_sdk._honcho.circuit import is_open
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.mirror import Mirror
from dsh_honcho_sdk._honcho.reader import Reader

T = TypeVar("T")

_NETWORK_SHARE = 0.85
"""The share of a query's timeout that requests may take. The rest is for ranking."""


@dataclass(frozen=True, slots=True)
class Answer:
    """Honcho's reply to a query. A part that was not requested or did not arrive is None."""

    records: dict[Record, str] | None = None
    profile: str | None = None
    error: DshHonchoError | None = None

    @property
    def error_code(self) -> str | None:
        return self.error.code if self.error else None


async def query_honcho(
    endpoint: Endpoint, reader: Reader, mirror: Mirror, scope: Scope, query: Query
) -> Answer:
    """Send `query`, which must be sanitized, unless the key is missing or the circuit is open."""
    if refusal := await _refusal(endpoint):
        return Answer(error=refusal)
    errors: list[HonchoError] = []

    async def within(seconds: float, request: Awaitable[T]) -> T | None:
        try:
            return await asyncio.wait_for(request, seconds)
        except TimeoutError:
            errors.append(HonchoError("honcho_timeout"))
        except HonchoError as error:
            errors.append(error)
        except StorageError:  # A full disk must not hide what is already here.
            pass
        return None

    seconds = longest = query.timeout * _NETWORK_SHARE
    if query.purpose != "prompt":
        seconds = min(longest, endpoint.settings.search_timeout_ms / 1000)

    async def about_user() -> str | None:
        if query.purpose == "question" and endpoint.settings.dialectic:
            return await within(longest, reader.chat(scope, query.text, longest)) or None
        return None if query.purpose == "search" else await within(seconds, reader.profile(scope))

    hits, corrections, profile, new_tombstones = await asyncio.gather(
        within(seconds, reader.search(scope, query.text)),
        # A hit may have been corrected in words that the query does not match.
        within(seconds, reader.search(scope, query.text, corrections=True)),
        about_user(),
        within(seconds, mirror.pull_tombstones(scope)),
    )
    error = max(errors, key=lambda error: error.retry_after, default=None)
    await (endpoint.reads.failed(error) if error else endpoint.reads.succeeded())
    if new_tombstones is None:  # Without tombstones, the hits may include forgotten memories.
        return Answer(error=error)
    records = None if hits is None else hits | (corrections or {})
    return Answer(records, None if new_tombstones else profile, error)


async def _refusal(endpoint: Endpoint) -> DshHonchoError | None:
    """Return the error that rules out a query now: no key, an open circuit or a rate limit."""
    if endpoint.missing_key:
        return endpoint.missing_key
    state = await endpoint.reads.load()
    paused = endpoint.reads.pause and (is_open(state) or state.error == "honcho_rate_limited")
    return HonchoError(state.error) if paused and state.error else None
