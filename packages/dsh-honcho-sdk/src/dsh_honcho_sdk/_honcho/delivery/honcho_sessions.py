"""Prepares Honcho for a session's messages, creating only what the settings allow.

Honcho creates whatever a write refers to, so if auto-creation is off, existence is checked first.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from sqlite3 import Connection

from dsh_honcho import Json, Scope
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.client import objects
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.mirror import cursor_after
from dsh_honcho_sdk._honcho.stamps import LEASE, Stamp, honcho_ids
from dsh_honcho_sdk._store import destinations, ledger, memories
from dsh_honcho_sdk._store.destinations import Cursor

Key = tuple[Scope, str]
"""A scope and the host's id of a session."""

_IDS_AT_ONCE = 600


@dataclass(slots=True)
class _HonchoSession:
    """The Honcho session that takes the messages of one of the host's sessions."""

    id: str
    metadata: Json = field(default_factory=dict)
    """The current metadata. Honcho replaces it on every stamp, so all of it is sent back."""
    created_at: str | None = None
    """None if the session does not exist yet."""
    others: list[str] = field(default_factory=list)
    """The other Honcho sessions that hold messages of the same host session."""
    stamped_here: bool = False

    @property
    def stamp(self) -> Stamp:
        return Stamp.of(self.metadata)


