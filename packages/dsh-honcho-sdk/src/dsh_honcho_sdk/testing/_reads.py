"""The routes that list, search and answer."""

import heapq
import math
import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from dsh_honcho import Json
from dsh_honcho_sdk.testing import _checks as checks
from dsh_honcho_sdk.testing._filters import compile_filters
from dsh_honcho_sdk.testing._state import Resource, State, Workspace
from dsh_honcho_sdk.testing._wire import Refusal, Request, Response, invalid

_COLUMNS = {"id", "workspace_id", "metadata", "configuration", "created_at"}
_MESSAGE_COLUMNS = _COLUMNS - {"id", "configuration"} | {"session_id", "peer_id", "token_count"}
_MAX_CHAT_QUERY = 10_000
_REASONING_LEVELS = ("minimal", "low", "medium", "high", "max")
_CONCLUSIONS = 25


def health(state: State, request: Request) -> Response:
    return Response(200, {"status": "ok"})


def list_workspaces(state: State, request: Request) -> Response:
    return _page(request, [space.describe() for space in state.workspaces.values()], _COLUMNS)


def list_peers(state: State, request: Request) -> Response:
    space = state.read(request.ids["workspace"])
    return _page(request, _describe(space, space.peers.values()), _COLUMNS)


def list_sessions(state: State, request: Request) -> Response:
    space = state.read(request.ids["workspace"])
    active = (session for session in space.sessions.values() if session.is_active)
    return _page(request, _describe(space, active), {*_COLUMNS, "is_active"})


def list_messages(state: State, request: Request) -> Response:
    session = state.read(request.ids["workspace"]).sessions.get(request.ids["session"])
    return _page(request, session.messages if session else [], _MESSAGE_COLUMNS)


def get_peer_config(state: State, request: Request) -> Response:
    session = state.read(request.ids["workspace"]).sessions.get(request.ids["session"])
    if session is None or request.ids["peer"] not in session.peers:
        raise Refusal(404, "The peer is not in the session.")
    return Response(200, session.peers[request.ids["peer"]])


def get_scope(state: State, request: Request) -> Response:
    scope = _scope(state.read(request.ids["workspace"]), request.ids["scope"])
    body = {"id": scope.id, "metadata": scope.metadata, "created_at": scope.created_at}
    return Response(200, body)


def search(state: State, request: Request) -> Response:
    """Rank by shared words. There is no minimum score, so unrelated messages fill the limit."""
    words = _words(checks.search_query(request.body))
    limit = checks.count("limit", request.body.get("limit", 10))
    matches = compile_filters(request.body.get("filters"), _MESSAGE_COLUMNS)
    space = state.read(request.ids["workspace"])
    peer, session = request.ids.get("peer"), request.ids.get("session")
    scope = None if peer or session else _requested_scope(state, request)
    if isinstance(scope, list):
        raise invalid("scope", scope)
    candidates = (
        message
        for name in _in_scope(space, scope)
        if session in (None, name)
        for message in space.sessions[name].messages
        if peer in (None, message["peer_id"]) and matches(message)
    )
    hits = heapq.nlargest(limit, candidates, key=lambda one: len(words & _words(one["content"])))
    return Response(200, hits)


def representation(state: State, request: Request) -> Response:
    derived = _derive(state, request, session=request.body.get("session_id"))
    text = derived if state.representation is None else state.representation
    return Response(200, {"representation": text})


def chat(state: State, request: Request) -> Response:
    """Answer with all that is known of the peer. As in Honcho, `session_id` does not limit it."""
    query = request.body.get("query")
    if not (isinstance(query, str) and 1 <= len(query) <= _MAX_CHAT_QUERY):
        raise invalid("query", query)
    if (level := request.body.get("reasoning_level", "low")) not in _REASONING_LEVELS:
        raise invalid("reasoning_level", level)
    derived = _derive(state, request, session=None) or "Nothing is known."
    state.create(checks.path_id(request.ids["workspace"])).peer(request.ids["peer"])
    return Response(200, {"content": derived if state.chat_answer is None else state.chat_answer})


def queue_status(state: State, request: Request) -> Response:
    total = len(state.read(request.ids["workspace"]).observed)
    pending = total if state.queue_stuck else 0
    counts = {"total": total, "completed": total - pending, "in_progress": 0, "pending": pending}
    units = {f"{name}_work_units": count for name, count in counts.items()}
    return Response(200, units | {"sessions": None})


def _derive(state: State, request: Request, *, session: str | None) -> str:
    """Return the peer's latest observed messages as Markdown, within the request's filters."""
    space = state.read(request.ids["workspace"])
    matches = compile_filters(request.body.get("filters"), {"session_id"})
    sessions = _in_scope(space, _requested_scope(state, request))
    most = checks.count("max_conclusions", request.body.get("max_conclusions") or _CONCLUSIONS)
    lines = [
        f"[{message['created_at'][:19].replace('T', ' ')}] {message['content']}"
        for message in space.observed
        if message["peer_id"] == request.ids["peer"]
        and message["session_id"] in sessions
        and session in (None, message["session_id"])
        and matches(message)
    ]
    return "\n".join(["## Explicit Observations", "", *lines[-most:], ""]) if lines else ""


def _requested_scope(state: State, request: Request) -> str | list[str] | None:
    """Return the body's `scope`, which an older server ignores. A session filter excludes it."""
    body = request.body
    scope: str | list[str] | None = body.get("scope") if state.supports_scopes else None
    by_session = body.get("session_id") or "session_id" in (body.get("filters") or ())
    if scope == [] or (scope and by_session):
        raise invalid("scope", scope)
    return scope


def _in_scope(space: Workspace, scope: str | list[str] | None) -> Collection[str]:
    """Return the sessions in `scope`, or all sessions if it is None."""
    if scope is None:
        return space.sessions
    wanted = {_scope(space, name).id for name in ([scope] if isinstance(scope, str) else scope)}
    return {name: one for name, one in space.sessions.items() if one.scopes & wanted}


def _scope(space: Workspace, name: str) -> Resource:
    if name not in space.scopes:
        raise Refusal(404, f"There is no scope {name}.")
    return space.scopes[name]


def _describe(space: Workspace, resources: Iterable[Resource]) -> list[Json]:
    return [resource.describe() | {"workspace_id": space.id} for resource in resources]


def _page(request: Request, items: list[Json], columns: Collection[str]) -> Response:
    page = checks.count("page", request.query.get("page", 1), math.inf)
    size = checks.count("size", request.query.get("size", 50))
    found = list(filter(compile_filters((request.body or {}).get("filters"), columns), items))
    if request.query.get("reverse", "").lower() in ("true", "1"):
        found.reverse()
    counts = {"total": len(found), "page": page, "size": size, "pages": -(-len(found) // size)}
    return Response(200, {"items": found[(page - 1) * size : page * size], **counts})


@lru_cache(maxsize=100_000)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))
