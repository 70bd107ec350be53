"""Sends one session's deliveries in order, and never makes Honcho store one twice.

A delivery is in doubt if a request with it had an unknown outcome. Honcho is then asked whether it
has the delivery, before it is sent again.
"""

import time
from collections.abc import Sequence
from sqlite3 import Connection

from dsh_honcho import Record
from dsh_honcho_sdk._honcho.circuit import backoff
from dsh_honcho_sdk._honcho.client import PAGE, objects
from dsh_honcho_sdk._honcho.delivery.honcho_sessions import Key, Sessions
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.delivery.poison import PoisonDetector
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.messages import fingerprint, to_message, to_record
from dsh_honcho_sdk._store import ledger
from dsh_honcho_sdk._store.ledger import Entry

BATCH = PAGE // 2
"""The most deliveries in one request. Each has at most two messages."""

BLOCKED_SECONDS = 30.0
"""How long to wait before a missing or deleted session is tried again."""

_LOOKUP_PAUSE, _FIRST_POISON_PAUSE = 1.0, 0.1
_LONGEST_LATE_COMMIT = 30.0
"""A longer remaining wait is ignored, since it can only mean that the clock was set back."""

Unsent = dict[str, list[Record]]
"""The records to send, by delivery id, in order."""


class RetryLater(Exception):
    """Raised when one session must wait, while the other sessions can go on."""

    def __init__(self, seconds: float, code: str | None = None, *, stuck: bool = False) -> None:
        self.until, self.code = time.monotonic() + seconds, code
        self.stuck = stuck
        """Whether waiting alone is unlikely to help."""


