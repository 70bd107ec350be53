"""Prepares the request for one part of a session, and stores what the model replies."""

from collections.abc import Sequence
from itertools import zip_longest
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Filter, InputError, Query, Record, Scope
from dsh_honcho_sdk._admin.artifacts import ArtifactAdmin
from dsh_honcho_sdk._admin.intake import Intake
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._digests.reply import read_reply
from dsh_honcho_sdk._digests.request import Request, Turn, undigested_parts
from dsh_honcho_sdk._store import ledger, memories

_KNOWN_ITEMS, _OWN_ITEMS, _HITS_A_TURN, _QUERY_CHARS = 16, 8, 8, 400


class Stored(NamedTuple):
    """How many items of a reply were kept, its status among them, and how many were refused."""

    kept: int
    refused: int


class Digester:
    """Digests one part at a time. It neither calls a model nor decides when to."""

    def __init__(self, parts: Parts, artifacts: ArtifactAdmin | None = None) -> None:
        self._parts, self._artifacts, self._database = parts, artifacts, parts.local.database

    async def next_request(self, scope: Scope, session: str) -> Request | None:
        """Return the request for the session's first undigested part, or None if it needs none."""
        if not (waiting := await self._database.read(undigested_parts, scope, session)):
            return None
        own = await self._database.read(memories.digest_items, scope, session)
        nearest = await self._nearest_items(scope, waiting[0])
        known = dict.fromkeys([*filter(_is_news, own[-_OWN_ITEMS:]), *nearest])
        return Request(waiting[0], tuple(known)[:_KNOWN_ITEMS])

    async def store(self, request: Request, reply: str) -> Stored:
        """Check and store the items of `reply`, as an import would. See also `read_reply`."""
        drafts, refused = read_reply(request, reply)
        problems: list[InputError] = []
        remote = self._parts.remote
        # A summary of turns that stay on this machine stays here too.
        is_shared = await self._database.read(_are_shared, request.turns)
        destination = remote.endpoint.destination if remote and is_shared else None
        intake = Intake(
            self._parts, lambda _, e: problems.append(e), self._artifacts, destination, False
        )
        for draft in drafts:
            try:
                await intake.add(draft)
            except InputError as error:
                problems.append(error)
        await intake.finish()
        if remote and destination:
            remote.worker.wake()
        kept = sum(counts["added"] for counts in intake.counts.values())
        return Stored(kept, refused + len(problems))

    async def _nearest_items(self, scope: Scope, turns: Sequence[Turn]) -> list[Record]:
        """List the best item for each turn, then the second best for each, and so on."""
        found = []
        for turn in turns:
            text = f"{turn.user[:_QUERY_CHARS]}\n{turn.agent[:_QUERY_CHARS]}"
            query = Query(text, _HITS_A_TURN, filter=Filter(role="digest"))
            hits = (await self._parts.local.search(scope, query)).hits
            records = (hit.record for hit in hits)
            found.append([r for r in records if _is_news(r) and r.item and r.item.kind != "status"])
        return [record for rank in zip_longest(*found) for record in rank if record]


def _is_news(record: Record) -> bool:
    """Rules are left out, because a rule that is repeated should be reported again."""
    return record.item is not None and record.item.kind != "rule"


def _are_shared(db: Connection, turns: Sequence[Turn]) -> bool:
    return all(ledger.knows(db, turn.prompt.delivery_id) for turn in turns)
