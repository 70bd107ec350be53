"""The ways in which a request fails, and what the user can do about each."""

from dsh_honcho import ConfigError, UnavailableError

_WAIT = "Nothing is lost, and it is retried automatically."

EXPLANATIONS = {
    "honcho_unreachable": (
        "Honcho could not be reached.",
        f"Check baseURL and the network. {_WAIT}",
    ),
    "honcho_timeout": ("Honcho did not answer in time.", f"Check the server. {_WAIT}"),
    "honcho_rate_limited": ("Honcho is limiting the rate of requests.", _WAIT),
    "honcho_unavailable": ("Honcho is unavailable.", f"Check the server. {_WAIT}"),
    "honcho_server_error": ("Honcho failed on a request.", f"Check the server's log. {_WAIT}"),
    "honcho_rejected": ("Honcho refused a request as invalid.", "Check that it is Honcho v3."),
    "honcho_not_found": ("Honcho has no such route or session.", "Check baseURL."),
    "honcho_redirected": ("Honcho answered with a redirect.", "Set baseURL to the final address."),
    "honcho_bad_reply": ("The reply was not a valid Honcho reply.", "Check baseURL and any proxy."),
    "honcho_misconfigured": (
        "The environment names a proxy or certificates that cannot be used.",
        "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE, and restart DSH.",
    ),
    "honcho_unauthorized": (
        "Honcho refused the key.",
        "Put a key for this workspace in the variable that apiKeyEnv names, and restart DSH.",
    ),
    "workspace_unverified": (
        "The workspace was not found in Honcho, or it has no peers and the key cannot list it.",
        "Create it in Honcho with at least one peer, or set workspaceAutoCreate = true.",
    ),
    "peer_missing": (
        "A peer does not exist in Honcho.",
        "Create the user's and the assistant's peers, or set peerAutoCreate = true.",
    ),
    "session_deleted": (
        "A session was deleted in Honcho, and its id cannot be reused until Honcho purges it.",
        "Check that Honcho's deriver is running. Nothing is lost: deliveries are retried "
        "automatically, but a `forget --remote` that failed must be run again.",
    ),
    "session_missing": (
        "A session does not exist in Honcho.",
        "Create the sessions that `dsh-honcho outbox list` shows, or set sessionAutoCreate = true.",
    ),
}
"""The cause and the next step of each code."""

_CODES = {
    400: "honcho_rejected",
    401: "honcho_unauthorized",
    403: "honcho_unauthorized",
    404: "honcho_not_found",
    408: "honcho_timeout",
    413: "honcho_rejected",
    422: "honcho_rejected",
    429: "honcho_rate_limited",
    500: "honcho_server_error",
}


class HonchoError(UnavailableError):
    """A failed request. The body of the server's reply is never kept, since it may quote text."""

    def __init__(self, code: str, *, may_commit_late: bool = False, retry_after: float = 0) -> None:
        super().__init__(code, *EXPLANATIONS[code])
        self.may_commit_late = may_commit_late
        """Whether the server may still be working on the request."""
        self.retry_after = retry_after

    @property
    def refused(self) -> bool:
        """Whether the request surely had no effect."""
        return self.code in ("honcho_rate_limited", "honcho_rejected", "honcho_unauthorized")

    @property
    def needs_operator(self) -> bool:
        """Whether every request will fail in this way until somebody changes something."""
        return self.code in ("honcho_unauthorized", "workspace_unverified", "peer_missing")


def from_status(status: int, retry_after: float) -> HonchoError:
    code = "honcho_redirected" if status < 400 else _CODES.get(status, "honcho_unavailable")
    # These statuses mean that a gateway gave up, while the server may still commit the write.
    late = status in (408, 502) or status >= 504
    return HonchoError(code, may_commit_late=late, retry_after=retry_after)


def bad_reply() -> HonchoError:
    return HonchoError("honcho_bad_reply", may_commit_late=True)


def no_honcho() -> ConfigError:
    return ConfigError("no_honcho", "Honcho is not set up.", "Set provider.baseURL.")
