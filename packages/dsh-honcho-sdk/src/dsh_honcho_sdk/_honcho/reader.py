"""Reads from Honcho: messages, and what it has derived about the user."""

import time
from collections import defaultdict
from collections.abc import Collection

from dsh_honcho import Json, Record, Scope, is_id
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.client import PAGE, objects
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError, bad_reply
from dsh_honcho_sdk._honcho.stamps import Stamp, honcho_ids
from dsh_honcho_sdk._store import destinations
from dsh_honcho_sdk._store.destinations import UnpurgedCopy

_HITS = 40
_PROFILE_CHARS = 4000
_ARRIVAL_SECONDS = 300
"""After this long, a message that was in flight when it was forgotten can no longer arrive."""


class Reader:
    """Reads messages and the user's profile from Honcho. Queries must already be sanitized."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._limitable: set[Scope] = set()

    async def search(
        self, scope: Scope, text: str, *, corrections: bool = False
    ) -> dict[Record, str]:
        """Return the nearest messages, relevant or not, because Honcho has no score threshold."""
        role = {"role": "correction"} if corrections else {}
        body = {
            "query": messages.defuse(text),
            "filters": {"metadata": {"contains": messages.owner(scope) | role}},
            "limit": PAGE if corrections else _HITS,
        }
        reply = await self._endpoint.client.request("POST", "search", body)
        return self._endpoint.received(scope, objects(reply))

    async def exchanges(self, scope: Scope, source_ids: Collection[str]) -> dict[Record, str]:
        """Return the messages that have these ids, and those that were written with them.

        It goes through the sessions, newest first. A search would be one request, but some of
        Honcho's vector stores apply a filter only to the top hits of the whole workspace.
        """
        wanted = set(source_ids)
        found: dict[Record, str] = {}
        for session in await self._sessions(scope):
            if wanted and (named := await self._having(scope, session, "source_id", wanted)):
                deliveries = {record.delivery_id for record in named}
                found |= await self._having(scope, session, "delivery_id", deliveries)
                wanted -= {record.source_id for record in named}
        return found

    async def items(self, scope: Scope, host_sessions: Collection[str]) -> dict[Record, str]:
        """Return the digest items of some of the host's sessions."""
        ids = {id_ for session in host_sessions for id_ in honcho_ids(scope, session)}
        found: dict[Record, str] = {}
        for session in ids.intersection(await self._sessions(scope)):
            found |= await self._having(scope, session, "role", {"digest"})
        return found

    async def everything(self, scope: Scope) -> dict[Record, str]:
        """Return all of the scope's messages. It takes at least one request for each session."""
        found: dict[Record, str] = {}
        for session in await self._sessions(scope):
            listed = await self._endpoint.list_all(f"sessions/{session}/messages/list")
            found |= self._endpoint.received(scope, listed)
        return found

    async def _sessions(self, scope: Scope) -> list[str]:
        """List the ids of the scope's Honcho sessions, the last written first."""
        listed = await self._endpoint.list_all(
            "sessions/list", {"metadata": {"contains": messages.owner(scope)}}
        )
        listed.sort(key=lambda item: -Stamp.of(item["metadata"]).at)
        return [item["id"] for item in listed if is_id(item["id"])]

    async def _having(
        self, scope: Scope, session: str, field: str, values: set[str]
    ) -> dict[Record, str]:
        filters = {"metadata": {field: {"in": sorted(values)}}}
        items = await self._endpoint.list_all(f"sessions/{session}/messages/list", filters)
        received = self._endpoint.received(scope, items)
        return {record: at for record, at in received.items() if getattr(record, field) in values}

    async def profile(self, scope: Scope) -> str:
        """Return Honcho's profile of the user, limited as `userContext` says."""
        return await self._derive(
            scope, "representation", {"max_conclusions": 25}, "representation"
        )

    async def chat(self, scope: Scope, question: str, timeout: float) -> str:
        body = {"query": messages.defuse(question), "reasoning_level": "low"}
        # Chat would create a missing workspace or peer. If the project's scope exists, both do.
        if not await self._can_limit(scope):
            return ""
        return await self._derive(scope, "chat", body, "content", timeout)

    async def queue(self) -> tuple[int, int]:
        """Count the work that Honcho's deriver has done, and has yet to do."""
        match await self._ask("GET", "queue/status"):
            case {"completed_work_units": int(done), "pending_work_units": int(pending)}:
                return done, pending
            case _:
                return 0, 0

    async def _derive(
        self, scope: Scope, route: str, body: Json, field: str, timeout: float = 0
    ) -> str:
        reach = self._endpoint.settings.user_context
        if reach == "off" or (reach == "project" and not await self._can_limit(scope)):
            return ""
        if await self._holds_forgotten(scope):
            return ""
        if reach == "project":
            body = body | {"scope": messages.scope_name(scope)}
        reply = await self._ask("POST", f"peers/{scope.human}/{route}", body, timeout) or {}
        text = reply.get(field) or ""
        if not isinstance(text, str):
            raise bad_reply()
        return self._endpoint.sanitizer.clean(text, max_chars=_PROFILE_CHARS).text.strip()

    async def _holds_forgotten(self, scope: Scope) -> bool:
        """Return whether Honcho still holds a forgotten message, which a profile could repeat."""
        endpoint, reach = self._endpoint, self._endpoint.settings.user_context
        by_session: defaultdict[tuple[Scope, str], list[UnpurgedCopy]] = defaultdict(list)
        for copy in await endpoint.read_state(destinations.unpurged_copies, scope, reach):
            by_session[copy.scope, copy.session].append(copy)
        for key, copies in by_session.items():
            filters = {"metadata": {"delivery_id": {"in": [copy.delivery_id for copy in copies]}}}
            for session in honcho_ids(*key):
                route = f"sessions/{session}/messages/list?size=1"
                listed = await self._ask("POST", route, {"filters": filters})
                if listed and listed.get("items"):
                    return True
            gone = [c.delivery_id for c in copies if time.time() - c.noted_at > _ARRIVAL_SECONDS]
            await endpoint.write_state(destinations.drop_unpurged_copies, gone)
        return False

    async def _can_limit(self, scope: Scope) -> bool:
        """Return whether Honcho can limit a profile to `scope`. Older servers would ignore it."""
        if scope not in self._limitable:
            if await self._ask("GET", f"scopes/{messages.scope_name(scope)}") is None:
                return False
            self._limitable.add(scope)
        return True

    async def _ask(
        self, method: str, route: str, body: Json | None = None, timeout: float = 0
    ) -> Json | None:
        try:
            reply = await self._endpoint.client.request(method, route, body, timeout=timeout)
        except HonchoError as error:
            if error.code == "honcho_not_found":
                return None
            raise
        if not isinstance(reply, dict):
            raise bad_reply()
        return reply
