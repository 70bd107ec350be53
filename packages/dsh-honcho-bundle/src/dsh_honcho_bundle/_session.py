"""Memory as one conversation sees it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dsh_agent_memory import AgentMemory
from dsh_honcho import Admission, Caller, InputError, Json, Memory, Receipt, Tool

MAX_CONTEXT_CHARS = 400_000
_PROSE_ARGUMENTS = ("note", "correction", "title", "summary", "query", "question")


class Context:
    """The latest texts of a conversation: about as many as a model could still see."""

    def __init__(self) -> None:
        self.texts: deque[str] = deque()
        self._size = 0

    def add(self, *texts: str) -> None:
        """Append `texts`, and let the oldest go."""
        self.texts += texts
        self._size += sum(map(len, texts))
        while self._size > MAX_CONTEXT_CHARS:
            self._size -= len(self.texts.popleft())


@dataclass(frozen=True, slots=True, repr=False)
class Session:
    """One conversation in one project. Get it from `OpenMemory.session`."""

    memory: Memory
    """What the session reads and writes through: `OpenMemory.memory`."""
    _caller: Caller | None
    _agent: AgentMemory
    _tools: tuple[Tool[Any], ...]
    _context: Context

    @property
    def excluded(self) -> bool:
        """Whether the session's folder is one in which memory does nothing."""
        return self._caller is None

    @property
    def caller(self) -> Caller:
        """The session's scope and id. An excluded session has none, and raises `InputError`."""
        if self._caller is None:
            raise InputError(
                "excluded",
                "Memory is switched off in this folder.",
                "To use it here, take the folder out of `exclude` in the configuration.",
            )
        return self._caller

    async def capture(
        self,
        *,
        user: str,
        assistant: str,
        turn_id: str | None = None,
        created_at: datetime | None = None,
    ) -> Receipt | None:
        """Keep a completed turn, durably. With a `turn_id`, repeating the call adds nothing.

        None: capture is off, the session is excluded or a subagent's, there is nothing to keep,
        or the user asked not to be remembered.
        """
        if self._caller is None:
            return None
        receipt = await self._agent.capture(
            self._caller, user=user, assistant=assistant, turn_id=turn_id, created_at=created_at
        )
        if receipt is not None:
            self._context.add(*(record.text for record in receipt.records))
        return receipt

    async def recall(self, prompt: str, *, context: Sequence[str] | None = None) -> str | None:
        """Give the block to put before `prompt`, or None. It never raises.

        A memory that is in `context`, the texts that the model still sees, is left out. The default
        is what this session has captured and been given since memory was opened.
        """
        if self._caller is None:
            return None
        if context is not None:
            return await self._agent.recall(self._caller, prompt, context)
        block = await self._agent.recall(self._caller, prompt, tuple(self._context.texts))
        if block is not None:
            self._context.add(block)
        return block

    async def call(self, name: str, arguments: object = None, *, prompt: str = "") -> Json:
        """Run a model tool. A refusal raises `DshHonchoError`.

        `prompt` is what the user said in the running turn. If it asks not to be remembered, tools
        that write are refused. What the model repeats of its private parts is redacted.
        """
        caller = self.caller
        for tool in self._tools:
            if tool.name == name:
                if not tool.read_only:
                    Admission.check_consent(prompt)
                return await tool.call(caller, _without_repeats(arguments, prompt))
        names = ", ".join(tool.name for tool in self._tools) or "none"
        raise InputError(
            "unknown_tool", "That tool does not exist or is switched off.", f"Available: {names}."
        )


def _without_repeats(arguments: object, prompt: str) -> object:
    """Redact the private parts of `prompt`. A text's own private parts are left to admission."""
    if not isinstance(arguments, dict):
        return {} if arguments is None else arguments
    changes = {}
    for name in _PROSE_ARGUMENTS:
        if isinstance(text := arguments.get(name), str):
            redacted = Admission.without_private(text, prompt=prompt)
            if redacted != Admission.without_private(text):
                changes[name] = redacted
    return arguments | changes
