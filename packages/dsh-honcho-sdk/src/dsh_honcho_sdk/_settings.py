"""The `[provider]` table."""

import ipaddress
import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import Field, ValidationInfo, field_validator, model_validator

from dsh_honcho import AbsolutePath, Id, Identity, Settings, is_id


def _default_state_root() -> Path:
    # Resolved, because home and temporary folders are often links, on macOS above all.
    return platformdirs.user_data_path("dsh-honcho", appauthor=False).resolve()


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_aliases(entries: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """Return the aliases in `alias=canonical` entries, and the malformed or conflicting entries."""
    aliases: dict[str, str] = {}
    skipped = []
    for entry in entries:
        alias, _, canonical = (side.strip() for side in entry.partition("="))
        is_valid = is_id(alias) and is_id(canonical)
        if not is_valid or aliases.setdefault(alias, canonical) != canonical:
            skipped.append(entry)
    return aliases, skipped


class ProviderSettings(Settings):
    """Who the user is, and where their memory is kept."""

    workspace_id: Id = Field(default="dsh", description="The workspace that holds the memory.")
    user_peer_id: Id = Field(
        default="user", description="The user's peer id. If absent, `HONCHO_USER_PEER_ID`."
    )
    assistant_peer_id: Id = Field(default="assistant", description="The agent's peer id.")
    agent_peer_ids: tuple[str, ...] = Field(
        default=(),
        description='The other legitimate agents, like `["reviewer", "planner"]`. With any, '
        "an unlisted peer is reported. If absent, the comma-separated list in "
        "`HONCHO_AGENT_PEER_IDS` is used.",
    )
    peer_aliases: tuple[str, ...] = Field(
        default=(),
        description='Other names of peers, like `{ bot = "assistant" }` or `"bot=assistant,a=b"`. '
        "If absent, `HONCHO_PEER_ALIASES`.",
    )
    project_id: Id | None = Field(
        default=None,
        description="One project for everything. If absent, each repository is a project.",
    )
    state_root: AbsolutePath = Field(
        default_factory=_default_state_root,
        description="Where memory is kept. If absent, `dsh-honcho` in the user's data folder.",
    )
    exclude: tuple[AbsolutePath, ...] = Field(
        default=(), description="Folders in which memory does nothing at all."
    )
    redact_patterns: tuple[str, ...] = Field(
        default=(), description="Regular expressions for further secrets to redact."
    )
    embedding_model: str = Field(
        default="Xenova/all-MiniLM-L6-v2",
        description='A Hugging Face model or a folder, with ONNX weights. `""` searches by words.',
    )

    base_url: str | None = Field(
        default=None,
        alias="baseURL",
        description="Honcho's address, like `https://api.honcho.dev`. It needs `workspaceId` and "
        "`userPeerId`. If absent, nothing goes to Honcho.",
    )
    api_key_env: str = Field(
        default="HONCHO_API_KEY",
        description='The name of the variable that holds the key. `""` for a server without auth.',
    )
    allow_insecure_http: bool = Field(
        default=False, description="Accept plain `http://` for a host other than loopback."
    )
    workspace_auto_create: bool = Field(
        default=False, description="Create the workspace in Honcho if it is missing."
    )
    peer_auto_create: bool = Field(default=True, description="Create missing peers in Honcho.")
    session_auto_create: bool = Field(
        default=True,
        description="Create missing sessions in Honcho. `forget` always creates its own.",
    )
    assistant_observation: bool = Field(
        default=False, description="Let Honcho derive a profile of the assistant too."
    )
    local_store: bool = Field(
        default=True,
        description="If false, Honcho alone is read, and no text stays here once it is delivered.",
    )
    user_context: Literal["off", "project", "global"] = Field(
        default="project",
        description='Honcho\'s profile of the user: "off", from this "project", or "global".',
    )
    dialectic: bool = Field(
        default=False, description="Have Honcho's own model answer `memory_recall` too."
    )
    request_timeout_ms: int = Field(
        default=10_000, ge=10, le=120_000, description="The deadline of a background request."
    )
    search_timeout_ms: int = Field(
        default=3000, ge=10, le=8000, description="How long a search tool waits for Honcho."
    )
    late_commit_ms: int = Field(
        default=25_000,
        ge=0,
        le=30_000,
        description="How long a write with an unknown outcome may take to appear in Honcho.",
    )
    drain_timeout_ms: int = Field(
        default=3000, ge=0, le=10_000, description="How long shutdown goes on delivering."
    )
    mirror_interval_ms: int = Field(
        default=60_000, ge=100, description="How often to poll Honcho for other machines' memories."
    )

    @property
    def identity(self) -> Identity:
        """The configured peers, without the entries in `malformed_peer_entries`."""
        agents = list(filter(is_id, self.agent_peer_ids))
        aliases, _ = _parse_aliases(self.peer_aliases)
        return Identity(self.user_peer_id, self.assistant_peer_id, agents, aliases)

    @property
    def malformed_peer_entries(self) -> list[str]:
        """The entries of `peerAliases` and `agentPeerIds` that are skipped, for `doctor`."""
        _, skipped = _parse_aliases(self.peer_aliases)
        return skipped + [agent for agent in self.agent_peer_ids if not is_id(agent)]

    @field_validator("agent_peer_ids", "peer_aliases", mode="before")
    @classmethod
    def _split_entries(cls, value: object, info: ValidationInfo) -> object:
        """Accept comma-separated text, a list or, for aliases, a table."""
        if isinstance(value, dict) and info.field_name == "peer_aliases":
            if not all(isinstance(canonical, str) for canonical in value.values()):
                raise ValueError('must give each alias one peer, like bot = "assistant"')
            return [f"{alias}={canonical}" for alias, canonical in value.items()]
        texts = [value] if isinstance(value, str) else value
        if not (isinstance(texts, list | tuple) and all(isinstance(each, str) for each in texts)):
            raise ValueError("must be text or a list of texts")
        return [entry.strip() for text in texts for entry in text.split(",") if entry.strip()]

    @field_validator("base_url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        match = re.fullmatch(r"(https?://[\w.:\[\]-]+)([\w./~%-]*)", url.strip(), re.I | re.A)
        if not match or not urlsplit(match[1]).hostname or urlsplit(match[1]).port == 0:
            raise ValueError("must be like https://api.honcho.dev, with no credentials or query")
        return match[1].lower() + match[2].rstrip("/").removesuffix("/v3")

    @field_validator("api_key_env")
    @classmethod
    def _check_variable(cls, name: str) -> str:
        # Error messages quote this name, so a key that was pasted here must be refused.
        if not re.fullmatch(r"([A-Za-z_]\w{0,63})?", name, re.A):
            raise ValueError("must be the name of an environment variable, never the key")
        return name

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (identity := self.identity).user == identity.assistant:
            through = ", also after peerAliases" if self.peer_aliases else ""
            raise ValueError(f"userPeerId and assistantPeerId must differ{through}")
        if self.base_url is None:
            if not self.local_store:
                raise ValueError("localStore = false needs a baseURL")
        elif not {"workspace_id", "user_peer_id"} <= self.model_fields_set:
            raise ValueError(
                "with baseURL, set workspaceId and userPeerId, or two people could share one memory"
            )
        elif self.base_url.startswith("http:") and not (
            self.allow_insecure_http or is_loopback(self.base_url)
        ):
            raise ValueError("baseURL is plain http: use https, or set allowInsecureHttp = true")
        return self
