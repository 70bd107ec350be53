"""Maps each method and path to a route. A route is named after its function."""

import json
import re
from collections.abc import Callable, Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from dsh_honcho_sdk.testing import _reads as reads
from dsh_honcho_sdk.testing import _writes as writes
from dsh_honcho_sdk.testing._state import State
from dsh_honcho_sdk.testing._wire import Refusal, Request, Response, invalid

_WORKSPACE = "/v3/workspaces/(?P<workspace>[^/]+)"
_SESSION = f"{_WORKSPACE}/sessions/(?P<session>[^/]+)"
_PEER = f"{_WORKSPACE}/peers/(?P<peer>[^/]+)"
_MEMBER = f"{_SESSION}/peers/(?P<peer>[^/]+)"

_ROUTES: list[tuple[str, str, Callable[[State, Request], Response]]] = [
    ("POST", f"{_SESSION}/messages", writes.add_messages),
    ("POST", f"{_SESSION}/messages/list", reads.list_messages),
    ("POST", f"{_SESSION}/search", reads.search),
    ("GET", f"{_MEMBER}/config", reads.get_peer_config),
    ("PUT", f"{_MEMBER}/config", writes.set_peer_config),
    ("PUT", _SESSION, writes.update_session),
    ("DELETE", _SESSION, writes.delete_session),
    ("POST", f"{_PEER}/search", reads.search),
    ("POST", f"{_PEER}/representation", reads.representation),
    ("POST", f"{_PEER}/chat", reads.chat),
    ("POST", f"{_WORKSPACE}/sessions", writes.create_session),
    ("POST", f"{_WORKSPACE}/sessions/list", reads.list_sessions),
    ("POST", f"{_WORKSPACE}/peers", writes.create_peer),
    ("POST", f"{_WORKSPACE}/peers/list", reads.list_peers),
    ("POST", f"{_WORKSPACE}/search", reads.search),
    ("GET", f"{_WORKSPACE}/scopes/(?P<scope>[^/]+)", reads.get_scope),
    ("GET", f"{_WORKSPACE}/queue/status", reads.queue_status),
    ("PUT", _WORKSPACE, writes.update_workspace),
    ("DELETE", _WORKSPACE, writes.delete_workspace),
    ("POST", "/v3/workspaces", writes.create_workspace),
    ("POST", "/v3/workspaces/list", reads.list_workspaces),
    ("GET", "/health", reads.health),
]
_HANDLERS = {handler.__name__: handler for _, _, handler in _ROUTES}


def parse(method: str, target: str, headers: Mapping[str, str], raw: bytes) -> Request:
    """Name the route of an HTTP request, and decode its parts."""
    url = urlsplit(target)
    route, ids = "unknown", {}
    for verb, pattern, handler in _ROUTES:
        if verb == method and (match := re.fullmatch(pattern, url.path)):
            route = handler.__name__
            ids = {name: unquote(value) for name, value in match.groupdict().items()}
            break
    try:
        body = json.loads(raw)
    except ValueError:  # `answer` refuses it, if the route needs a body.
        body = None
    return Request(method, url.path, route, ids, dict(parse_qsl(url.query)), headers, body, raw)


def answer(state: State, request: Request) -> Response:
    """Carry out a request, or raise a `Refusal`."""
    if request.route == "unknown":
        paths = [f"{_SESSION}/messages/[^/]+", *(pattern for _, pattern, _ in _ROUTES)]
        if any(re.fullmatch(pattern, request.path) for pattern in paths):
            raise Refusal(405, "Method Not Allowed")
        raise Refusal(404, "Not Found")
    needs_body = request.method in ("POST", "PUT") and not request.route.startswith("list_")
    if (needs_body or request.raw) and not isinstance(request.body, dict):
        raise invalid("body", request.raw.decode("utf-8", "replace"))
    return _HANDLERS[request.route](state, request)