class Sessions:
    """Finds, creates and stamps the Honcho sessions that this process writes to."""

    def __init__(self, endpoint: Endpoint, *, always_create: bool = False) -> None:
        self._may_create = always_create or endpoint.settings.session_auto_create
        self._endpoint, self._client, self._settings = endpoint, endpoint.client, endpoint.settings
        self._known: dict[Key, _HonchoSession] = {}
        self._leases: dict[str, tuple[Key, Stamp]] = {}
        """The leases that this process has written under, by Honcho session."""
        self._avoided: set[str] = set()
        self._peers: set[str] = set()
        self._workspace_exists = endpoint.settings.workspace_auto_create

    async def look_up(self, keys: Collection[Key]) -> None:
        """Choose a Honcho session for each of `keys`, in few requests. Call it before `open`."""
        await self.check_workspace()
        # Without a fresh stamp, a session may since have been taken, changed or deleted.
        new = [key for key in keys if not (key in self._known and self._known[key].stamp.is_fresh)]
        for key in new:
            self.forget(key)
        found = await self.existing([id_ for key in new for id_ in honcho_ids(*key)])
        taken = {known.id for known in self._known.values()}
        for key in new:
            self._known[key] = session = self._choose(key, found, taken)
            taken.add(session.id)

    async def existing(self, ids: list[str]) -> dict[str, Json]:
        """Return those of the sessions `ids` that exist and have not been deleted."""
        return await self._list("sessions/list", ids)

    def id(self, key: Key) -> str:
        return self._known[key].id

    def holders(self, key: Key) -> list[str]:
        """Return every Honcho session that may hold messages of `key`."""
        return [self.id(key), *self._known[key].others]

    def forget(self, key: Key) -> None:
        self._known.pop(key, None)

    def avoid(self, key: Key, honcho_session: str) -> bool:
        """Stop using a Honcho session that is being deleted.

        Return whether `key` has another Honcho id left to use.
        """
        self.forget(key)
        self._avoided.add(honcho_session)
        if self._avoided.issuperset(ids := honcho_ids(*key)[1:]):
            self._avoided -= {*ids, honcho_ids(*key)[0]}  # They may be purged by the next try.
            return False
        return True

    async def open(self, key: Key, authors: Collection[str], last: str) -> None:
        """Create the session if needed, and stamp it to announce the deliveries up to `last`."""
        known, settings = self._known[key], self._settings
        if not settings.peer_auto_create:
            await self._check_peers({settings.assistant_peer_id, key[0].human, *authors})
        if not (known.created_at or self._may_create):
            raise HonchoError("session_missing")
        stamp = known.stamp
        if not (stamp.is_fresh and stamp.last in (LEASE, last)):
            is_busy = stamp.is_fresh and known.stamped_here
            await self._stamp(key, known, LEASE if is_busy else last, sending=last)
        if known.stamp.last == LEASE:
            self._leases[known.id] = key, known.stamp

    @property
    def has_leases(self) -> bool:
        return bool(self._leases)

    @property
    def has_expired_leases(self) -> bool:
        return not all(stamp.is_fresh for _, stamp in self._leases.values())

    def expire_leases(self) -> None:
        """Expire every lease, so that the next `close_leases` closes them all."""
        self._leases = {id_: (key, Stamp(0, LEASE)) for id_, (key, _) in self._leases.items()}

    def invalidate(self) -> None:
        """Make the next write check the workspace, the peers and the leased sessions again."""
        self.expire_leases()
        self._peers.clear()
        self._workspace_exists = self._settings.workspace_auto_create

    async def close_leases(self) -> None:
        """Stamp the sessions whose lease has expired, so that mirrors can stop watching them.

        A session that was deleted under a lease is created again by the next message, without
        the metadata that mirrors look for. This stamp restores it.
        """
        expired = {id_: key for id_, (key, stamp) in self._leases.items() if not stamp.is_fresh}
        found = await self.existing(list(expired))
        for id_, key in expired.items():
            self.forget(key)
            if id_ in found and _is_usable(key[0], found[id_]):
                await self._stamp(key, _listed(found[id_]), None)
            del self._leases[id_]

    def _choose(self, key: Key, found: dict[str, Json], taken: set[str]) -> _HonchoSession:
        """Prefer the newest session that is ours, then one without an owner, then a free id."""
        scope, ids = key[0], honcho_ids(*key)
        existing = [found[id_] for id_ in ids if id_ in found and _is_usable(scope, found[id_])]
        existing.sort(key=lambda item: (messages.owned_by(scope, item), _listed(item).created_at))
        choices = [*map(_listed, reversed(existing))]
        choices += [_HonchoSession(id_) for id_ in ids if id_ not in found]
        unusable = taken | self._avoided
        if (chosen := next((each for each in choices if each.id not in unusable), None)) is None:
            raise HonchoError("session_deleted")
        chosen.others = [item["id"] for item in existing if item["id"] != chosen.id]
        return chosen

    async def _stamp(
        self, key: Key, session: _HonchoSession, last: str | None, sending: str | None = None
    ) -> None:
        scope, settings = key[0], self._settings
        before, stamp = session.stamp, session.stamp.next(last)
        observed = {settings.assistant_peer_id: settings.assistant_observation, scope.human: True}
        metadata = session.metadata | messages.owner(scope) | stamp.metadata()
        body = {
            "id": session.id,
            "metadata": metadata,
            "peers": {p: {"observe_me": on, "observe_others": False} for p, on in observed.items()},
        }
        # Each time that a session with messages joins a scope, Honcho copies its conclusions there
        # and has its model go over them. A session that has our metadata has already joined.
        joining = body | {"scopes": [messages.scope_name(scope)]}
        has_joined = messages.owned_by(scope, {"metadata": session.metadata})
        created_at = await self._post(body if has_joined else joining)
        is_new = created_at != session.created_at
        if is_new and has_joined:  # It was deleted after we looked it up.
            await self._post(joining)
        await self._endpoint.database.write(
            self._note_stamp, key, session, None if is_new else before, stamp, sending
        )
        session.metadata, session.created_at = metadata, created_at
        session.stamped_here = True

    async def _post(self, body: Json) -> str | None:
        """Create or update a session, and return when it was created."""
        await self._client.pace()
        (reply,) = objects([await self._client.request("POST", "sessions", body)])
        return _listed(reply).created_at

    def _note_stamp(
        self,
        db: Connection,
        key: Key,
        session: _HonchoSession,
        before: Stamp | None,
        stamp: Stamp,
        sending: str | None,
    ) -> None:
        """Update the ledger and cursor after a stamp. `before` is None in a new session."""
        scope, destination = key[0], self._endpoint.destination
        cursor = destinations.cursor(db, destination, scope, session.id)
        if before is None:
            gone = [id_ for id_ in honcho_ids(*key) if id_ not in session.others]
            ledger.set_lost(db, destination, scope, gone)
            destinations.drop_cursors(db, destination, scope, gone)
            cursor = Cursor(session.id)
        elif cursor is None or cursor.stamp != before.at:
            return  # Someone else has written here, and our mirror has yet to read it.
        # Our mirror need not read back what this store has sent.
        if sending is None or memories.of_delivery(db, scope, sending):
            awaiting = LEASE if stamp.last == LEASE else None
            destinations.set_cursor(db, destination, scope, cursor_after(cursor, stamp, awaiting))

    async def check_workspace(self) -> None:
        """Raise unless the workspace exists or may be created."""
        # Any key can list peers, but only an admin key can list workspaces, so try peers first.
        if not self._workspace_exists and not await self._client.page("peers/list", None):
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
            for at in range(0, len(ids), _IDS_AT_ONCE)
            async for item in self._client.items(route, {"id": {"in": ids[at : at + _IDS_AT_ONCE]}})
        }


def _listed(item: Json) -> _HonchoSession:
    return _HonchoSession(item["id"], item["metadata"], str(item.get("created_at")))


def _is_usable(scope: Scope, item: Json) -> bool:
    return messages.owned_by(scope, item) or "project_id" not in item["metadata"]
