"""Decides when a turn is captured and when memory is recalled."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypeVar

import anyio
from pydantic import Field

from dsh_agent_memory._block import without_blocks
from dsh_agent_memory._context import SessionContext
from dsh_agent_memory._dsh import Turn
from dsh_agent_memory._recall import Composer
from dsh_agent_memory._shown import Offered, Trial
from dsh_honcho import (
    Briefing,
    Caller,
    Draft,
    DshHonchoError,
    InputError,
    Memory,
    Part,
    Query,
    RecallLog,
    Receipt,
    Settings,
)

_log = logging.getLogger("dsh_honcho.agent_memory")

# The provider gets this share of the timeout, which leaves it time to return its local results.
_PROVIDER_SHARE = 0.9
_SESSION_TOKENS = 3600
"""Most tokens that recall adds to one context. Twice `recallMaxTokens` applies if larger."""


class AgentMemorySettings(Settings):
    """The settings of automatic capture and recall."""

    capture: Literal["off", "completed-root-turns"] = Field(
        default="off",
        description='"completed-root-turns" remembers your prompts and the final replies.',
    )
    recall: Literal["off", "first-root-step"] = Field(
        default="off", description='"first-root-step" puts relevant memories before each prompt.'
    )
    brief: bool = Field(
        default=True,
        description="With recall on, open each session with your rules and the last session.",
    )
    recall_timeout_ms: int = Field(
        default=1500, ge=1, le=60_000, description="The longest that a turn waits for recall."
    )
    recall_max_tokens: int = Field(
        default=1800, ge=80, le=100_000, description="The most tokens that recall adds to a turn."
    )
    recall_max_items: int = Field(
        default=60, ge=1, le=500, description="The most memories that recall considers."
    )
    digest: bool = Field(
        default=False,
        description="Have DSH's model summarize each finished session. This spends your tokens.",
    )
    digest_history: bool = Field(
        default=False,
        description="With digests on, also send sessions whose provider is unknown, such as "
        "imported ones, to DSH's default model.",
    )
    digest_daily_tokens: int = Field(
        default=100_000, ge=0, description="The most tokens that digests spend in a day."
    )
    digest_quiet_ms: int = Field(
        default=600_000,
        ge=0,
        le=86_400_000,
        description="How long a session must be idle before it is digested, while its DSH runs.",
    )
    digest_retry_ms: int = Field(
        default=60_000,
        ge=1,
        le=3_600_000,
        description="The pause after a failed digest. It is four times as long after each failure.",
    )


T = TypeVar("T")


async def keep_turn(
    write: Callable[[Draft], Awaitable[T]],
    caller: Caller,
    user: str,
    assistant: str,
    turn_id: str | None = None,
    created_at: datetime | None = None,
) -> T | None:
    """Write a turn without its recall blocks. Live capture and log import both use this.

    A turn that is `not_to_be_remembered` raises `InputError`, so that an import can count it.
    """
    if caller.subagent:
        return None
    prompt = Part("user", without_blocks(user))
    reply = Part("assistant", without_blocks(assistant))
    # Sanitizing may leave the reply empty. The prompt is then written alone.
    for parts in ((prompt, reply), (prompt,)):
        try:
            return await write(Draft(caller.scope, caller.session, parts, turn_id, created_at))
        except InputError as error:
            if error.code != "empty_text":
                raise
    return None


async def without_stored_parts(
    has_seen: Callable[[Draft], Awaitable[bool]], caller: Caller, turn: Turn
) -> Turn:
    """Drop the earlier parts of a cut-off and continued turn, if an import stored them."""
    stored = set()
    for part in turn.parts[:-1]:
        with suppress(InputError):  # A part that admission refuses was never stored.
            if await keep_turn(
                has_seen, caller, part.user, part.assistant, part.id, part.created_at
            ):
                stored.add(part.id)
    return turn.without(stored)


class AgentMemory:
    """Captures turns into a `Memory` and recalls from it. It keeps no state of its own."""

    def __init__(
        self,
        memory: Memory,
        settings: AgentMemorySettings | None = None,
        recall_log: RecallLog | None = None,
    ) -> None:
        self._memory, self._recall_log = memory, recall_log
        self._settings = settings or AgentMemorySettings()

    async def capture(
        self,
        caller: Caller,
        *,
        user: str,
        assistant: str,
        turn_id: str | None = None,
        created_at: datetime | None = None,
    ) -> Receipt | None:
        """Remember a completed turn, durably. With `turn_id`, a replay adds nothing.

        None means that capture is off, that the caller is a subagent, or that the human said
        nothing or asked not to be remembered. A turn with no reply keeps the prompt alone.
        """
        if self._settings.capture == "off":
            return None
        write = self._memory.write
        try:
            receipt = await keep_turn(write, caller, user, assistant, turn_id, created_at)
        except InputError as error:
            if error.code != "not_to_be_remembered":
                raise
            return None
        if receipt and self._recall_log:
            self._recall_log.note_turn(receipt.records[0])
        return receipt

    async def recall(
        self,
        caller: Caller,
        prompt: str,
        context: Sequence[str] = (),
        *,
        turn_id: str | None = None,
        log: bool = True,
    ) -> str | None:
        """Return the block that the model should see before `prompt`, or None. It never raises.

        `context` holds the texts that the model still sees. Memories in it are left out.
        Unless `log` is false, the recall log gets the block's ids for the turn `turn_id`.
        """
        if self._is_off_for(caller) or not (text := _query_text(prompt)):
            return None
        offered = Offered()
        try:
            await self._compose(caller, text, context, offered)
        finally:
            if log and self._recall_log:
                self._recall_log.note(caller, offered.outcome(), turn_id)
        return offered.block

    async def explain(self, caller: Caller, prompt: str, context: Sequence[str] = ()) -> Trial:
        """Recall as `recall` does, without logging it, and return the reasons with the block."""
        offered = Offered(explain=True)
        if self._is_off_for(caller):
            offered.problem = "off"
        elif text := _query_text(prompt):
            await self._compose(caller, text, context, offered)
        else:
            offered.problem = "empty"
        return Trial(offered.block, offered.outcome())

    def _is_off_for(self, caller: Caller) -> bool:
        return self._settings.recall == "off" or caller.subagent

    async def _compose(
        self, caller: Caller, text: str, context: Sequence[str], offered: Offered
    ) -> None:
        """Build the recall block in `offered`, from whatever the provider returns in time."""
        composer = None
        try:
            seen = SessionContext(context)
            composer = Composer(seen, self._budget(seen))
            with anyio.fail_after(self._settings.recall_timeout_ms / 1000):
                await self._fill(composer, caller, text, seen, offered)
        except anyio.get_cancelled_exc_class():  # The host has stopped waiting, and shows nothing.
            offered.problem = "late"
            raise
        except Exception as error:  # noqa: BLE001 - a turn never fails because of memory.
            # Neither the message nor the traceback is logged: they could quote the prompt.
            code = error.code if isinstance(error, DshHonchoError) else type(error).__name__
            _log.warning("Recall was skipped: %s.", code)
            offered.problem = "late" if isinstance(error, TimeoutError) else code
        if composer:  # The brief is still shown if the search failed or came too late.
            offered.block, offered.left_out = composer.block(), composer.left_out

    def _budget(self, seen: SessionContext) -> float:
        """Return this turn's token budget, limited by what is left of the session's budget."""
        most = self._settings.recall_max_tokens
        left = max(_SESSION_TOKENS, 2 * most) - seen.recalled_tokens
        return min(most, left)

    async def _fill(
        self, composer: Composer, caller: Caller, text: str, seen: SessionContext, offered: Offered
    ) -> None:
        memory, settings = self._memory, self._settings
        if settings.brief and not seen.has_brief and isinstance(memory, Briefing):
            offered.brief = await memory.brief(caller.scope, caller.session)
            composer.add_brief(offered.brief)
        if composer.tokens_left <= 0:
            offered.problem = "budget"
            return
        query = Query(
            text,
            settings.recall_max_items,
            "prompt",
            (anyio.current_effective_deadline() - anyio.current_time()) * _PROVIDER_SHARE,
            context=seen.for_query(caller.session),
            max_tokens=int(composer.tokens_left),
            explain=offered.explain,
        )
        offered.found = await memory.search(caller.scope, query)
        composer.add_found(offered.found)


def _query_text(prompt: str) -> str | None:
    # The provider truncates the query after redacting it. A cut here could split a secret.
    return text if (text := without_blocks(prompt)).strip() else None
