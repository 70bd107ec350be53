"""Opens one project's memory for the length of one command."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._memory import open_memory
from dsh_honcho_bundle._project_names import project_id
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._output import note
from dsh_honcho_sdk import Provider

SESSION = "cli"

T = TypeVar("T")


def in_session(
    config: Config,
    project: str | None,
    work: Callable[[Provider, Session], Awaitable[T]],
    notify: Callable[[str], None] = note,
) -> T:
    """Run `work` on `project`, which defaults to the project of the working folder.

    If that folder is a copy of a repository and has a separate project, `notify` is called with
    instructions for linking the two.
    """

    async def run() -> T:
        provider = Provider(config.provider, background=False)
        async with provider, open_memory(config, provider=provider) as memory:
            id_ = project and await project_id(config, provider, project)
            session = memory.session(SESSION, cwd=Path.cwd(), project=id_)
            if project is None and (notice := memory.projects.link_notice(Path.cwd())):
                notify(notice)
            return await work(provider, session)

    return asyncio.run(run())
