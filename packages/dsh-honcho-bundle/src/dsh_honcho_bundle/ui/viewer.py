"""What all pages share for as long as the viewer runs."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from dsh_honcho import ConfigError, Json, Rule, Scope
from dsh_honcho_bundle._config import Config, config_path, load_config
from dsh_honcho_bundle._memory import OpenMemory, open_memory
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin

RunChecks = Callable[[], AsyncIterator[object]]
"""Yields the results of `doctor`'s checks."""


class BackgroundChecks:
    """Runs `doctor`'s checks on a thread of their own, since some take many seconds."""

    def __init__(self, run_checks: RunChecks) -> None:
        self._run_checks = run_checks
        self.results: list[object] = []
        self.started_at: datetime | None = None
        self.is_running = self.is_complete = False

    def start(self) -> None:
        """Run the checks again, unless they are running."""
        if not self.is_running:
            self.results, self.is_complete = [], False
            self.started_at, self.is_running = datetime.now(UTC), True
            threading.Thread(target=lambda: asyncio.run(self._collect()), daemon=True).start()

    async def _collect(self) -> None:
        # The page shows if the checks did not finish. They also raise if the viewer exits
        # meanwhile.
        with suppress(Exception):
            async for check in self._run_checks():
                self.results.append(check)
            self.is_complete = True
        self.is_running = False


class Viewer:
    """The open memory, its administration API, and the results that pages keep between visits."""

    def __init__(
        self,
        config: Config,
        config_file: Path,
        provider: Provider,
        memory: OpenMemory,
        checks: BackgroundChecks,
    ) -> None:
        self.config, self.config_file = config, config_file
        self.memory, self.checks = memory, checks
        self.admin = Admin(provider, memory.artifacts)
        self.artifact_reports: dict[str, Json] = {}
        """The latest verification of each project's artifacts."""
        self.removed_rules: dict[str, Rule] = {}
        """The rule that was removed last in each project, so that the user can add it again."""
        self._warming: dict[Scope, asyncio.Task[None]] = {}

    def scope(self, project: str) -> Scope:
        settings = self.config.provider
        return Scope(settings.workspace_id, settings.user_peer_id, project)

    def warm(self, scope: Scope) -> None:
        """Start loading a project's search index, the first time that it is opened."""
        if scope not in self._warming:
            self._warming[scope] = asyncio.create_task(self.admin.lookup.warm(scope))

    async def stop_warming(self) -> None:
        for task in self._warming.values():
            task.cancel()
        await asyncio.gather(*self._warming.values(), return_exceptions=True)


@asynccontextmanager
async def open_viewer(config_file: Path | None, run_checks: RunChecks) -> AsyncIterator[Viewer]:
    """Open memory for the viewer. It delivers to Honcho in the background, as DSH does."""
    config = load_config(config_file)
    try:
        provider = Provider(config.provider)
    except ConfigError:  # Without Honcho's key, changes wait in the outbox.
        provider = Provider(config.provider, background=False)
    # A prompt can be tried even while automatic recall is off.
    switches = config.agent_memory.model_copy(update={"recall": "first-root-step"})
    recalling = config.model_copy(update={"agent_memory": switches})
    async with provider, open_memory(recalling, provider=provider, background=False) as memory:
        checks = BackgroundChecks(run_checks)
        viewer = Viewer(config, config_path(config_file), provider, memory, checks)
        try:
            yield viewer
        finally:
            await viewer.stop_warming()
