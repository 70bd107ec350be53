"""Builds the provider and its consumers from the configuration, and connects them."""

import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dsh_agent_memory import AgentMemory, Conversation
from dsh_honcho import Caller, EventLog, Memory, Scope, Tool
from dsh_honcho_bundle._config import Config, load_config, projects_of
from dsh_honcho_bundle._session import Session
from dsh_honcho_sdk import Provider
from dsh_tool_memory import ToolMemory

if TYPE_CHECKING:
    from dsh_artifact_memory import ArtifactMemory

MAX_CONTEXTS = 128


class OpenMemory:
    """Memory for any number of sessions and projects at once. Get it from `open_memory`."""

    def __init__(
        self, config: Config, provider: Memory, artifacts: "ArtifactMemory | None" = None
    ) -> None:
        self.config = config
        self.provider = provider
        self.events: EventLog = getattr(provider, "events", None) or EventLog()
        """The provider's `agent_events` log. If it has none, this stays empty."""
        self.artifacts = artifacts
        """Artifact memory, if it is enabled."""
        self.memory: Memory = provider if artifacts is None else artifacts
        """The `Memory` to use: artifact memory if it is enabled, and otherwise the provider."""
        self.tools: tuple[Tool[Any], ...] = (
            *ToolMemory(self.memory, config.tools).tools,
            *(() if artifacts is None else artifacts.tools),
        )
        """The model tools that are switched on."""
        if (switches := config.agent_memory).digest and isinstance(provider, Provider):
            provider.enable_digests(
                history=switches.digest_history,
                daily_tokens=switches.digest_daily_tokens,
                quiet_seconds=switches.digest_quiet_ms / 1000,
                retry_seconds=switches.digest_retry_ms / 1000,
            )
        log = provider.recalls if isinstance(provider, Provider) else None
        agent = AgentMemory(self.memory, config.agent_memory, log)
        self.projects = projects_of(config)
        """Which project a folder belongs to."""
        self._conversation_of = lru_cache(MAX_CONTEXTS)(partial(Conversation, agent))

    def session(
        self,
        id: str,
        *,
        cwd: str | Path | None = None,
        project: str | None = None,
        subagent: bool = False,
        visited: Iterable[str | Path] = (),
    ) -> Session:
        """Return the session `id` of `project`, or else of the project that `cwd` belongs to.

        With neither, `cwd` is the working folder. The session is excluded, whatever `project` is,
        if `cwd` or a folder that it has `visited` since is excluded.
        """
        start = Path(cwd or "").expanduser() if cwd is not None or project is None else None
        project = self.projects.of_session(start, visited, project)
        conversation = None
        if project is not None:
            settings = self.config.provider
            scope = Scope(settings.workspace_id, settings.user_peer_id, project)
            conversation = self._conversation_of(Caller(scope, id, subagent))
        return Session(self.memory, conversation, self.tools)


def create_artifact_memory(
    config: Config,
    provider: Memory,
    environ: Mapping[str, str] = os.environ,
    background: bool = False,
) -> "ArtifactMemory | None":
    """Build artifact memory around `provider`, if it is enabled. The caller opens it."""
    if not config.artifact_memory.enabled:
        return None
    from dsh_artifact_memory import ArtifactMemory  # Loaded only if it is enabled.

    return ArtifactMemory(
        provider,
        config.artifact_memory,
        state_root=config.provider.state_root,
        environ=environ,
        background=background,
        admission=provider.admission if isinstance(provider, Provider) else None,
    )


@asynccontextmanager
async def open_memory(
    config: Config | str | Path | None = None,
    *,
    provider: Memory | None = None,
    environ: Mapping[str, str] = os.environ,
    background: bool = True,
) -> AsyncIterator[OpenMemory]:
    """Open memory as `config` says: a `Config`, a file, or None for the user's own file.

    A `provider` takes the built-in one's place, and is the caller's to open and close.
    `background=False` starts no background work, which suits a process that makes one call.
    """
    if not isinstance(config, Config):
        config = load_config(config, environ)
    async with AsyncExitStack() as stack:
        if provider is None:
            built_in = Provider(config.provider, environ=environ, background=background)
            built_in.check_key()
            provider = await stack.enter_async_context(built_in)
        if artifacts := create_artifact_memory(config, provider, environ, background):
            await stack.enter_async_context(artifacts)
        yield OpenMemory(config, provider, artifacts)
