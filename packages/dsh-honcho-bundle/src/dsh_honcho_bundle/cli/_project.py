"""The store, or one project's memory, opened for the length of one command."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._memory import open_memory
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._output import warn
from dsh_honcho_sdk import Provider

SESSION = "cli"

T = TypeVar("T")


def in_store(config: Config, work: Callable[[Provider], Awaitable[T]]) -> T:
    """Run `work` on the whole store. Only what goes to Honcho needs its key."""

    async def run() -> T:
        async with Provider(config.provider, background=False) as provider:
            return await work(provider)

    return asyncio.run(run())


def in_project(
    config: Config,
    project: str | None,
    work: Callable[[Provider, Session], Awaitable[T]],
    notify: Callable[[str], None] = lambda notice: warn(f"note: {notice}"),
) -> T:
    """Run `work` on `project`, or else on the working folder's.

    If that folder is kept out of its repository's project, `notify` is told how to link it.
    """

    async def run(provider: Provider) -> T:
        async with open_memory(config, provider=provider) as memory:
            session = memory.session(SESSION, cwd=Path.cwd(), project=project)
            if project is None and (notice := memory.projects.link_notice(Path.cwd())):
                notify(notice)
            return await work(provider, session)

    return in_store(config, run)
