"""Makes Honcho ready for a session's messages, creating only what the settings allow.

Honcho creates whatever a write names, so each switch that is off needs a read beforehand.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass

from dsh_honcho import Json, Scope, name_key
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.client import PAGE, Client
from dsh_honcho_sdk._honcho.failure import HonchoError
from dsh_honcho_sdk._honcho.mirror import MARKER, MARKER_SECONDS
from dsh_honcho_sdk._settings import ProviderSettings

Key = tuple[Scope, str]
"""A session as the host names it."""


def honcho_ids(scope: Scope, session: str) -> tuple[str, str]:
    """Give a session's id in Honcho, and the one it takes if another scope owns the first."""
    scoped = f"{scope.workspace}/{scope.human}/{scope.project}/{session}"
    return f"dsh_{name_key(session)}", f"dsh_{name_key(scoped)}"


@dataclass(slots=True)
class _Session:
    id: str
    metadata: Json
    """As Honcho has it. Creating a session again replaces it, so it is sent back whole."""
    exists: bool

    @property
    def is_marked(self) -> bool:
        """Whether mirrors are still watching it."""
        marker = self.metadata.get(MARKER)
        return isinstance(marker, int) and 0 <= time.time() - marker / 1000 < MARKER_SECONDS


class Sessions:
    def __init__(self, client: Client, settings: ProviderSettings) -> None:
        self._client, self._settings = client, settings
        self._known: dict[Key, _Session] = {}
        self._peers: set[str] = set()
        self._workspace_exists = settings.workspace_auto_create

    async def look_up(self, keys: Collection[Key]) -> None:
        """Find the place of many sessions in few requests. Call it before `open`."""
        if not self._workspace_exists:
            await self._check_workspace()
        # What is not marked as ours may since have been taken, changed or deleted.
        new = [key for key in keys if not (key in self._known and self._known[key].is_marked)]
        for key in new:
            self.forget(key)
        found = await self._list("sessions/list", [id_ for key in new for id_ in honcho_ids(*key)])
        taken = {known.id for known in self._known.values()}
        for scope, session in new:
            plain, scoped = honcho_ids(scope, session)
            holder = found.get(plain, {"metadata": {}})
            unclaimed = plain not in taken and "project_id" not in holder["metadata"]
            ours = scoped not in found and (unclaimed or messages.owned_by(scope, holder))
            id_ = plain if ours else scoped
            taken.add(id_)
            metadata = found[id_]["metadata"] if id_ in found else {}
            self._known[scope, session] = _Session(id_, metadata, id_ in found)

    def id(self, key: Key) -> str:
        return self._known[key].id

    def forget(self, key: Key) -> None:
        self._known.pop(key, None)

    async def open(self, key: Key, authors: Collection[str]) -> None:
        """Have the session exist with its flags, and with a marker that mirrors will notice."""
        scope, known, settings = key[0], self._known[key], self._settings
        peers = {
            settings.assistant_peer_id: {"observe_me": settings.assistant_observation},
            scope.human: {"observe_me": True},
        }
        if not settings.peer_auto_create:
            await self._check_peers({*peers, *authors})
        if not (known.exists or settings.session_auto_create):
            raise HonchoError("session_missing")
        if known.is_marked:
            return
        metadata = known.metadata | messages.owner(scope) | {MARKER: int(time.time() * 1000)}
        body = {
            "id": known.id,
            "metadata": metadata,
            "peers": {peer: flags | {"observe_others": False} for peer, flags in peers.items()},
            "scopes": [messages.scope_name(scope)],
        }
        await self._client.pace()
        await self._client.request("POST", "sessions", body)
        known.metadata, known.exists = metadata, True

    async def _check_workspace(self) -> None:
        # Any key can list peers, and a peer proves the workspace. Only an admin's can list those.
        if not await self._client.page("peers/list", None):
            workspace = self._client.workspace
            try:
                listed = await self._client.page("/v3/workspaces/list", {"id": workspace})
            except HonchoError as error:
                if error.code != "honcho_unauthorized":
                    raise
                listed = []
            if workspace not in {item["id"] for item in listed}:
                raise HonchoError("workspace_unverified")
        self._workspace_exists = True

    async def _check_peers(self, peers: set[str]) -> None:
        self._peers.update(await self._list("peers/list", sorted(peers - self._peers)))
        if not peers <= self._peers:
            raise HonchoError("peer_missing")

    async def _list(self, route: str, ids: list[str]) -> dict[str, Json]:
        return {
            item["id"]: item
            for start in range(0, len(ids), PAGE)
            async for item in self._client.items(route, {"id": {"in": ids[start : start + PAGE]}})
        }
