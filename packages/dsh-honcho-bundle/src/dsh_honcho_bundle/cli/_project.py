"""One project's memory, opened for the length of one command."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._memory import open_memory
from dsh_honcho_bundle._session import Session
from dsh_honcho_sdk import Provider

SESSION = "cli"

T = TypeVar("T")


def in_project(
    config: Config, project: str | None, work: Callable[[Provider, Session], Awaitable[T]]
) -> T:
    """Run `work` on `project`, or else on the working folder's."""

    async def run() -> T:
        async with (
            Provider(config.provider, background=False) as provider,
            open_memory(config, provider=provider) as memory,
        ):
            return await work(provider, memory.session(SESSION, cwd=Path.cwd(), project=project))

    return asyncio.run(run())
