"""The stand-in's HTTP server: connections, keys and faults."""

import json
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from dsh_honcho_sdk.testing._faults import Fault
from dsh_honcho_sdk.testing._routes import answer, parse
from dsh_honcho_sdk.testing._state import State
from dsh_honcho_sdk.testing._wire import Refusal, Request, Response

_HOST = "127.0.0.1"
_STOP_POLL_SECONDS = 0.02


class StandInHoncho(State):
    """A Honcho v3 server in this process. It listens on loopback inside a `with` block.

    Args:
        workspaces: The workspaces that exist at first.
        key: The bearer key that requests need; None switches authentication off.
        admin: False limits `key` to `workspaces`.
        scopes: False imitates an older server, which ignores scopes.
    """

    def __init__(
        self,
        workspaces: Iterable[str] = (),
        *,
        key: str | None = None,
        admin: bool = True,
        scopes: bool = True,
    ) -> None:
        super().__init__(workspaces, scopes=scopes)
        self.key = key
        self.requests: list[Request] = []
        """Every request in order of arrival, refused and faulted ones too."""
        self.fault: Callable[[Request], Fault | None] | None = None
        """Chooses each request's fault. Calls never overlap, and must not block."""
        self._allowed = None if admin else tuple(self.workspaces)
        self._listener: _Listener | None = None
        self._port = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        """The base URL, which stays the same across `stop` and `start`."""
        return f"http://{_HOST}:{self._port}"

    def start(self) -> None:
        """Listen, on the same port and with the same data as before."""
        if self._listener is None:
            self._listener = _Listener(self, self._port)
            self._port = self._listener.server_address[1]

    def stop(self) -> None:
        """Close every connection, refuse new ones, and wait until all work has ended."""
        if self._listener is not None:
            self._listener.close()
            self._listener = None

    def _receive(self, request: Request) -> Fault:
        with self._lock:
            self.requests.append(request)
            return (self.fault(request) if self.fault else None) or Fault()

    def _answer(self, request: Request) -> Response:
        with self._lock:
            if not self._admits(request):
                return Response(401, {"detail": "The key is missing, invalid or too narrow."})
            try:
                return answer(self, request)
            except Refusal as refusal:
                return refusal.reply

    def _admits(self, request: Request) -> bool:
        if self.key is None or request.route in ("health", "unknown"):
            return True
        if request.headers.get("authorization") != f"Bearer {self.key}":
            return False
        workspace = request.ids.get("workspace")
        if request.route == "create_workspace" and isinstance(request.body, dict):
            workspace = request.body.get("id")
        return self._allowed is None or workspace in self._allowed


class _Listener(ThreadingTCPServer):
    """The listening socket from one `start` to the next `stop`, with a thread per connection."""

    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, honcho: StandInHoncho, port: int) -> None:
        super().__init__((_HOST, port), _Handler)
        self.honcho = honcho
        self.stopping = threading.Event()
        self._connections: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=[_STOP_POLL_SECONDS], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        for connection in self._connections.copy():
            _hang_up(connection)
        self.stopping.set()
        self.server_close()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Tests kill clients and let them time out on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def _serve(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:  # The sender died in mid-request.
            self.close_connection = True
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = parse(self.command, self.path, headers, raw)
        fault = self.server.honcho._receive(request)
        if fault.drop == "before":
            _hang_up(self.connection)
        self.server.stopping.wait(fault.wait)
        reply = self.server.honcho._answer(request) if fault.commit else None
        reply = fault.reply or reply
        if fault.drop or reply is None:
            self.close_connection = True
        else:
            self._send(reply)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _send(self, reply: Response) -> None:
        body = b"" if reply.body is None else json.dumps(reply.body).encode("ascii")
        self.send_response_only(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):  # The client has hung up already.
        connection.shutdown(socket.SHUT_RDWR)
