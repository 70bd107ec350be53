"""Puts the pages behind the guard, and serves them on a free port of the loopback address."""

import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from dsh_honcho_bundle.ui.guard import HOST, MAX_REQUEST_BYTES, Access, Guard
from dsh_honcho_bundle.ui.pages import (
    artifacts,
    forgetting,
    health,
    memories,
    projects,
    prompt,
    rules,
    search,
    sessions,
)
from dsh_honcho_bundle.ui.rendering import render
from dsh_honcho_bundle.ui.viewer import RunChecks, Viewer, open_viewer

_PAGES = (projects, sessions, search, memories, forgetting, rules, prompt, artifacts, health)
_SHUTDOWN_SECONDS = 5


async def serve(
    config_file: Path | None,
    run_checks: RunChecks,
    announce: Callable[[str], None],
    *,
    open_browser: bool,
) -> None:
    """Run the viewer until SIGINT or SIGTERM. `announce` gets its URL once that answers."""
    async with open_viewer(config_file, run_checks) as viewer:
        with socket.create_server((HOST, 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            access = Access(listener.getsockname()[1])
            server = _create_server(viewer, access)
            # uvicorn re-raises the signal once it has stopped. These handlers keep that from ending
            # the process before memory is closed.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
            announce(access.url)
            if open_browser:  # Some browsers block their caller until they are closed.
                url = access.single_use_url
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            await server.serve([listener])


def _create_server(viewer: Viewer, access: Access) -> uvicorn.Server:
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app = Starlette(
        routes=[static, *(route for module in _PAGES for route in module.ROUTES)],
        exception_handlers={404: _not_found},
    )
    app.state.viewer = viewer
    settings = uvicorn.Config(
        Guard(app, access),
        http="h11",
        h11_max_incomplete_event_size=MAX_REQUEST_BYTES,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        # An address holds the token or what the user has typed, so nothing is logged.
        access_log=False,
        log_config=None,
        log_level="critical",
    )
    return uvicorn.Server(settings)


async def _not_found(request: Request, _: Exception) -> Response:
    return render(request, "refused.html", 404, reason="not_found")
