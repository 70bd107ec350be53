"""Prepares the request for one part of a session, and stores what the model replies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Draft, Filter, InputError, Query, Record, Scope
from dsh_honcho_sdk._admin import citations
from dsh_honcho_sdk._admin.artifacts import ArtifactAdmin
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._digests.reply import read_reply
from dsh_honcho_sdk._digests.request import Request, Turn
from dsh_honcho_sdk._store import digests, ledger, memories

_KNOWN_ITEMS, _OWN_ITEMS, _HITS_A_TURN, _QUERY_CHARS = 16, 8, 8, 400


class Stored(NamedTuple):
    """How many of a reply's items were stored, including its status, and how many were refused."""

    kept: int
    refused: int


class Digester:
    """Digests one part at a time. It neither calls a model nor decides when to."""

    def __init__(self, parts: Parts, artifacts: ArtifactAdmin | None = None) -> None:
        self._parts, self._artifacts, self._database = parts, artifacts, parts.local.database

    async def request_for(self, turns: tuple[Turn, ...]) -> Request:
        """Return the request for one part, with the existing items that are nearest to it."""
        scope, session = turns[0].prompt.scope, turns[0].prompt.session
        own = await self._database.read_slowly(memories.digest_items, scope, session)
        nearest = await self._nearest_items(scope, turns)
        known = dict.fromkeys([*filter(_is_shown_as_known, own[-_OWN_ITEMS:]), *nearest])
        return Request(turns, tuple(known)[:_KNOWN_ITEMS])

    async def store(self, request: Request, reply: str) -> Stored:
        """Check the items of `reply` as an import would, and store them in one transaction.

        Nothing is stored if a turn or an item of the request has been forgotten in the meantime.
        See also `read_reply`.
        """
        drafts, malformed = read_reply(request, reply)
        records: list[Record] = []
        for draft in drafts:
            with suppress(InputError):
                records += self._parts.admission.admit(self._concealed(draft)).records
        kept = await self._database.write(self._keep, request, records)
        self._parts.local.wake()
        if self._parts.remote:
            self._parts.remote.worker.wake()
        return Stored(kept, malformed + len(drafts) - kept)

    def _concealed(self, draft: Draft) -> Draft:
        if not (artifacts := self._artifacts):
            return draft
        (part,) = draft.parts
        return replace(
            draft, parts=(replace(part, text=artifacts.conceal(draft.scope, part.text)),)
        )

    def _keep(self, db: Connection, request: Request, records: Sequence[Record]) -> int:
        if not is_still_stored(db, request):
            return 0
        checked = [citations.checked(db, record) for record in records]
        added = memories.add(db, [each for each in checked if isinstance(each, Record)])
        # A digest of turns that were never sent to Honcho is not sent either.
        if (remote := self._parts.remote) and _are_shared(db, request.turns):
            # A replacing item may repeat the old one, so it stays local if the old one is local.
            local = {r.source_id for r in request.known if not ledger.knows(db, r.delivery_id)}
            for record in (each for each in added if each.supersedes not in local):
                # Another machine may have digested the same history, so Honcho is asked first.
                self._parts.outbox.queue(db, remote.endpoint.destination, (record,), in_doubt=True)
        digests.close_part(db, request.part)
        return len(added)

    async def _nearest_items(self, scope: Scope, turns: Sequence[Turn]) -> list[Record]:
        """List the best item for each turn, then the second best for each, and so on."""
        found = []
        for turn in turns:
            text = f"{turn.user[:_QUERY_CHARS]}\n{turn.agent[:_QUERY_CHARS]}"
            query = Query(text, _HITS_A_TURN, filter=Filter(role="digest"))
            hits = (await self._parts.local.search(scope, query)).hits
            records = (hit.record for hit in hits)
            found.append(
                [r for r in records if _is_shown_as_known(r) and r.item and r.item.kind != "status"]
            )
        return [record for rank in zip_longest(*found) for record in rank if record]


def _is_shown_as_known(record: Record) -> bool:
    """Tell whether `record` is a digest item to show the model as already known.

    Rules are not shown, so that the model reports a repeated rule again.
    """
    return record.item is not None and record.item.kind != "rule"


def _are_shared(db: Connection, turns: Sequence[Turn]) -> bool:
    return all(ledger.knows(db, turn.prompt.delivery_id) for turn in turns)


def is_still_stored(db: Connection, request: Request) -> bool:
    """Return whether the store still has everything that `request` shows to the model."""
    shown = [*(turn.prompt for turn in request.turns), *request.known]
    return all(memories.has(db, record.scope, record.source_id) for record in shown)
