"""Decides when each session is digested, within the budget, and retries what fails."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from sqlite3 import Connection
from typing import Literal, NamedTuple

from dsh_honcho import StorageError, UnavailableError, estimate_tokens, source_id
from dsh_honcho_sdk._admin.artifacts import ArtifactAdmin
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._background import keep_running
from dsh_honcho_sdk._digests.digester import Digester, is_still_stored
from dsh_honcho_sdk._digests.presence import Presence
from dsh_honcho_sdk._digests.request import REPLY_TOKENS, Request
from dsh_honcho_sdk._digests.routing import IsExcluded, Routed, next_part
from dsh_honcho_sdk._search.background import BacklogLockedError, lock_backlog
from dsh_honcho_sdk._store import digests, origins, tombstones
from dsh_honcho_sdk._store.digests import Policy, Session
from dsh_honcho_sdk._store.keys import all_scopes
from dsh_honcho_sdk._store.origins import Origin
from dsh_honcho_sdk._store.rules import PERSONAL_PROJECT

_START_SECONDS = 5.0
"""Delay before the first poll, so that it does not slow DSH's startup or first prompt."""
_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 30.0
_BACKOFF_FACTOR, _LONGEST_PAUSE_SECONDS = 4, 3600.0
_PROVIDER_ERRORS = ("digest_rate_limited", "digest_request_failed")
"""After one of these errors, the provider's other sessions also wait, without using an attempt."""


class Question(NamedTuple):
    """One request to a model. `provider` and `model` are empty for the host's default model."""

    provider: str
    model: str
    system: str
    text: str
    max_tokens: int


class Answer(NamedTuple):
    """The model's reply to a `Question`, or the error that the request ended with."""

    text: str = ""
    tokens: int | None = None
    """The tokens in and out, if the provider reported them."""
    error: Literal["digest_rate_limited", "digest_request_failed"] | None = None
    retry_after: float = 0
    """The seconds that the provider asked us to wait before the next request."""


Ask = Callable[[Question], Awaitable[Answer]]


class Scheduler:
    """Digests the sessions of every project, newest first. One process at a time does so.

    With no `policy`, digests are off, and it only records where turns ran.
    """

    def __init__(
        self,
        parts: Parts,
        policy: Policy | None,
        ask: Ask,
        is_excluded: IsExcluded,
        artifacts: ArtifactAdmin | None = None,
    ) -> None:
        self._policy, self._ask, self._is_excluded = policy, ask, is_excluded
        self._digester, self._database = Digester(parts, artifacts), parts.local.database
        self._owner = parts.settings.workspace_id, parts.admission.identity.user
        self._presence = Presence(parts.settings.state_root / "workers")
        self._lock = parts.settings.state_root / "digest.lock"

    async def note_turn(self, session: str, created_at: datetime, origin: Origin) -> None:
        """Record where a turn ran.

        Call it before the turn is stored, or the turn is taken for imported history.
        """
        await self._database.write(origins.note, session, created_at, origin, self._presence.id)
        if self._policy:
            self._presence.announce()

    def close(self) -> None:
        """Release this process's lock, so that others can digest its sessions at once."""
        self._presence.withdraw()

    async def run(self) -> None:
        """Digest whatever becomes due, until cancelled."""
        if self._policy:
            await keep_running("digest", partial(self._poll, self._policy), self._database)

    async def _poll(self, policy: Policy) -> None:
        shortest_wait = min(policy.quiet_seconds, policy.retry_seconds)
        interval = min(max(shortest_wait / 2, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS)
        await asyncio.sleep(min(interval, _START_SECONDS))
        while True:
            # Captures and `status` report storage errors, and the next poll tries again.
            with suppress(StorageError):
                await self.catch_up()
            await asyncio.sleep(interval)

    async def catch_up(self) -> None:
        """Digest everything that is due now, unless another process is doing that."""
        if (policy := self._policy) is None:
            return
        if await self._database.read_slowly(self._due, policy):
            with suppress(BacklogLockedError), lock_backlog(self._lock):
                while await self._digest_one_part(policy):
                    pass

    def _due(self, db: Connection, policy: Policy) -> list[Session]:
        """List the waiting sessions that are quiet and not paused, newest first."""
        if digests.spending(db).spent_budget == policy.daily_tokens:
            return []
        paused, running = digests.paused_providers(db, _PROVIDER_ERRORS), self._presence.running()
        now = time.time()

        def is_due(session: Session) -> bool:
            has_ended = session.worker is not None and session.worker not in running
            is_quiet = has_ended or abs(now - session.active_at) >= policy.quiet_seconds
            return is_quiet and session.retry_at <= now and session.provider not in paused

        due = [
            session
            for scope in all_scopes(db).values()
            if (scope.workspace, scope.human) == self._owner and scope.project != PERSONAL_PROJECT
            for session in digests.sessions(db, scope, policy)
            if session.state == "waiting" and is_due(session)
        ]
        return sorted(due, key=lambda session: session.active_at, reverse=True)

    async def _digest_one_part(self, policy: Policy) -> bool:
        """Work on the newest part that is due. Return False if there is none."""
        read, write = self._database.read_slowly, self._database.write
        for session in await read(self._due, policy):
            routed = await read(next_part, session, policy, self._is_excluded)
            if routed is None:
                await write(digests.set_checked, session)
            elif routed.provider not in await read(digests.paused_providers, _PROVIDER_ERRORS):
                await self._attempt(routed, policy)
                return True
        return False

    async def _attempt(self, routed: Routed, policy: Policy) -> None:
        request, write = await self._digester.request_for(routed.turns), self._database.write
        question = Question(
            routed.provider, routed.model, request.system, request.text, REPLY_TOKENS
        )
        sent = math.ceil(estimate_tokens(question.system) + estimate_tokens(question.text))
        day, reserved = digests.today(), sent + REPLY_TOKENS
        attempt = 1 + await self._database.read_slowly(digests.attempts_at, request.part)

        def record_failure(db: Connection, error: str, retry_after: float = 0) -> None:
            backoff = policy.retry_seconds * _BACKOFF_FACTOR ** (attempt - 1)
            pause = min(max(backoff, retry_after), _LONGEST_PAUSE_SECONDS)
            digests.set_failed(db, request.part, routed.provider, attempt, pause, error)

        def begin(db: Connection) -> bool:
            if _has_forgotten_status(db, request):
                digests.close_part(db, request.part)
            elif is_still_stored(db, request) and digests.reserve(
                db, day, reserved, policy.daily_tokens
            ):
                # Record a failure in advance, so that the attempt counts if this process is killed.
                record_failure(db, digests.INTERRUPTED)
                return True
            return False

        if not await write(begin):
            return
        answer = await self._ask(question)
        used = answer.tokens or sent + math.ceil(estimate_tokens(answer.text))
        await write(digests.charge, day, used - reserved)
        if answer.error:
            await write(record_failure, answer.error, answer.retry_after)
            return
        try:
            await self._digester.store(request, answer.text)
        except UnavailableError as error:
            await write(record_failure, error.code)


def _has_forgotten_status(db: Connection, request: Request) -> bool:
    """Return whether the user has forgotten this part's status, perhaps on another machine."""
    scope, session, key, _ = request.part
    return tombstones.has(db, scope, source_id(scope, session, key, "digest"))
