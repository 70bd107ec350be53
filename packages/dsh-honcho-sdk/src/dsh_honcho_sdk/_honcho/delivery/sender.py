"""Sends one session's deliveries, in order, without storing any twice."""

import time
from collections.abc import Sequence
from sqlite3 import Connection

from dsh_honcho import Json, Record
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.circuit import backoff
from dsh_honcho_sdk._honcho.client import PAGE, objects
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.delivery.poison import PoisonDetector
from dsh_honcho_sdk._honcho.delivery.sessions import Key, Sessions
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._store import ledger
from dsh_honcho_sdk._store.ledger import Entry

BATCH = PAGE // 2
"""Deliveries in a request: each has at most two messages."""

BLOCKED_SECONDS = 30.0
"""How long a session that is missing or deleted is left alone."""

_LOOKUP_PAUSE, _SUSPECT_PAUSE = 1.0, 0.1
_LONGEST_LATE_COMMIT = 30.0
"""A longer wait can only come from a clock that was set back."""

Unsent = dict[str, list[Record]]
"""By delivery id, in order."""


class RetryLater(Exception):
    """The session must wait. Others need not."""

    def __init__(self, seconds: float, code: str | None = None, *, stuck: bool = False) -> None:
        self.until, self.code = time.monotonic() + seconds, code
        self.stuck = stuck
        """Whether waiting alone is unlikely to help."""


