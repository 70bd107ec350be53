"""Runs a command with `Admin`. It is a separate module so that other commands start faster."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dsh_honcho import Json
from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._project import in_session
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin, ArtifactAdmin, FlushResult

T = TypeVar("T")


def in_store(config: Config, work: Callable[[Admin], Awaitable[T]]) -> T:
    """Run `work` on the whole store. Honcho's key is needed only if `work` contacts Honcho."""

    async def run() -> T:
        async with Provider(config.provider, background=False) as provider:
            return await work(Admin(provider))

    return asyncio.run(run())


def in_project(
    config: Config, project: str | None, work: Callable[[Admin, Session], Awaitable[T]]
) -> T:
    """Run `work` on `project`, which defaults to the project of the working folder."""

    async def run(provider: Provider, session: Session) -> T:
        artifacts = session.memory if isinstance(session.memory, ArtifactAdmin) else None
        return await work(Admin(provider, artifacts), session)

    return in_session(config, project, run)


def flush_summary(result: FlushResult) -> str:
    dead = f"; {result.dead:,} set aside (`dsh-honcho outbox list`)" if result.dead else ""
    return f"Delivered {result.delivered:,}; {result.pending:,} pending{dead}."


def flush_json(result: FlushResult) -> Json:
    return {
        "delivered": result.delivered,
        "pending_deliveries": result.pending,
        "dead_letter_count": result.dead,
        "error_code": result.failure and result.failure.code,
    }
