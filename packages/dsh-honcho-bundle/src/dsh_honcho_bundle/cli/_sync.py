"""What `sync` does, and says."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from dsh_artifact_memory import ArtifactMemory
from dsh_honcho import DshHonchoError, InputError, Json, Scope
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._outbox import Flushed, deliver
from dsh_honcho_bundle.cli._output import can_ask, counted, progress, say, say_json, warn
from dsh_honcho_bundle.cli._project import in_project
from dsh_honcho_sdk import Provider


@dataclass(slots=True)
class _Report:
    project: str
    adopted: int
    other_ids: dict[str, int]
    """How many memories remain under each other `WORKSPACE/PEER`."""
    pulled: int | None = None
    erased: int = 0
    lost: int = 0
    queued: int = 0
    flushed: Flushed | None = None
    failure: DshHonchoError | None = None


def sync(
    named: Path | None, project: str | None, adopt: list[str], *, upload: bool, as_json: bool
) -> None:
    config = load_config(named)
    may_ask = not (as_json or adopt) and can_ask()

    async def work(provider: Provider, session: Session) -> _Report:
        scope = session.caller.scope
        stored_as = provider.admission.identity.scope(scope)
        report = _Report(scope.project, *await _adopt(provider, session, adopt, may_ask))
        try:
            # Pulling comes first, so that what Honcho has already is not uploaded.
            if config.provider.base_url or upload:
                report.pulled, report.erased = await provider.deliveries.refresh(scope)
            if upload:
                if isinstance(session.memory, ArtifactMemory):
                    await session.memory.reconcile(scope)  # A crash can leave a card unindexed.
                report.queued = await provider.deliveries.upload(scope)
                report.flushed = await deliver(provider)
                report.failure = report.flushed.failure
        except DshHonchoError as error:  # What was done here is still reported.
            report.failure = error
        report.lost = int(
            (await provider.status(scope)).details.get("memories_lost_in_honcho") or 0
        )
        await provider.embed_all(progress("Indexing"), None if report.adopted else [stored_as])
        return report

    report = in_project(config, project, work)
    if as_json:
        say_json(_describe(report))
    else:
        _say(report)
    if report.failure:
        raise report.failure


async def _adopt(
    provider: Provider, session: Session, named: Collection[str], may_ask: bool
) -> tuple[int, dict[str, int]]:
    """Adopt only what a person has claimed: another peer's memory may be another human's."""
    configured = session.caller.scope
    us = provider.admission.identity.scope(configured)
    others: defaultdict[str, dict[Scope, int]] = defaultdict(dict)
    for scope, count in (await provider.peers.holdings()).items():
        if (scope.workspace, scope.human) != (us.workspace, us.human):
            others[f"{scope.workspace}/{scope.human}"][scope] = count
    if not others.keys() >= set(named):
        raise InputError(
            "nothing_to_adopt",
            "No memory is kept under the ids given to --adopt.",
            f"Other ids in use: {', '.join(others) or 'none'}.",
        )
    adopted, left = 0, {}
    for ids, held in others.items():
        total = sum(held.values())
        question = (
            f"Found {_memories(total)} of {counted(len(held), 'project')} under {ids}. "
            f"Are they yours, to be moved to {us.workspace}/{us.human}?"
        )
        if ids in named or (may_ask and typer.confirm(question, default=False)):
            for scope in held:
                if isinstance(session.memory, ArtifactMemory):
                    await session.memory.adopt(scope, replace(configured, project=scope.project))
                adopted += await provider.peers.adopt(scope)
        else:
            left[ids] = total
    return adopted, left


def _describe(report: _Report) -> Json:
    return {
        "project": report.project,
        "adopted": report.adopted,
        "other_ids": report.other_ids,
        "pulled": report.pulled,
        "erased": report.erased,
        "lost_in_honcho": report.lost,
        "queued": report.queued,
        **(report.flushed.describe() if report.flushed else {}),
        "error_code": report.failure and report.failure.code,
    }


def _say(report: _Report) -> None:
    if report.adopted:
        say(f"Adopted {_memories(report.adopted)}.")
    if report.pulled is not None:
        say(f"Brought in {_memories(report.pulled)} of {report.project} from Honcho.")
    elif not report.failure:
        say("Honcho is not set up: nothing to bring in.")
    if report.erased:
        say(f"Erased {_memories(report.erased)} that you forgot on another machine.")
    if report.lost:
        warn(
            f"note: Honcho no longer has {_memories(report.lost)} of this project. "
            "`dsh-honcho sync --upload` sends them again."
        )
    if report.flushed:
        say(f"Queued {counted(report.queued, 'delivery', 'deliveries')}. {report.flushed}")
    for ids, count in report.other_ids.items():
        warn(
            f"note: Left {_memories(count)} under {ids}. "
            f"If that is you, run `dsh-honcho sync --adopt {ids}`."
        )


def _memories(count: int) -> str:
    return counted(count, "memory", "memories")
