"""The routes that create, change and delete."""

from dsh_honcho import Json
from dsh_honcho_sdk.testing import _checks as checks
from dsh_honcho_sdk.testing._state import Resource, State, Workspace, observe_flags
from dsh_honcho_sdk.testing._wire import Refusal, Request, Response


def create_workspace(state: State, request: Request) -> Response:
    name = checks.body_id(request.body.get("id"))
    if name in state.workspaces:
        return Response(200, state.workspaces[name].describe())
    return Response(201, _replace(state.create(name), request.body))


def update_workspace(state: State, request: Request) -> Response:
    return Response(200, _replace(_workspace(state, request), request.body))


def delete_workspace(state: State, request: Request) -> Response:
    space = state.workspaces.get(request.ids["workspace"])
    if space is None:
        raise Refusal(404, "There is no such workspace.")
    if any(session.is_active for session in space.sessions.values()):
        raise Refusal(409, "The workspace has active sessions.")
    space.deleted = True
    return Response(202, {"message": "The workspace will be purged."})


def create_peer(state: State, request: Request) -> Response:
    name = checks.body_id(request.body.get("id"))
    space = _workspace(state, request)
    status = 200 if name in space.peers else 201
    return Response(status, _replace(space.peer(name), request.body) | {"workspace_id": space.id})


def create_session(state: State, request: Request) -> Response:
    body = request.body
    name = checks.body_id(body.get("id"))
    peers = [checks.body_id(peer, "peers") for peer in body.get("peers") or ()]
    sent_scopes = body.get("scopes") if state.supports_scopes else None
    scopes = [checks.body_id(scope, "scopes") for scope in sent_scopes or ()]
    space = _workspace(state, request)
    status = 200 if name in space.sessions else 201
    session = space.session(name)
    for peer in peers:
        space.join(session, peer, body["peers"][peer])
    for scope in scopes:
        space.scopes.setdefault(scope, Resource(scope))
        session.scopes.add(scope)
        session.backfills += bool(session.messages)
    return Response(status, _replace(session, body) | {"workspace_id": space.id})


def update_session(state: State, request: Request) -> Response:
    space = _workspace(state, request)
    session = space.session(checks.path_id(request.ids["session"]))
    return Response(200, _replace(session, request.body) | {"workspace_id": space.id})


def delete_session(state: State, request: Request) -> Response:
    session = state.read(request.ids["workspace"]).sessions.get(request.ids["session"])
    if session is None or not session.is_active:
        raise Refusal(404, "There is no such session.")
    session.is_active = False
    return Response(202, {"message": "The session will be purged."})


def set_peer_config(state: State, request: Request) -> Response:
    space = _workspace(state, request)
    space.peer(request.ids["peer"])
    space.session(request.ids["session"]).peers[request.ids["peer"]] = observe_flags(request.body)
    return Response(204)


def add_messages(state: State, request: Request) -> Response:
    messages = checks.batch(request.body)
    name = checks.path_id(request.ids["session"])
    space = _workspace(state, request)
    session = space.session(name)
    for peer in dict.fromkeys(message["peer_id"] for message in messages):
        space.join(session, peer, {})
    # Checked late, because in Honcho a failed batch still creates its session.
    checks.embeddable(messages)
    stored = [
        space.add(session, message, reasoning=_reasoning(sent))
        for message, sent in zip(messages, request.body["messages"], strict=True)
    ]
    state.log += stored
    return Response(201, list(map(checks.echo, stored, request.body["messages"])))


def _workspace(state: State, request: Request) -> Workspace:
    return state.create(checks.path_id(request.ids["workspace"]))


def _replace(resource: Resource, body: Json) -> Json:
    """Overwrite whatever the body sends, with no merging, and describe the result."""
    if (metadata := checks.metadata(body)) is not None:
        resource.metadata = metadata
    if (configuration := body.get("configuration")) is not None:
        resource.configuration = configuration
    return resource.describe()


def _reasoning(message: Json) -> bool:
    reasoning = (message.get("configuration") or {}).get("reasoning") or {}
    return reasoning.get("enabled") is not False
