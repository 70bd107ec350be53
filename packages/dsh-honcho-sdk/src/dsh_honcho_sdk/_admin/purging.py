"""Removes forgotten messages from Honcho, which deletes only whole sessions.

A session's other messages are first copied to a new session, and only then is the old one deleted.
So nothing is lost, wherever the work is interrupted, and running it again finishes it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Connection

from dsh_honcho import Json, Record
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.client import PAGE, objects
from dsh_honcho_sdk._honcho.delivery.honcho_sessions import Key, Sessions
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.remote import Remote
from dsh_honcho_sdk._honcho.stamps import LEASE, honcho_ids
from dsh_honcho_sdk._store import destinations, ledger, memories, scopes, tombstones
from dsh_honcho_sdk._store.tombstones import Tombstone
from dsh_honcho_sdk._store.twins import content_of


@dataclass(frozen=True, slots=True)
class SessionPurge:
    """A Honcho session that holds forgotten messages."""

    honcho_session: str
    forgotten: int
    """How many of its messages are forgotten."""
    kept: int
    """How many others it holds, from any machine. They are sent again."""
    key: Key


class Purger:
    """Finds the Honcho sessions that hold forgotten messages, and replaces them."""

    def __init__(self, remote: Remote) -> None:
        self._remote, self._endpoint = remote, remote.endpoint
        # The user has confirmed that the sessions are to be replaced.
        self._sessions = Sessions(remote.endpoint, always_create=True)

    async def plan(self, project: str, to_forget: Sequence[Record]) -> list[SessionPurge]:
        """Find the sessions that hold `to_forget`, or what `project` forgot earlier."""
        keys = await self._endpoint.read_state(self._keys, project, to_forget)
        found = await self._sessions.existing([id_ for key in keys for id_ in honcho_ids(*key)])
        purges: dict[str, SessionPurge] = {}
        for key in keys:
            for session in (id_ for id_ in honcho_ids(*key) if id_ in found and id_ not in purges):
                forgotten, kept = await self._read(session, to_forget)
                if forgotten:
                    purges[session] = SessionPurge(session, len(forgotten), len(kept), key)
        return list(purges.values())

    def _keys(
        self, db: Connection, destination: str, project: str, to_forget: Sequence[Record]
    ) -> list[Key]:
        """List the scopes and host sessions in which Honcho may hold the forgotten messages.

        After an alias or an adoption, Honcho's copy is still under the earlier human.
        """
        settings = self._endpoint.settings
        keys = [(record.scope, record.session) for record in to_forget]
        keys += [(c.scope, c.session) for c in destinations.all_unpurged_copies(db, destination)]
        identity = settings.identity
        humans = [alias for alias, peer in identity.folds().items() if peer == identity.user]
        humans += [scope.human for scope in scopes.of_project(db, project)]
        keys += [(replace(scope, human=h), session) for scope, session in keys for h in humans]
        ours = settings.workspace_id, project
        return [key for key in dict.fromkeys(keys) if (key[0].workspace, key[0].project) == ours]

    async def purge(self, purges: Sequence[SessionPurge]) -> None:
        """Replace each session with a copy that lacks the forgotten messages."""
        for each in purges:
            self._sessions.avoid(each.key, each.honcho_session)
        async with self._remote.worker.paused():
            for each in purges:
                while await self._copy_missing(each):  # Another machine may still be writing.
                    pass
                await self._remote.worker.send_tombstones()
                await self._delete(each.honcho_session)
                # A deleted session accepts no writes, but is readable until Honcho purges it.
                await self._copy_missing(each)
                await self._endpoint.write_state(_note_deleted, each)
            self._sessions.expire_leases()
            await self._sessions.close_leases()

    async def _read(
        self, session: str, to_forget: Sequence[Record] = ()
    ) -> tuple[list[Record], list[Json]]:
        """Return a session's forgotten records, and its other messages."""
        items = await self._endpoint.list_all(f"sessions/{session}/messages/list")
        return await self._endpoint.database.read(self._split, items, to_forget)

    def _split(
        self, db: Connection, items: Sequence[Json], to_forget: Sequence[Record]
    ) -> tuple[list[Record], list[Json]]:
        by_id = {(record.scope.project, record.source_id): record for record in to_forget}
        contents = {(record.scope.project, content_of(record)) for record in to_forget}

        def is_forgotten(record: Record) -> bool:
            scope, named = record.scope, by_id.get((record.scope.project, record.source_id))
            is_copy = (scope.project, content_of(record)) in contents
            if is_copy or (named and Tombstone.of(named).names(record)):
                is_named = named is not None and named.scope == scope
                return is_named or not memories.has(db, scope, record.source_id)
            return tombstones.covers(db, record) or tombstones.cites_forgotten(db, record)

        forgotten, kept = [], []
        for item in items:
            if (record := self._record(item)) and is_forgotten(record):
                forgotten.append(record)
            else:
                kept.append(item)
        return forgotten, kept

    async def _copy_missing(self, purge: SessionPurge) -> int:
        """Send the session's kept messages that no other session holds yet, and count them."""
        forgotten, kept = await self._read(purge.honcho_session)
        # A message can be under another human's ids, whose machines need a tombstone of their own.
        dropped = dict.fromkeys(forgotten, purge.honcho_session)
        await self._endpoint.write_state(ledger.note_forgotten, dropped)
        by_key: defaultdict[Key, list[Json]] = defaultdict(list)
        if not self._endpoint.settings.session_auto_create:
            by_key[purge.key] = []  # Later messages will need a session, even if none is kept.
        for item in kept:
            record = self._record(item)
            by_key[(record.scope, record.session) if record else purge.key].append(item)
        count = 0
        for key, items in by_key.items():
            if not self._sessions.avoid(key, purge.honcho_session):
                raise HonchoError("session_deleted")
            count += await self._copy(key, items)
        return count

    async def _copy(self, key: Key, items: Sequence[Json]) -> int:
        endpoint, sessions = self._endpoint, self._sessions
        await self._open(key, {str(item.get("peer_id")) for item in items})
        route = f"sessions/{sessions.id(key)}/messages"
        copied = Counter(map(_message_key, await endpoint.list_all(f"{route}/list")))
        missing = []
        for item in items:
            copied[_message_key(item)] -= 1
            if copied[_message_key(item)] < 0:
                missing.append(self._message(item))
        for start in range(0, len(missing), PAGE):
            body = {"messages": missing[start : start + PAGE]}
            # Retrying is safe: only rate-limited requests are retried, and they had no effect.
            objects(await endpoint.retrying(endpoint.client.request, "POST", route, body))
        return len(missing)

    async def _open(self, key: Key, authors: Collection[str]) -> None:
        while True:
            await self._endpoint.retrying(self._sessions.look_up, [key])
            try:
                return await self._endpoint.retrying(self._sessions.open, key, authors, LEASE)
            except HonchoError as error:
                if error.code != "honcho_not_found":
                    raise
                if not self._sessions.avoid(key, self._sessions.id(key)):
                    raise HonchoError("session_deleted") from None

    async def _delete(self, session: str) -> None:
        try:
            await self._endpoint.retrying(
                self._endpoint.client.request, "DELETE", f"sessions/{session}"
            )
        except HonchoError as error:
            # Not found means that another machine deleted it first.
            if error.code != "honcho_not_found":
                raise

    def _record(self, item: Json) -> Record | None:
        return messages.to_own_record(self._endpoint.settings.workspace_id, item)

    def _message(self, item: Json) -> Json:
        """Rebuild the request body with which a listed message was first sent."""
        message = {
            name: item.get(name) for name in ("peer_id", "content", "created_at", "metadata")
        }
        record, settings = self._record(item), self._endpoint.settings
        return message | (
            messages.reasoning(record, settings.assistant_observation) if record else {}
        )


def _note_deleted(db: Connection, destination: str, purge: SessionPurge) -> None:
    for scope in scopes.of_project(db, purge.key[0].project):
        destinations.clear_holding_forgotten(db, destination, scope, [purge.honcho_session])


def _message_key(item: Json) -> tuple[object, ...]:
    fields = item.get("peer_id"), item.get("content"), item.get("created_at")
    return tuple(map(str, (*fields, item["metadata"].get("source_id"))))
