"""Asks Honcho: for messages, and for what it has derived about the user."""

import time

from dsh_honcho import Json, Record, Scope
from dsh_honcho_sdk._delivery.sessions import honcho_ids
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.client import PAGE, objects
from dsh_honcho_sdk._honcho.failure import HonchoError, bad_reply
from dsh_honcho_sdk._honcho.link import Link
from dsh_honcho_sdk._store import remotes

_HITS = 40
_PROFILE_CHARS = 4000
_ARRIVAL_SECONDS = 300
"""What was on its way to Honcho when it was forgotten has arrived by then, or never will."""


class Reader:
    """Queries must already be sanitized."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._limitable: set[Scope] = set()

    async def search(self, scope: Scope, text: str, *, corrections: bool = False) -> list[Record]:
        """Give the nearest messages, relevant or not: Honcho has no floor."""
        if corrections:
            return await self._search(scope, text, {"role": "correction"}, PAGE)
        return await self._search(scope, text, {}, _HITS)

    async def having(self, scope: Scope, field: str, value: str) -> list[Record]:
        """Give the messages with an id. Only a search reaches across sessions."""
        found = await self._search(scope, "memory", {field: value}, _HITS)
        return [record for record in found if getattr(record, field) == value]

    async def _search(self, scope: Scope, text: str, metadata: Json, limit: int) -> list[Record]:
        body = {
            "query": messages.defuse(text),
            "filters": {"metadata": {"contains": messages.owner(scope) | metadata}},
            "limit": limit,
        }
        reply = await self._link.client.request("POST", "search", body)
        return self._link.received(scope, objects(reply))

    async def profile(self, scope: Scope) -> str:
        """Give Honcho's picture of the user, as far as `userContext` lets it reach."""
        return await self._derive(
            scope, "representation", {"max_conclusions": 25}, "representation"
        )

    async def chat(self, scope: Scope, question: str, timeout: float) -> str:
        body = {"query": messages.defuse(question), "reasoning_level": "low"}
        # Chat would create the workspace and the peer. A project's scope shows that both exist.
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
        reach = self._link.settings.user_context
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
        return self._link.sanitizer.clean(text, max_chars=_PROFILE_CHARS).text.strip()

    async def _holds_forgotten(self, scope: Scope) -> bool:
        """Honcho derives in words of its own, so what it says of a remnant cannot be cut out."""
        link, reach = self._link, self._link.settings.user_context
        for remnant in await link.database.read(remotes.remnants, link.destination, scope, reach):
            filters = {"metadata": {"delivery_id": remnant.delivery_id}}
            for session in honcho_ids(remnant.scope, remnant.session):
                listed = await self._ask(
                    "POST", f"sessions/{session}/messages/list", {"filters": filters}
                )
                if listed and listed.get("items"):
                    return True
            if time.time() - remnant.noted_at > _ARRIVAL_SECONDS:
                await link.database.write(
                    remotes.drop_remnant, link.destination, remnant.delivery_id
                )
        return False

    async def _can_limit(self, scope: Scope) -> bool:
        """An older server would ignore `scope` and answer from all projects."""
        if scope not in self._limitable:
            if await self._ask("GET", f"scopes/{messages.scope_name(scope)}") is None:
                return False
            self._limitable.add(scope)
        return True

    async def _ask(
        self, method: str, route: str, body: Json | None = None, timeout: float = 0
    ) -> Json | None:
        try:
            reply = await self._link.client.request(method, route, body, timeout=timeout)
        except HonchoError as error:
            if error.code == "honcho_not_found":
                return None
            raise
        if not isinstance(reply, dict):
            raise bad_reply()
        return reply
