"""One Honcho destination, with the client and circuit breakers that reads and writes share."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from sqlite3 import Connection
from typing import TypeVar, TypeVarTuple

from dsh_honcho import ConfigError, Json, Record, Sanitizer, Scope
from dsh_honcho_sdk._honcho.circuit import Circuit
from dsh_honcho_sdk._honcho.client import PAGE, Client
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.messages import to_record
from dsh_honcho_sdk._settings import ProviderSettings
from dsh_honcho_sdk._store.database import Database

T = TypeVar("T")
Args = TypeVarTuple("Args")

_RATE_LIMITS_WAITED_OUT = 3
_LONGEST_WAIT_SECONDS = 5


class Endpoint:
    """One workspace on one Honcho server, with its client, circuits and stored state."""

    def __init__(
        self, settings: ProviderSettings, key: str, database: Database, sanitizer: Sanitizer
    ) -> None:
        assert settings.base_url is not None
        self.settings, self.database, self.sanitizer = settings, database, sanitizer
        self.destination = f"{settings.base_url}/v3/workspaces/{settings.workspace_id}"
        timeout = settings.request_timeout_ms / 1000
        self.client = Client(settings.base_url, settings.workspace_id, key, timeout)
        self.reads = Circuit(database, self.destination, "read")
        self.writes = Circuit(database, self.destination, "write")
        self.dropped = 0
        """How many received messages belonged to another scope or another tool."""
        self.missing_key: ConfigError | None = None
        """The error to raise for any request, if the key is missing."""
        if settings.api_key_env and not (key and key.isascii() and key.isprintable()):
            self.missing_key = ConfigError(
                "missing_key",
                f"The variable {settings.api_key_env} holds no usable key for Honcho.",
                'Set it where DSH starts, or set apiKeyEnv = "" for a server without auth.',
            )

    def check_key(self) -> None:
        """Raise `ConfigError` if the key is missing."""
        if self.missing_key:
            raise self.missing_key

    async def read_state(self, job: Callable[[Connection, str, *Args], T], *args: *Args) -> T:
        """Run a store function that takes this destination, in a read transaction."""
        return await self.database.read(job, self.destination, *args)

    async def write_state(self, job: Callable[[Connection, str, *Args], T], *args: *Args) -> T:
        """Run a store function that takes this destination, in a write transaction."""
        return await self.database.write(job, self.destination, *args)

    async def retrying(self, read: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
        """Make a background request, and retry it a few times after a brief rate limit."""
        for _ in range(_RATE_LIMITS_WAITED_OUT):
            await self.client.pace()
            try:
                return await read(*args)
            except HonchoError as error:
                if error.code != "honcho_rate_limited" or error.retry_after > _LONGEST_WAIT_SECONDS:
                    raise
                await asyncio.sleep(error.retry_after or 1)
        return await read(*args)

    async def list_all(self, route: str, filters: Json | None = None) -> list[Json]:
        """Read a whole list, waiting out brief rate limits."""
        items: list[Json] = []
        while True:
            page = await self.retrying(self.client.page, route, filters, len(items) // PAGE + 1)
            items += page
            if len(page) < PAGE:
                return items

    def received(self, scope: Scope, items: Sequence[Json]) -> dict[Record, str]:
        """Map the sanitized records of `scope` in `items` to their sessions, oldest first."""
        found = [
            (r, str(item.get("session_id"))) for item in items if (r := to_record(scope, item))
        ]
        self.dropped += len(items) - len(found)
        found.sort(key=lambda pair: (pair[0].created_at, pair[0].role == "assistant"))
        return {
            replace(record, text=text): honcho_session
            for record, honcho_session in found
            if (text := self.sanitizer.clean(record.text).text).strip()
        }
