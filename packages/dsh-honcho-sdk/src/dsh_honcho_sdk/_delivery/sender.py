"""Sends one session's deliveries, in order, without storing any twice."""

import itertools
import time
from collections.abc import Sequence
from sqlite3 import Connection

from dsh_honcho import Json, Record
from dsh_honcho_sdk._delivery.outbox import Outbox
from dsh_honcho_sdk._delivery.sessions import Key, Sessions
from dsh_honcho_sdk._delivery.suspects import Suspects
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.circuit import backoff
from dsh_honcho_sdk._honcho.client import PAGE, objects
from dsh_honcho_sdk._honcho.failure import HonchoError
from dsh_honcho_sdk._honcho.link import Link
from dsh_honcho_sdk._store import ledger
from dsh_honcho_sdk._store.ledger import Entry

BATCH = PAGE // 2
"""Deliveries in a request: each has at most two messages."""

_LOOKUP_PAUSE, _SUSPECT_PAUSE = 2.0, 0.1

Unsent = dict[str, list[Record]]
"""By delivery id, in order."""


class Later(Exception):
    """The session must wait. Others need not."""

    def __init__(self, seconds: float, code: str | None = None) -> None:
        self.seconds, self.code = seconds, code


class Sender:
    """Its caller holds the delivery lock."""

    def __init__(self, link: Link, outbox: Outbox) -> None:
        self._link, self._outbox = link, outbox
        self._write = link.database.write
        self.sessions = Sessions(link.client, link.settings)
        self._suspects = Suspects()

    async def send(self, key: Key, entries: Sequence[Entry]) -> None:
        """Settle up to `BATCH` entries of one session, or raise `Later` or `HonchoError`."""
        unsent = await self._write(self._load, entries)
        unsure = [e for e in entries if e.unsure_until is not None and e.delivery_id in unsent]
        if unsure:
            await self._reconcile(key, unsure, unsent)
        if unsent:
            authors = {record.created_by_peer for part in unsent.values() for record in part}
            await self.sessions.open(key, authors)
            await self._send_in_parts(key, unsent)

    def _load(self, db: Connection, entries: Sequence[Entry]) -> Unsent:
        deliveries = (self._outbox.load(db, entry) for entry in entries)
        return {delivery.id: list(delivery.records) for delivery in deliveries if delivery}

    async def _reconcile(self, key: Key, unsure: list[Entry], unsent: Unsent) -> None:
        """Take out of `unsent` what Honcho has, and wait for what it may yet commit."""
        asked_at = time.time()
        route = f"sessions/{self.sessions.id(key)}/messages/list"
        filters = {"metadata": {"delivery_id": {"in": [entry.delivery_id for entry in unsure]}}}
        held: dict[str, set[object]] = {}
        async for item in self._link.client.items(route, filters):
            if record := messages.to_record(key[0], item):
                prints = messages.fingerprint(record), str(item["metadata"].get("fingerprint"))
                held.setdefault(record.source_id, set()).update(prints)
        settled, wait = [], 0.0
        for entry in unsure:
            id_, records = entry.delivery_id, unsent[entry.delivery_id]
            if any(held.get(r.source_id, set()) - {messages.fingerprint(r)} for r in records):
                await self._set_aside(id_, "inconsistent_delivery")
                del unsent[id_]
            elif missing := [record for record in records if record.source_id not in held]:
                left = (entry.unsure_until or 0) - asked_at
                # A batch commits whole, so part of one is no late commit. Nor is a clock's jump.
                if missing == records and left <= self._link.settings.late_commit_ms / 1000:
                    wait = max(wait, left)
                unsent[id_] = missing
            else:
                settled.append(id_)
                del unsent[id_]
        if settled:
            await self._settle(settled)
        if wait > 0:
            raise Later(min(wait, _LOOKUP_PAUSE))

    async def _send_in_parts(self, key: Key, unsent: Unsent) -> None:
        """Post `unsent`. If Honcho fails on it, narrow down which delivery is the cause."""
        ids = list(unsent)
        while ids:
            batch = self._suspects.batch(ids)
            try:
                await self._post(key, {id_: unsent[id_] for id_ in batch})
            except HonchoError as error:
                if error.code == "honcho_rejected":
                    await self._rejected(batch)
                    raise Later(0) from None
                if error.code == "honcho_server_error":
                    await self._choked(key, batch, unsent)
                raise
            ids = ids[len(batch) :]

    async def _rejected(self, batch: list[str]) -> None:
        self._suspects.failed(batch, time.monotonic())
        if len(batch) == 1:
            await self._set_aside(batch[0], "honcho_rejected")

    async def _choked(self, key: Key, batch: list[str], unsent: Unsent) -> None:
        suspects, head = self._suspects, batch[0]
        suspects.failed(batch, time.monotonic())
        if suspects.exhausted(head):
            await self._set_aside(head, "exhausted")
            raise Later(0)
        behind = list(itertools.dropwhile(head.__ne__, unsent))[1:]
        if len(batch) == 1 and behind and (place := suspects.witness(head)):
            witness = behind[(place - 1) % len(behind)]
            try:
                await self._post(key, {witness: unsent[witness]})
            except HonchoError as error:
                if error.code != "honcho_server_error":
                    raise
            else:
                raise Later(0)
        raise Later(backoff(suspects.failures(head), _SUSPECT_PAUSE), "honcho_server_error")

    async def _post(self, key: Key, unsent: Unsent) -> None:
        link, ids = self._link, list(unsent)
        body = {"messages": [self._message(record) for part in unsent.values() for record in part]}
        late = link.settings.late_commit_ms / 1000
        # Noted first, because a process that is killed in mid-request can note nothing after.
        await self._write(ledger.set_unsure, link.destination, ids, time.time() + late)
        sent_at = time.monotonic()
        try:
            route = f"sessions/{self.sessions.id(key)}/messages"
            objects(await link.client.request("POST", route, body))
        except HonchoError as error:
            until = time.time() + late if error.may_commit_late else 0
            refused = error.code in (
                "honcho_rate_limited",
                "honcho_rejected",
                "honcho_unauthorized",
            )
            await self._write(ledger.set_unsure, link.destination, ids, None if refused else until)
            raise
        self._suspects.accepted(ids, sent_at)
        await self._settle(ids)

    def _message(self, record: Record) -> Json:
        said_by_agent = record.role == "assistant" and self._link.settings.assistant_observation
        return messages.to_message(record, observed=record.by_human or said_by_agent)

    async def _settle(self, ids: list[str]) -> None:
        self._suspects.forget(ids)
        await self._write(ledger.set_delivered, self._link.destination, ids)
        await self._write(self._outbox.remove, ids)
        await self._link.writes.succeeded()

    async def _set_aside(self, delivery_id: str, code: str) -> None:
        self._suspects.forget([delivery_id])
        await self._write(self._outbox.set_aside, delivery_id, code)
