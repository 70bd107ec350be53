"""The worker's queue of finished turns, which it stores in order."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from dsh_agent_memory import CutOffTurns, completed_turns, without_stored_parts
from dsh_honcho import Json, StorageError, UnavailableError
from dsh_honcho_bundle import OpenMemory
from dsh_honcho_bundle.dsh._digests import Digests
from dsh_honcho_bundle.dsh._health import ProblemReporter, cause_of
from dsh_honcho_bundle.dsh._requests import check_host, folders_of, is_kept_out, session_of
from dsh_honcho_bundle.dsh._wire import Wire
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin

MAX_RETRY_SECONDS = 5.0

Exchange = list[Json]
"""The capture requests of a turn and of the cut-off turns that it continues.

The list is cleared once the requests have been acknowledged.
"""


class Captures:
    """Stores turns, and acknowledges each capture request once its turn is stored or skipped.

    Until then the bridge keeps the request, and sends it again to a restarted worker.
    """

    def __init__(
        self, memory: OpenMemory, wire: Wire, health: ProblemReporter, digests: Digests
    ) -> None:
        self._memory, self._wire, self._health, self._digests = memory, wire, health, digests
        self.cut_off = CutOffTurns()
        self.caught_up = anyio.Event()
        """Set once the latest turn has been stored. Each queued turn gets a new event."""
        self.caught_up.set()
        self._unstored: dict[anyio.Event, Exchange] = {}
        self._put, self._queue = anyio.create_memory_object_stream[anyio.Event](math.inf)
        self._writing = anyio.Lock()

    def add(self, request: Json) -> None:
        if is_kept_out(request):
            self._acknowledge([*self.cut_off.drop(request), request])
        elif request.get("events") == []:  # A `/memory` command that excludes no turn.
            self._acknowledge([request])
        elif exchange := self.cut_off.add(request):
            self.caught_up = anyio.Event()
            self._unstored[self.caught_up] = exchange
            self._put.send_nowait(self.caught_up)

    def close(self) -> None:
        """Let `run` return once the queue is empty."""
        self._put.close()

    async def run(self, after_each: Callable[[Json], Awaitable[None]]) -> None:
        with self._queue:
            async for stored in self._queue:
                exchange = self._unstored[stored]
                last = exchange[-1:]
                await self._store(exchange)
                del self._unstored[stored]
                stored.set()
                for request in last:
                    await after_each(request)
        for exchange in self.cut_off.waiting.values():  # DSH has exited, so store the held turns.
            await self._store(exchange)

    async def withdraw(self, session: str, turn_id: str) -> None:
        """Remove a turn from the queue, if it has not been stored yet."""
        async with self._writing:
            for exchange in self._unstored.values():
                with suppress(LookupError, TypeError):  # `_store` reports a malformed request.
                    ids = [turn.id for turn in completed_turns(_events(exchange))]
                    if turn_id in ids and exchange[0]["header"]["id"] == session:
                        self._acknowledge(exchange)

    def _acknowledge(self, exchange: Exchange) -> None:
        # Acknowledge the oldest first. The exchange is stored under its last turn's id, so only
        # that turn can be resent after a crash without making a duplicate.
        for request in exchange:
            self._wire.send({"id": request["id"], "result": None})
        exchange.clear()

    async def _store(self, exchange: Exchange) -> None:
        """Capture an exchange, retrying with backoff while storage fails."""
        pause = 0.1
        while True:
            try:
                async with self._writing:
                    if exchange:
                        await self._capture(exchange)
                break
            except Exception as error:  # noqa: BLE001 - one turn must not stop those behind it
                self._health.report("capture", cause_of(error))
                if not isinstance(error, StorageError | UnavailableError | OSError):
                    break
            await anyio.sleep(pause)
            pause = min(2 * pause, MAX_RETRY_SECONDS)
        self._acknowledge(exchange)

    async def _capture(self, exchange: Exchange) -> None:
        check_host(exchange[0]["header"])
        provider = self._memory.provider
        for turn in completed_turns(_events(exchange)):
            session = session_of(self._memory, *exchange)
            if not session.excluded and isinstance(provider, Provider):
                turn = await without_stored_parts(Admin(provider).has_seen, session.caller, turn)
                await self._digests.note_turn(session.caller, turn, exchange, folders_of(exchange))
            receipt = await session.capture(
                user=turn.user,
                assistant=turn.assistant,
                turn_id=turn.id,
                created_at=turn.created_at,
            )
            if receipt:
                self._health.report("capture", None)
                if turn.parts and isinstance(provider, Provider):
                    provider.recalls.note_joined(receipt.records[0], [p.id for p in turn.parts])


def _events(exchange: Exchange) -> list[Json]:
    return [event for request in exchange for event in request["events"]]
