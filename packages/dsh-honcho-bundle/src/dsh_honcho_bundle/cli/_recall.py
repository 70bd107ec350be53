"""Recall as a person asks for it: whatever the switch says, and with failures shown."""

from pathlib import Path

from dsh_honcho import Query
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._output import warn
from dsh_honcho_bundle.cli._project import in_project
from dsh_honcho_sdk import Provider


def preview(named: Path | None, project: str | None, prompt: str) -> str | None:
    """Give the block that a new session would get for `prompt`."""

    async def recall(_: Provider, session: Session) -> str | None:
        # Recall hides failures, and its deadline is meant for a warm worker. A search first
        # raises what is wrong, and loads the index and the model.
        await session.memory.search(session.caller.scope, Query(prompt))
        return await session.recall(prompt)

    config = load_config(named)
    if config.agent_memory.recall == "off":
        warn(
            "note: Recall is off, so DSH gets no block. `dsh-honcho install --recall` turns it on."
        )
    switched_on = config.agent_memory.model_copy(update={"recall": "first-root-step"})
    return in_project(config.model_copy(update={"agent_memory": switched_on}), project, recall)
