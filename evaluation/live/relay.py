"""A loopback relay between memory and Honcho, which sees every request that memory makes."""

import re
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

import httpx

from dsh_honcho import Json
from evaluation.live.server import Server

_READ = re.compile(r"GET .*|POST .*/(list|search|representation)")
_ID = re.compile(r"/(workspaces|sessions|peers|scopes)/(?!list$)[^/]+")


class Relay:
    """It passes requests on unchanged. With `read_only` it refuses, and counts, every write."""

    def __init__(self, server: Server, *, read_only: bool = False) -> None:
        self.requests: list[tuple[str, bytes]] = []
        """The route, without its ids, and the target and body of each request."""
        self._server, self._read_only = server, read_only
        relay = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with suppress(ConnectionError):  # Memory gave up waiting.
                    super().handle()

            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = relay._pass_on(self.command, self.path, self.headers["Authorization"], body)
                self.send_response_only(reply.status_code)
                self.send_header("Content-Length", str(len(reply.content)))
                if "Retry-After" in reply.headers:
                    self.send_header("Retry-After", reply.headers["Retry-After"])
                self.end_headers()
                self.wfile.write(reply.content)

            do_GET = do_POST = do_PUT = do_DELETE = serve

        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def counts(self) -> Json:
        """Count the requests so far. A write counts even if it was refused."""
        routes = Counter(route for route, _ in self.requests)
        return {
            "total": routes.total(),
            "writes": sum(n for route, n in routes.items() if not _READ.fullmatch(route)),
            "bytes": sum(len(sent) for _, sent in self.requests),
            "by_route": dict(sorted(routes.items())),
        }

    def _pass_on(self, method: str, target: str, key: str | None, body: bytes) -> httpx.Response:
        route = method + " " + _ID.sub(r"/\1/*", target.partition("?")[0])
        self.requests.append((route, target.encode() + body))
        # Other users of this machine can reach the port, and must not borrow the admin's key.
        if key != f"Bearer {self._server.key}":
            return httpx.Response(httpx.codes.UNAUTHORIZED)
        if self._read_only and not _READ.fullmatch(route):
            return httpx.Response(httpx.codes.METHOD_NOT_ALLOWED)
        try:
            headers = {"Content-Type": "application/json"}
            return self._server.http.request(method, target, content=body, headers=headers)
        except httpx.HTTPError:
            return httpx.Response(httpx.codes.BAD_GATEWAY)
