"""Lets only the user's own browser reach the viewer, and restricts what its pages may do."""

import secrets
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dsh_honcho_bundle.ui.rendering import render, root_of

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 2**21
"""The limit of a request's headers, and of its body."""

_COOKIE = "dsh-honcho-token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, a form would send `Origin: null`.
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """The address and the secrets of one run of the viewer."""

    def __init__(self, port: int) -> None:
        self.hosts = {f"{HOST}:{port}", f"localhost:{port}"}
        self.root = f"/{secrets.token_hex(12)}"
        """The path under which the pages are served, and to which the cookie is limited.

        A browser sends a cookie to every port of its host. Limiting the cookie to a secret path
        keeps other local servers from receiving the token. The path is revealed only to a request
        that has the token.
        """
        self.token = secrets.token_urlsafe(32)
        self._single_use_token: str | None = secrets.token_urlsafe(32)
        self.url = f"http://{HOST}:{port}/?token={self.token}"
        self.single_use_url = f"http://{HOST}:{port}/?token={self._single_use_token}"
        """The URL for launching a browser. It works once, as other users can read command lines."""

    def redeem(self, token: str) -> bool:
        """Return whether `token` is valid, and use it up if it is the single-use token."""
        if self._single_use_token and _equal(token, self._single_use_token):
            self._single_use_token = None
            return True
        return _equal(token, self.token)


class Guard:
    """Middleware that checks `Host`, `Origin` and the token, and adds the security headers."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if _equal("/".join(scope["path"].split("/", 2)[:2]), self._access.root):
            scope["root_path"] = self._access.root  # Routes and links are relative to this.
        answer = self._intercept(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """Return the response to a request that must not reach the pages, or else None."""
        access, headers = self._access, request.headers
        if (host := headers.get("host")) not in access.hosts:
            return _refuse(request, "wrong_host", 403)
        is_read, origin = request.method in ("GET", "HEAD"), headers.get("origin")
        if origin != f"http://{host}" and not (is_read and origin is None):
            return _refuse(request, "wrong_origin", 403)
        if is_read and request.scope["path"].startswith("/static/"):
            return None  # Static files hold no user data, and error pages need the CSS.
        cookie = request.cookies.get(_COOKIE, "") if root_of(request) else ""
        has_cookie = _equal(cookie, access.token)
        token = request.query_params.get("token") if is_read else None
        if token is not None and (access.redeem(token) or has_cookie):
            return self._sign_in(request)
        if not has_cookie:
            return _refuse(request, "no_token", 403)
        if "transfer-encoding" in headers:  # Browsers always send a form's Content-Length.
            return _refuse(request, "too_large", 411)
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return _refuse(request, "too_large", 413)
        return None

    def _sign_in(self, request: Request) -> Response:
        """Move the token into the cookie, and redirect to the same page under the root."""
        query = urlencode(
            [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        )
        root, token = self._access.root, self._access.token
        page = request.scope["path"].removeprefix(root).lstrip("/")
        target = f"{root}/{quote(page)}" + (query and f"?{query}")
        response: Response
        if request.headers.get("sec-fetch-site") == "cross-site":
            # If a navigation starts on another site or in a file, browsers omit a SameSite=Strict
            # cookie from all of its redirects. So serve a page that starts a new navigation.
            response = render(request, "entering.html", target=target)
        else:
            response = RedirectResponse(target, 303)
        response.headers["Referrer-Policy"] = "no-referrer"
        response.set_cookie(_COOKIE, token, path=root, httponly=True, samesite="strict")
        return response


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refuse(request: Request, reason: str, status: int) -> Response:
    return render(request, "refused.html", status, reason=reason)