class Sender:
    """Posts the deliveries of one session at a time. The caller holds the delivery lock."""

    def __init__(self, endpoint: Endpoint, outbox: Outbox, sessions: Sessions) -> None:
        self._endpoint, self._outbox, self._sessions = endpoint, outbox, sessions
        self._write = endpoint.database.write
        self._poison = PoisonDetector()

    async def send(self, key: Key, entries: Sequence[Entry], last: str) -> None:
        """Deliver up to `BATCH` entries of one session, or raise `RetryLater` or `HonchoError`.

        `last` is the id of the last delivery in the session's queue, which may follow `entries`.
        """
        if not (unsent := await self._write(self._load, entries)):
            return
        authors = {record.created_by_peer for part in unsent.values() for record in part}
        await self._sessions.open(key, authors, last)
        in_doubt = [e for e in entries if e.in_doubt_until is not None and e.delivery_id in unsent]
        if in_doubt:
            await self._reconcile(key, in_doubt, unsent)
        await self._send_batches(key, unsent)

    def _load(self, db: Connection, entries: Sequence[Entry]) -> Unsent:
        deliveries = (self._outbox.load(db, entry) for entry in entries)
        return {delivery.id: list(delivery.records) for delivery in deliveries if delivery}

    async def _reconcile(self, key: Key, in_doubt: list[Entry], unsent: Unsent) -> None:
        """Remove from `unsent` what Honcho already has, and wait for what it may still commit."""
        asked_at = time.time()
        fingerprints, sessions = await self._find_in_honcho(key, in_doubt)
        delivered, wait = {}, 0.0
        for entry in in_doubt:
            id_, records = entry.delivery_id, unsent[entry.delivery_id]
            if any(fingerprints.get(r.source_id, set()) - {fingerprint(r)} for r in records):
                await self._set_aside(id_, "inconsistent_delivery")
                del unsent[id_]
            elif missing := [record for record in records if record.source_id not in sessions]:
                seconds_left = (entry.in_doubt_until or 0) - asked_at
                # A request commits atomically, so if part of it is there, no more will arrive.
                if missing == records and seconds_left <= _LONGEST_LATE_COMMIT:
                    wait = max(wait, seconds_left)
                unsent[id_] = missing
            else:
                delivered[id_] = sessions[records[0].source_id]
                del unsent[id_]
        if delivered:
            await self._mark_delivered(delivered)
        if wait > 0:
            raise RetryLater(min(wait, _LOOKUP_PAUSE))

    async def _find_in_honcho(
        self, key: Key, entries: list[Entry]
    ) -> tuple[dict[str, set[str]], dict[str, str]]:
        """Return the fingerprints and the session of each message Honcho has, by source id."""
        filters = {"metadata": {"delivery_id": {"in": [entry.delivery_id for entry in entries]}}}
        fingerprints: dict[str, set[str]] = {}
        sessions: dict[str, str] = {}
        for session in self._sessions.holders(key):
            route = f"sessions/{session}/messages/list"
            async for item in self._endpoint.client.items(route, filters):
                if record := to_record(key[0], item):
                    actual, declared = fingerprint(record), str(item["metadata"].get("fingerprint"))
                    fingerprints.setdefault(record.source_id, set()).update([actual, declared])
                    sessions.setdefault(record.source_id, session)
        return fingerprints, sessions

    async def _send_batches(self, key: Key, unsent: Unsent) -> None:
        """Post `unsent`. After a failure the batches shrink, to isolate a poison message."""
        while unsent:
            batch = self._poison.next_batch(list(unsent))
            try:
                await self._post(key, {id_: unsent.pop(id_) for id_ in batch})
            except HonchoError as error:
                if error.code == "honcho_server_error":
                    await self._raise_if_outage(key)
                    raise await self._handle_server_error(key, batch, unsent) from None
                if error.code != "honcho_rejected":
                    raise
                self._poison.record_failure(batch)
                if len(batch) == 1:
                    await self._set_aside(batch[0], error.code)
                raise RetryLater(0) from None

    async def _raise_if_outage(self, key: Key) -> None:
        """Post an empty batch. A working Honcho rejects it, so any other error means an outage."""
        try:
            await self._endpoint.client.request("POST", self._route(key), {"messages": []})
        except HonchoError as error:
            if error.code == "honcho_server_error":
                self._poison.reset()
            if error.code != "honcho_rejected":
                raise

    async def _handle_server_error(self, key: Key, batch: list[str], later: Unsent) -> RetryLater:
        """Count a 500 against `batch`, set a poison message aside, and return when to retry."""
        suspect = self._poison.record_failure(batch)
        if suspect.is_poison:
            await self._set_aside(batch[0], "exhausted")
            return RetryLater(0)
        if suspect.needs_probe and later:
            # No other session is sending, so only a later delivery can show that Honcho works.
            for probe in suspect.pick_probes(list(later)):
                try:
                    await self._post(key, {probe: later[probe]})
                    return RetryLater(0)
                except HonchoError as error:
                    if error.code not in ("honcho_server_error", "honcho_rejected"):
                        raise
                    self._poison.record_failure([probe])
        pause = backoff(suspect.confirmed_failures or suspect.failures, _FIRST_POISON_PAUSE)
        return RetryLater(pause, "honcho_server_error", stuck=suspect.needs_probe)

    async def _post(self, key: Key, unsent: Unsent) -> None:
        endpoint, ids = self._endpoint, list(unsent)
        observe = endpoint.settings.assistant_observation
        records = (record for delivery in unsent.values() for record in delivery)
        body = {"messages": [to_message(each, observe_assistant=observe) for each in records]}
        late = endpoint.settings.late_commit_ms / 1000
        await endpoint.client.pace()
        # Mark them as in doubt first, in case this process is killed during the request.
        if not await endpoint.write_state(ledger.begin_sending, ids, time.time() + late):
            raise RetryLater(0)
        sent_at = time.monotonic()
        try:
            objects(await endpoint.client.request("POST", self._route(key), body))
        except HonchoError as error:
            until: float | None = time.time() + late if error.may_commit_late else 0
            if error.refused and not any(map(_is_half_an_exchange, unsent.values())):
                until = None
            await endpoint.write_state(ledger.set_in_doubt, ids, until)
            raise
        self._poison.record_success(sent_at)
        await self._mark_delivered(dict.fromkeys(ids, self._sessions.id(key)))

    def _route(self, key: Key) -> str:
        return f"sessions/{self._sessions.id(key)}/messages"

    async def _mark_delivered(self, holders: dict[str, str]) -> None:
        """Record that deliveries arrived. `holders` maps each id to its Honcho session."""
        ids = list(holders)
        self._poison.discard(ids)
        await self._endpoint.write_state(ledger.set_delivered, holders)
        await self._write(self._outbox.remove, ids)
        await self._endpoint.writes.succeeded()

    async def _set_aside(self, delivery_id: str, code: str) -> None:
        self._poison.discard([delivery_id])
        await self._write(self._outbox.set_aside, delivery_id, code)


def _is_half_an_exchange(records: list[Record]) -> bool:
    """Return whether this is one side of a turn, whose other side Honcho may already hold."""
    return len(records) == 1 and records[0].is_turn
