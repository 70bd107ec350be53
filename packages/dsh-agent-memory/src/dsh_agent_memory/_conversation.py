"""Tracks what the model sees, for hosts that do not pass their context to recall."""

from collections import deque
from collections.abc import Sequence
from datetime import datetime

from dsh_agent_memory._agent import AgentMemory
from dsh_agent_memory._shown import Trial
from dsh_honcho import Caller, Receipt

MAX_CONTEXT_CHARS = 400_000
"""Roughly the size of a model's context window. Older texts are assumed to be out of its view."""


class Conversation:
    """Agent memory for one session. It recalls nothing that the session has already seen."""

    def __init__(self, agent: AgentMemory, caller: Caller) -> None:
        self._agent = agent
        self.caller = caller
        self._seen: deque[str] = deque()
        self._seen_chars = 0
        self._blocks: list[str] = []
        """The recall blocks given so far. They are all kept, so that recall never repeats the brief
        or exceeds the session's token budget.
        """

    async def capture(
        self, user: str, assistant: str, turn_id: str | None, created_at: datetime | None
    ) -> Receipt | None:
        """Call `AgentMemory.capture`, and count the stored texts as seen."""
        receipt = await self._agent.capture(
            self.caller, user=user, assistant=assistant, turn_id=turn_id, created_at=created_at
        )
        if receipt is not None:
            self._add_seen(*(record.text for record in receipt.records))
        return receipt

    async def recall(
        self,
        prompt: str,
        context: Sequence[str] | None = None,
        *,
        turn_id: str | None = None,
        log: bool = True,
    ) -> str | None:
        """Call `AgentMemory.recall`. The default `context` is this session's turns and blocks."""
        seen = self._context_or_default(context)
        block = await self._agent.recall(self.caller, prompt, seen, turn_id=turn_id, log=log)
        if block and context is None and log:
            self._blocks.append(block)
        return block

    async def explain(self, prompt: str, context: Sequence[str] | None = None) -> Trial:
        """Call `AgentMemory.explain`, with the same default `context` as `recall`."""
        return await self._agent.explain(self.caller, prompt, self._context_or_default(context))

    def _context_or_default(self, context: Sequence[str] | None) -> Sequence[str]:
        return (*self._blocks, *self._seen) if context is None else context

    def _add_seen(self, *texts: str) -> None:
        self._seen += texts
        self._seen_chars += sum(map(len, texts))
        while self._seen_chars > MAX_CONTEXT_CHARS:
            self._seen_chars -= len(self._seen.popleft())
