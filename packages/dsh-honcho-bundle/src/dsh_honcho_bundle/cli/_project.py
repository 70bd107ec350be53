"""Opens the store, or one project's memory, for the length of one command."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._memory import open_memory
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._output import note
from dsh_honcho_sdk import Admin, Provider

SESSION = "cli"

T = TypeVar("T")


def in_store(config: Config, work: Callable[[Admin], Awaitable[T]]) -> T:
    """Run `work` on the whole store. Honcho's key is needed only if `work` contacts Honcho."""

    async def run() -> T:
        async with Provider(config.provider, background=False) as provider:
            return await work(Admin(provider))

    return asyncio.run(run())


def in_project(
    config: Config,
    project: str | None,
    work: Callable[[Admin, Session], Awaitable[T]],
    notify: Callable[[str], None] = note,
) -> T:
    """Run `work` on `project`, or else on the working folder's.

    If that folder is a copy of a repository and has a separate project, `notify` is called with
    instructions for linking the two.
    """

    async def run(admin: Admin) -> T:
        async with open_memory(config, provider=admin.provider) as memory:
            session = memory.session(SESSION, cwd=Path.cwd(), project=project)
            if project is None and (notice := memory.projects.link_notice(Path.cwd())):
                notify(notice)
            return await work(Admin(admin.provider, memory.artifacts), session)

    return in_store(config, run)