class Sender:
    """Its caller holds the delivery lock."""

    def __init__(self, endpoint: Endpoint, outbox: Outbox, sessions: Sessions) -> None:
        self._endpoint, self._outbox, self._sessions = endpoint, outbox, sessions
        self._write = endpoint.database.write
        self._poison = PoisonDetector()

    async def send(self, key: Key, entries: Sequence[Entry], last: str) -> None:
        """Settle up to `BATCH` entries of one session, or raise `RetryLater` or `HonchoError`.

        `last` is the last delivery in the session's queue, which may lie beyond `entries`.
        """
        if not (unsent := await self._write(self._load, entries)):
            return
        authors = {record.created_by_peer for part in unsent.values() for record in part}
        await self._sessions.open(key, authors, last)
        in_doubt = [e for e in entries if e.in_doubt_until is not None and e.delivery_id in unsent]
        if in_doubt:
            await self._reconcile(key, in_doubt, unsent)
        await self._send_in_parts(key, unsent)

    def _load(self, db: Connection, entries: Sequence[Entry]) -> Unsent:
        deliveries = (self._outbox.load(db, entry) for entry in entries)
        return {delivery.id: list(delivery.records) for delivery in deliveries if delivery}

    async def _reconcile(self, key: Key, in_doubt: list[Entry], unsent: Unsent) -> None:
        """Take out of `unsent` what Honcho has, and wait for what it may yet commit."""
        asked_at = time.time()
        filters = {"metadata": {"delivery_id": {"in": [entry.delivery_id for entry in in_doubt]}}}
        held: dict[str, set[object]] = {}
        holder: dict[str, str] = {}
        for session in self._sessions.holders(key):
            async for item in self._endpoint.client.items(
                f"sessions/{session}/messages/list", filters
            ):
                if record := messages.to_record(key[0], item):
                    prints = messages.fingerprint(record), str(item["metadata"].get("fingerprint"))
                    held.setdefault(record.source_id, set()).update(prints)
                    holder.setdefault(record.source_id, session)
        settled, wait = {}, 0.0
        for entry in in_doubt:
            id_, records = entry.delivery_id, unsent[entry.delivery_id]
            if any(held.get(r.source_id, set()) - {messages.fingerprint(r)} for r in records):
                await self._set_aside(id_, "inconsistent_delivery")
                del unsent[id_]
            elif missing := [record for record in records if record.source_id not in held]:
                left = (entry.in_doubt_until or 0) - asked_at
                # A batch commits whole, so if part of one is there, no more is on its way.
                if missing == records and left <= _LONGEST_LATE_COMMIT:
                    wait = max(wait, left)
                unsent[id_] = missing
            else:
                settled[id_] = holder[records[0].source_id]
                del unsent[id_]
        if settled:
            await self._settle(settled)
        if wait > 0:
            raise RetryLater(min(wait, _LOOKUP_PAUSE))

    async def _send_in_parts(self, key: Key, unsent: Unsent) -> None:
        """Post `unsent`. If Honcho fails on it, narrow down which delivery is the cause."""
        while unsent:
            batch = self._poison.batch(list(unsent))
            try:
                await self._post(key, {id_: unsent.pop(id_) for id_ in batch})
            except HonchoError as error:
                if error.code == "honcho_rejected":
                    raise await self._rejected(batch) from None
                if error.code == "honcho_server_error":
                    await self._rule_out_outage(key)
                    raise await self._choked(key, batch, unsent) from None
                raise

    async def _rejected(self, batch: list[str]) -> RetryLater:
        self._poison.failed(batch)
        if len(batch) == 1:
            await self._set_aside(batch[0], "honcho_rejected")
        return RetryLater(0)

    async def _rule_out_outage(self, key: Key) -> None:
        """Post no messages. A route that works refuses that, and one that is down fails again."""
        try:
            await self._endpoint.client.request("POST", self._route(key), {"messages": []})
        except HonchoError as error:
            if error.code == "honcho_server_error":
                self._poison.reset()
            if error.code != "honcho_rejected":
                raise

    async def _choked(self, key: Key, batch: list[str], behind: Unsent) -> RetryLater:
        """Weigh a 500 against the first of `batch`, and say when to try again."""
        suspect = self._poison.failed(batch)
        if suspect.exhausted:
            await self._set_aside(batch[0], "exhausted")
            return RetryLater(0)
        if suspect.needs_probe and behind:
            # With no other session at work, only its own can show whether Honcho is well.
            for witness in suspect.pick_probes(list(behind)):
                if await self._passes(key, witness, behind[witness]):
                    return RetryLater(0)
        pause = backoff(suspect.strikes or suspect.failures, _SUSPECT_PAUSE)
        return RetryLater(pause, "honcho_server_error", stuck=suspect.needs_probe)

    async def _passes(self, key: Key, delivery_id: str, records: list[Record]) -> bool:
        try:
            await self._post(key, {delivery_id: records})
        except HonchoError as error:
            if error.code not in ("honcho_server_error", "honcho_rejected"):
                raise
            self._poison.failed([delivery_id])
            return False
        return True

    async def _post(self, key: Key, unsent: Unsent) -> None:
        endpoint, ids = self._endpoint, list(unsent)
        body = {"messages": [self._message(record) for part in unsent.values() for record in part]}
        late = endpoint.settings.late_commit_ms / 1000
        await endpoint.client.pace()
        # Noted first, because a process that is killed in mid-request can note nothing after.
        if not await self._write(
            ledger.begin_sending, endpoint.destination, ids, time.time() + late
        ):
            raise RetryLater(0)
        sent_at = time.monotonic()
        try:
            objects(await endpoint.client.request("POST", self._route(key), body))
        except HonchoError as error:
            until: float | None = time.time() + late if error.may_commit_late else 0
            if error.refused and not any(map(_may_be_remainder, unsent.values())):
                until = None
            await self._write(ledger.set_in_doubt, endpoint.destination, ids, until)
            raise
        self._poison.accepted(sent_at)
        await self._settle(dict.fromkeys(ids, self._sessions.id(key)))

    def _route(self, key: Key) -> str:
        return f"sessions/{self._sessions.id(key)}/messages"

    def _message(self, record: Record) -> Json:
        observe_assistant = self._endpoint.settings.assistant_observation
        return messages.to_message(record, observe_assistant=observe_assistant)

    async def _settle(self, holders: dict[str, str]) -> None:
        """Note that deliveries have arrived. `holders` gives the Honcho session of each."""
        ids = list(holders)
        self._poison.forget(ids)
        await self._write(ledger.set_delivered, self._endpoint.destination, holders)
        await self._write(self._outbox.remove, ids)
        await self._endpoint.writes.succeeded()

    async def _set_aside(self, delivery_id: str, code: str) -> None:
        self._poison.forget([delivery_id])
        await self._write(self._outbox.set_aside, delivery_id, code)


def _may_be_remainder(records: list[Record]) -> bool:
    """Whether Honcho may hold the other side of this turn already."""
    return len(records) == 1 and records[0].is_turn
