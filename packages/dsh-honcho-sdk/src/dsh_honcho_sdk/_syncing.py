"""Runs the user's `sync` and `flush`, and reports what they did."""

from collections.abc import Callable
from dataclasses import dataclass

from dsh_honcho import DshHonchoError, Progress, Scope, UnavailableError
from dsh_honcho_sdk._admin.artifacts import ArtifactAdmin
from dsh_honcho_sdk._admin.deliveries import Deliveries
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._store.rules import personal

Stages = Callable[[str], Progress | None]
"""Called with the name of each stage of long work. It returns that stage's progress callback."""


def silent(stage: str) -> None:
    """Show no progress."""


@dataclass(frozen=True, slots=True)
class FlushResult:
    """How many deliveries a flush sent, and how many are still pending or are dead letters."""

    delivered: int
    pending: int
    dead: int
    failure: DshHonchoError | None
    """Why deliveries are still pending, or became dead letters during this flush."""


@dataclass(slots=True)
class SyncResult:
    """What a sync did. If it failed midway, the counts cover the work before the `failure`."""

    project: str
    pulled: int | None = None
    """New memories from Honcho. None if Honcho was not read."""
    erased: int = 0
    """Memories that were erased here because another machine had forgotten them."""
    lost: int = 0
    """Memories that Honcho once received and no longer has."""
    holding_forgotten: int = 0
    """Honcho sessions that hold forgotten text."""
    queued: int = 0
    flushed: FlushResult | None = None
    failure: DshHonchoError | None = None


class Syncing:
    """Exchanges memories with Honcho at once, without waiting for the background work."""

    def __init__(self, provider: Provider, artifacts: ArtifactAdmin | None) -> None:
        self._provider, self._artifacts = provider, artifacts
        self._settings, self._identity = provider.parts.settings, provider.parts.admission.identity
        self._deliveries = Deliveries(provider.parts)

    async def sync(self, scope: Scope, *, upload: bool, stages: Stages) -> SyncResult:
        """Fetch a project from Honcho and index it. With `upload`, send what Honcho lacks."""
        provider, result = self._provider, SyncResult(scope.project)
        try:
            # Pulling comes first, so that what Honcho already has is not uploaded.
            if self._settings.base_url or upload:
                result.pulled, result.erased = await self._deliveries.refresh(scope)
            if upload:
                if self._artifacts:
                    await self._artifacts.reconcile(scope)  # A crash can leave a card unindexed.
                result.queued = await self._deliveries.upload(scope)
                await provider.rules.catch_up(self._identity.scope(scope))
                result.queued += await self._deliveries.upload(personal(scope))
                result.flushed = await self.flush(stages)
                result.failure = result.flushed.failure
        except DshHonchoError as error:
            result.failure = error
        details = (await provider.status(scope)).details
        result.lost = int(details.get("memories_lost_in_honcho") or 0)
        result.holding_forgotten = int(details.get("honcho_sessions_with_forgotten_text") or 0)
        await provider.embed_all(stages("Indexing"), [self._identity.scope(scope)])
        return result

    async def flush(self, stages: Stages) -> FlushResult:
        """Send every project's pending deliveries now."""
        deliveries = self._deliveries
        before = {row.delivery_id: row.state for row in await deliveries.undelivered()}
        pending = await deliveries.flush(stages("Delivering"))
        after = {row.delivery_id: row.state for row in await deliveries.undelivered()}
        outcomes = [after.get(id_) for id_, state in before.items() if state == "pending"]
        failure = await self._provider.why_pending() if pending else None
        if failure is None and "dead-letter" in outcomes:
            failure = UnavailableError(
                "dead_letter",
                "Some deliveries had to be set aside.",
                "Run `dsh-honcho outbox list`.",
            )
        dead = list(after.values()).count("dead-letter")
        return FlushResult(outcomes.count(None), pending, dead, failure)
