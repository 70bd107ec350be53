"""Removes forgotten messages from Honcho, which deletes only whole sessions.

A session's other messages are first copied to a new session, and only then is the old one deleted.
So nothing is lost, wherever the work is interrupted, and running it again finishes it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from dsh_honcho import Json, Record
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.client import PAGE, objects
from dsh_honcho_sdk._honcho.delivery.sessions import Key, Sessions
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._honcho.remote import Remote
from dsh_honcho_sdk._honcho.stamps import LEASE, honcho_ids
from dsh_honcho_sdk._store import destinations, tombstones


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
        self._sessions = Sessions(remote.endpoint)

    async def plan(self, project: str, to_forget: Sequence[Record]) -> list[SessionPurge]:
        """Find the sessions that hold `to_forget`, or what `project` forgot earlier."""
        endpoint = self._endpoint
        unpurged_copies = await endpoint.database.read(
            destinations.all_unpurged_copies, endpoint.destination
        )
        places = [(r.scope, r.session) for r in to_forget] + [
            (r.scope, r.session) for r in unpurged_copies
        ]
        ours = endpoint.settings.workspace_id, project
        keys = [key for key in dict.fromkeys(places) if (key[0].workspace, key[0].project) == ours]
        found = await self._sessions.existing([id_ for key in keys for id_ in honcho_ids(*key)])
        purges: dict[str, SessionPurge] = {}
        for key in keys:
            for session in (id_ for id_ in honcho_ids(*key) if id_ in found and id_ not in purges):
                total, kept = await self._read(session, to_forget)
                if forgotten := total - len(kept):
                    purges[session] = SessionPurge(session, forgotten, len(kept), key)
        return list(purges.values())

    async def purge(self, purges: Sequence[SessionPurge]) -> None:
        """Replace each session with one that lacks what is forgotten by now."""
        for each in purges:
            self._sessions.avoid(each.key, each.honcho_session)
        async with self._remote.worker.paused():
            for each in purges:
                while await self._copy_missing(each):  # Another machine may still be writing.
                    pass
                await self._delete(each.honcho_session)
                # It takes no more writes, and stays readable until Honcho has purged it.
                await self._copy_missing(each)
            self._sessions.expire_leases()
            await self._sessions.close_leases()

    async def _read(self, session: str, to_forget: Sequence[Record] = ()) -> tuple[int, list[Json]]:
        """Count a session's messages, and return those that are not forgotten."""
        items = await self._endpoint.list_all(f"sessions/{session}/messages/list")
        ids = {(record.scope.project, record.source_id) for record in to_forget}
        return len(items), await self._endpoint.database.read(self._not_forgotten, items, ids)

    def _not_forgotten(
        self, db: Connection, items: Sequence[Json], to_forget: Collection[tuple[str, str]]
    ) -> list[Json]:
        def is_forgotten(record: Record | None) -> bool:
            return record is not None and (
                (record.scope.project, record.source_id) in to_forget
                or tombstones.covers(db, record)
            )

        return [item for item in items if not is_forgotten(self._record(item))]

    async def _copy_missing(self, purge: SessionPurge) -> int:
        """Send the session's kept messages that no other session holds yet, and count them."""
        by_key: defaultdict[Key, list[Json]] = defaultdict(list)
        for item in (await self._read(purge.honcho_session))[1]:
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
            # Only a rate limit is waited out, and a request that met one had no effect.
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
            if error.code != "honcho_not_found":  # Another machine was first.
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


def _message_key(item: Json) -> tuple[object, ...]:
    fields = item.get("peer_id"), item.get("content"), item.get("created_at")
    return tuple(map(str, (*fields, item["metadata"].get("source_id"))))
