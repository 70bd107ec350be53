"""Requests to one workspace of one server. This is the only code that holds the key."""

import asyncio
import email.utils
import itertools
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from dsh_honcho import Json
from dsh_honcho_sdk._honcho.errors import HonchoError, bad_reply, from_status
from dsh_honcho_sdk._settings import is_loopback

if TYPE_CHECKING:
    import httpx

PAGE = 100
"""The most items that Honcho accepts in a batch or returns in a page."""

_MAX_REPLY_BYTES = 32 * 2**20
_MAX_RETRY_AFTER = 3600.0
_PACE_SECONDS = 0.21
"""The hosted service takes five requests a second."""
_PACED_FOR_SECONDS = 30.0
"""How long bulk requests are throttled after a rate limit."""


class Client:
    """Makes HTTP requests to Honcho. It never retries: a repeated write would be stored twice."""

    def __init__(self, base_url: str, workspace: str, key: str, timeout: float) -> None:
        self.workspace = workspace
        self._base_url, self._timeout = base_url, timeout
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._http: asyncio.Future[httpx.AsyncClient | None] | None = None
        self._paced_until = self._next_slot = 0.0

    async def request(
        self, method: str, route: str, body: Json | None = None, *, timeout: float = 0
    ) -> Any:
        """Call a route of the workspace, or of the server if it starts with `/`."""
        path = route if route.startswith("/") else f"/v3/workspaces/{self.workspace}/{route}"
        content = None if body is None else orjson.dumps(body)
        try:
            async with asyncio.timeout(timeout or self._timeout):
                return orjson.loads(await self._exchange(method, self._base_url + path, content))
        except TimeoutError:
            raise HonchoError("honcho_timeout", may_commit_late=True) from None
        except orjson.JSONDecodeError:
            raise bad_reply() from None

    async def pace(self) -> None:
        """Throttle bulk requests for a while after Honcho has answered with a rate limit."""
        now = time.monotonic()
        if now < self._paced_until:
            self._next_slot = max(now, self._next_slot + _PACE_SECONDS)
            await asyncio.sleep(self._next_slot - now)

    async def page(self, route: str, filters: Json | None, number: int = 1) -> list[Json]:
        """Return one page of a list."""
        body = {"filters": filters} if filters else {}
        reply = await self.request("POST", f"{route}?page={number}&size={PAGE}", body)
        return objects(reply.get("items") if isinstance(reply, dict) else None)

    async def newest(self, route: str, filters: Json, count: int) -> tuple[int, list[Json]]:
        """Return the length of a list, and its last `count` items, newest first."""
        query = f"{route}?page=1&size={count}&reverse=true"
        match await self.request("POST", query, {"filters": filters}):
            case {"total": int(total), "items": items}:
                return total, objects(items)
            case _:
                raise bad_reply()

    async def items(self, route: str, filters: Json | None = None) -> AsyncIterator[Json]:
        """Yield all of a list."""
        for number in itertools.count(1):
            items = await self.page(route, filters, number)
            for item in items:
                yield item
            if len(items) < PAGE:
                return

    async def close(self) -> None:
        if self._http is not None and (http := await self._http):
            await http.aclose()

    async def _exchange(self, method: str, url: str, content: bytes | None) -> bytearray:
        self._http = self._http or asyncio.ensure_future(asyncio.to_thread(self._connect))
        http = await asyncio.shield(self._http)
        if http is None:
            raise HonchoError("honcho_misconfigured")
        import httpx
        import socksio

        try:
            async with http.stream(method, url, content=content) as response:
                if response.is_success:
                    return await _read(response)
        except httpx.HTTPError as error:
            reached = not isinstance(error, httpx.ConnectError | httpx.ProxyError)
            raise HonchoError("honcho_unreachable", may_commit_late=reached) from None
        except socksio.ProtocolError:  # httpx lets a SOCKS proxy's malformed reply through.
            raise HonchoError("honcho_unreachable") from None
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            self._paced_until = time.monotonic() + _PACED_FOR_SECONDS
        # The body echoes what was sent, so it is dropped unread.
        raise from_status(response.status_code, _retry_after(response))

    def _connect(self) -> "httpx.AsyncClient | None":
        """Create the HTTP client, or return None if the configured proxy or certificates fail."""
        import httpx  # With its certificates this takes 0.2 s, so it is done on a thread.

        # Plain HTTP needs no certificates, so it gets a context that trusts none.
        is_plain = self._base_url.startswith("http://")
        with suppress(OSError, ImportError, ValueError, httpx.InvalidURL):
            return httpx.AsyncClient(
                headers=self._headers,
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,
                timeout=None,
                follow_redirects=False,
                # Honcho closes a connection after five idle seconds, which could break a write.
                limits=httpx.Limits(keepalive_expiry=4),
                trust_env=not is_loopback(self._base_url),  # Loopback must bypass any proxy.
            )
        return None


def objects(reply: object) -> list[Json]:
    """Check that a reply is a list of Honcho's objects, each with an id and with metadata."""
    if not isinstance(reply, list) or not all(
        isinstance(item, dict) and isinstance(item.get("id"), str) for item in reply
    ):
        raise bad_reply()
    return [
        item if isinstance(item.get("metadata"), dict) else item | {"metadata": {}}
        for item in reply
    ]


async def _read(response: "httpx.Response") -> bytearray:
    reply = bytearray()
    async for chunk in response.aiter_bytes():
        reply += chunk
        if len(reply) > _MAX_REPLY_BYTES:
            raise bad_reply()
    return reply


def _retry_after(response: "httpx.Response") -> float:
    value, seconds = response.headers.get("Retry-After", ""), 0.0
    with suppress(ValueError):  # It is seconds, a date, or absent.
        seconds = float(value)
    with suppress(ValueError, OverflowError):
        seconds = email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    return min(seconds, _MAX_RETRY_AFTER) if seconds > 0 else 0.0
