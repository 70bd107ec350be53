"""An admin client for Honcho. It shares no request code with the client under test."""

import itertools
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, Self

import httpx
from pydantic import ValidationError

from dsh_honcho import ConfigError, Json, UnavailableError
from dsh_honcho_sdk import ProviderSettings

_PAGE = 100
_POLL_SECONDS = 0.25
_RATE_LIMIT_PAUSES = (0, 0.5, 2, 8)


class Server:
    """The Honcho that `HONCHO_BASE_URL` names. No error quotes its replies, which echo text."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.url = _checked_url(environ["HONCHO_BASE_URL"])
        self.key = environ["HONCHO_API_KEY"].strip()
        # A short one would turn up in the corpus by chance, and pass for a leak.
        if not re.fullmatch(r"[!-~]{16,}", self.key):
            raise ConfigError(
                "invalid_key", "HONCHO_API_KEY must be 16 or more visible characters."
            )
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.key}"},
            timeout=30,
            limits=httpx.Limits(keepalive_expiry=4),  # Honcho hangs up after five idle seconds.
            trust_env=self.url.startswith("https:"),  # A proxy must not see a key in the clear.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def call(self, method: str, route: str, body: Json | None = None) -> Any:
        """Call a route under `/v3/workspaces`. A DELETE of something absent succeeds."""
        try:
            for pause in _RATE_LIMIT_PAUSES:
                time.sleep(pause)
                response = self.http.request(method, f"/v3/workspaces{route}", json=body)
                if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                    break
            if method == "DELETE" and response.status_code == httpx.codes.NOT_FOUND:
                return None
            return response.raise_for_status().json()
        except httpx.HTTPStatusError as error:
            cause = f"Honcho answered with status {error.response.status_code}."
        except (httpx.HTTPError, ValueError):
            cause = "Honcho could not be reached, or the reply was not Honcho's."
        next_step = "Check HONCHO_BASE_URL, and that HONCHO_API_KEY is an admin's key."
        raise UnavailableError("honcho_failed", cause, next_step)

    def workspace(self, name: str) -> Json | None:
        """Return a workspace if it exists, without creating it."""
        return next((one for one in self._list("", {"id": name}) if one["id"] == name), None)

    def sessions(self, workspace: str) -> list[str]:
        return [session["id"] for session in self._list(f"/{workspace}/sessions")]

    def messages(self, workspace: str) -> list[Json]:
        routes = (f"/{workspace}/sessions/{each}/messages" for each in self.sessions(workspace))
        return [message for route in routes for message in self._list(route)]

    def has_processed(self, workspace: str, messages: int) -> bool:
        """Tell whether the deriver is done, and that many messages can be found by meaning."""
        queue = self.call("GET", f"/{workspace}/queue/status")
        if queue["pending_work_units"] or queue["in_progress_work_units"]:
            return False
        # Search has no minimum score, so any word finds every embedded message.
        found = self.call("POST", f"/{workspace}/search", {"query": "unsaid", "limit": _PAGE})
        return len(found) >= min(messages, _PAGE)

    def _list(self, route: str, filters: Json | None = None) -> list[Json]:
        items: list[Json] = []
        for page in itertools.count(1):
            reply = self.call(
                "POST", f"{route}/list?page={page}&size={_PAGE}", {"filters": filters}
            )
            items += reply["items"]
            if len(reply["items"]) < _PAGE:
                break
        return items


def wait_until(condition: Callable[[], object], seconds: float) -> Json:
    """Poll for at most `seconds`, and report how it went."""
    started_at = time.monotonic()
    while not (met := condition()) and time.monotonic() - started_at < seconds:
        time.sleep(_POLL_SECONDS)
    return {"timed_out": not met, "seconds": round(time.monotonic() - started_at, 1)}


def _checked_url(url: str) -> str:
    """Validate the address by the rules of `baseURL`."""
    try:
        return str(ProviderSettings(baseURL=url, workspace_id="w", user_peer_id="u").base_url)
    except ValidationError:
        raise ConfigError(
            "invalid_url",
            "HONCHO_BASE_URL is not an address that the key may be sent to.",
            "Use https://, or http:// on loopback, with no credentials or query.",
        ) from None
