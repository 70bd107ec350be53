"""What the stand-in holds. Tests may read all of it."""

import secrets
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

from dsh_honcho import Json
from dsh_honcho_sdk.testing._checks import timestamp, token_count
from dsh_honcho_sdk.testing._wire import Refusal


@dataclass
class Resource:
    """A peer or a scope. It is also the base class of sessions and workspaces."""

    id: str
    metadata: Json = field(default_factory=dict)
    configuration: Json = field(default_factory=dict)
    created_at: str = field(default_factory=timestamp)

    def describe(self) -> Json:
        """The JSON that Honcho answers with."""
        return {each.name: getattr(self, each.name) for each in fields(Resource)}


@dataclass
class StoredSession(Resource):
    """A conversation. Once deleted it is inactive, but readable until it is purged."""

    peers: dict[str, Json] = field(default_factory=dict)
    """Each member's `observe_me` and `observe_others`."""
    scopes: set[str] = field(default_factory=set)
    backfills: int = 0
    """How often it was put in a scope while it had messages. Each time costs Honcho model calls."""
    messages: list[Json] = field(default_factory=list)
    is_active: bool = True

    def describe(self) -> Json:
        return super().describe() | {"is_active": self.is_active}


@dataclass
class Workspace(Resource):
    """Peers, sessions and scopes by id, in order of creation."""

    peers: dict[str, Resource] = field(default_factory=dict)
    sessions: dict[str, StoredSession] = field(default_factory=dict)
    scopes: dict[str, Resource] = field(default_factory=dict)
    observed: list[Json] = field(default_factory=list)
    """The messages that Honcho would reason about."""
    deleted: bool = False

    def peer(self, name: str) -> Resource:
        """Get or create a peer."""
        return self.peers.setdefault(name, Resource(name))

    def session(self, name: str) -> StoredSession:
        """Get or create a session. Refuse one that is deleted and not yet purged."""
        session = self.sessions.setdefault(name, StoredSession(name))
        if not session.is_active:
            raise Refusal(404, f"There is no session {name}.")
        return session

    def join(self, session: StoredSession, peer: str, flags: Json) -> None:
        """Add a peer to a session. An existing member keeps its flags."""
        self.peer(peer)
        session.peers.setdefault(peer, observe_flags(flags))

    def add(self, session: StoredSession, message: Json, *, reasoning: bool) -> Json:
        """Store a message under a fresh id, however often it has been sent before."""
        peer = message["peer_id"]
        stored = message | {
            "id": secrets.token_urlsafe(16)[:21],
            "session_id": session.id,
            "workspace_id": self.id,
            "token_count": token_count(message["content"]),
        }
        session.messages.append(stored)
        observe = session.peers[peer]["observe_me"]
        if observe is None:
            observe = self.peers[peer].configuration.get("observe_me")
        if reasoning and observe is not False:
            self.observed.append(stored)
        return stored


def observe_flags(given: Json) -> Json:
    """A member's flags, with None for each that was not given."""
    return {name: given.get(name) for name in ("observe_me", "observe_others")}


class State:
    """One server's data and settings."""

    def __init__(self, workspaces: Iterable[str], *, scopes: bool) -> None:
        self.workspaces = {name: Workspace(name) for name in workspaces}
        self.supports_scopes = scopes
        self.log: list[Json] = []
        """Every message of every workspace, in insertion order."""
        self.representation: str | None = None
        """Every peer's representation; None derives it from the peer's observed messages."""
        self.chat_answer: str | None = None
        """The answer to every chat; None derives it from the peer's observed messages."""
        self.queue_stuck = False
        """Whether the queue status shows all work as pending, as it does with no deriver."""
        self._lock = threading.RLock()

    def messages(self, workspace: str | None = None) -> list[Json]:
        """Return the stored messages of one workspace or of all, in insertion order."""
        with self._lock:
            return [one for one in self.log if workspace in (None, one["workspace_id"])]

    def create(self, name: str) -> Workspace:
        """Get or create a workspace, as every write does."""
        return self.workspaces.setdefault(name, Workspace(name))

    def read(self, name: str) -> Workspace:
        """Return a workspace for reading. A missing one looks empty and is not created."""
        return self.workspaces.get(name) or Workspace(name)

    def purge(self) -> None:
        """Remove deleted sessions and workspaces, as Honcho's deriver does after a while."""
        with self._lock:
            self.workspaces = {key: one for key, one in self.workspaces.items() if not one.deleted}
            for space in self.workspaces.values():
                space.sessions = {key: one for key, one in space.sessions.items() if one.is_active}
                space.observed = list(filter(self._has_session, space.observed))
            self.log = list(filter(self._has_session, self.log))

    def _has_session(self, message: Json) -> bool:
        return message["session_id"] in self.read(message["workspace_id"]).sessions
