"""One machine's memory, opened through the bundle for any user, project or workspace."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dsh_honcho import Json
from dsh_honcho_bundle import Config, OpenMemory, Session, open_memory
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin

FIXTURES = Path(__file__).parents[2] / "tests" / "fixtures"
WORKSPACES = ("synthetic_workspace", "synthetic_other_workspace")
PATIENCE_MS = 30_000
"""Recall's deadline, so that a busy machine changes the times and not the verdict."""

Elsewhere = Literal["project", "human", "workspace"] | None
"""What differs from a case's own scope."""


@dataclass(frozen=True)
class Target:
    """A Honcho, two workspaces that exist in it, and the provider's further settings."""

    url: str
    key_variable: str
    workspaces: tuple[str, str]
    settings: Mapping[str, object] = field(default_factory=dict)


class Machine(AsyncExitStack):
    """Memory stored under `root`. It runs no background work, so timing affects no result."""

    def __init__(self, target: Target, root: Path, **tables: Json) -> None:
        super().__init__()
        self.target, self.root, self.tables = target, root, tables
        self._opened: dict[tuple[str, str], OpenMemory] = {}

    async def memory(self, elsewhere: Elsewhere = None) -> OpenMemory:
        workspace = self.target.workspaces[elsewhere == "workspace"]
        human = "synthetic_other_human" if elsewhere == "human" else "synthetic_human"
        if (workspace, human) not in self._opened:
            provider = {
                "baseURL": self.target.url,
                "apiKeyEnv": self.target.key_variable,
                "workspaceId": workspace,
                "userPeerId": human,
                "assistantPeerId": "synthetic_assistant",
                "stateRoot": str(self.root / "state"),
                **self.target.settings,
                **self.tables.get("provider", {}),
            }
            config = Config.model_validate(self.tables | {"provider": provider})
            opening = open_memory(config, background=False)
            self._opened[workspace, human] = await self.enter_async_context(opening)
        return self._opened[workspace, human]

    async def provider(self, elsewhere: Elsewhere = None) -> Provider:
        provider = (await self.memory(elsewhere)).provider
        assert isinstance(provider, Provider)
        return provider

    async def session(
        self, case: str, name: str, elsewhere: Elsewhere = None, *, subagent: bool = False
    ) -> Session:
        project = f"synthetic_{case}" + "_other" * (elsewhere == "project")
        memory = await self.memory(elsewhere)
        return memory.session(f"synthetic_{case}_{name}", project=project, subagent=subagent)

    async def flush(self) -> None:
        """Deliver everything that was written, or raise the reason why it cannot be."""
        providers = [memory.provider for memory in self._opened.values()]
        pending = [await Admin(each).deliveries.flush() for each in providers]
        if pending and pending[-1]:  # The outbox is shared, so only the last count is final.
            raise await providers[-1].why_pending()

    async def outbox(self) -> Json:
        """Count what is undelivered, in every project."""
        status = await (await self.session("outbox", "status")).call("memory_status")
        return {"pending": status["pending_deliveries"], "dead": status["dead_letter_count"]}

    async def aclose(self) -> None:
        """Stop, as a host does. The next session starts memory again."""
        await super().aclose()
        self._opened.clear()
