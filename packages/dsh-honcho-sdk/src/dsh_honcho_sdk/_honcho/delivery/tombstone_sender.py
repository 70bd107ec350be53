"""Tells other machines, through Honcho, what has been forgotten here."""

import time
from collections.abc import Sequence

from dsh_honcho_sdk._honcho import tombstone_sessions
from dsh_honcho_sdk._honcho.delivery.honcho_sessions import Sessions
from dsh_honcho_sdk._honcho.delivery.sender import BLOCKED_SECONDS, RetryLater
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.mirror import note_tombstone_session
from dsh_honcho_sdk._honcho.stamps import Stamp
from dsh_honcho_sdk._store.tombstones import Tombstone

_BLOCKED = {
    "honcho_not_found": "session_deleted",
    "honcho_rejected": "honcho_rejected",
    "honcho_server_error": "honcho_server_error",
}
"""The failures that concern one batch only, and the code under which each is reported."""


class TombstoneSender:
    """Sends tombstones in batches. That is idempotent, so a failed batch is simply sent again."""

    def __init__(self, endpoint: Endpoint, sessions: Sessions) -> None:
        self._endpoint, self._sessions = endpoint, sessions
        self._wait: RetryLater | None = None

    async def send(self, unsent: Sequence[Tombstone], *, forced: bool) -> list[RetryLater]:
        """Send `unsent`, and return the reason to wait if a batch could not be sent."""
        if unsent and self._wait and self._wait.until > time.monotonic() and not forced:
            return [self._wait]
        self._wait = None
        for batch in tombstone_sessions.batches(unsent):
            try:
                await self._send(batch)
            except HonchoError as error:
                if (code := _BLOCKED.get(error.code)) is None:
                    raise
                self._wait = RetryLater(BLOCKED_SECONDS, code, stuck=True)
        return [self._wait] if self._wait else []

    async def _send(self, batch: Sequence[Tombstone]) -> None:
        endpoint, stamp = self._endpoint, Stamp(0, None).next(None)
        session = tombstone_sessions.to_session(batch, stamp)
        await self._sessions.check_workspace()
        # This session never has messages or peers, so `sessionAutoCreate` does not apply to it.
        await endpoint.client.pace()
        await endpoint.client.request("POST", "sessions", session)
        await endpoint.write_state(
            note_tombstone_session, batch[0].scope, session["id"], stamp, batch
        )
        await endpoint.writes.succeeded()
