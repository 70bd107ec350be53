"""The Python API for one session: capture, recall and tool calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dsh_agent_memory import Conversation, Trial
from dsh_honcho import Caller, InputError, Json, Memory, Receipt, Tool


@dataclass(frozen=True, slots=True, repr=False)
class Session:
    """One conversation in one project. Get it from `OpenMemory.session`."""

    memory: Memory
    """The `Memory` that the session uses, which is `OpenMemory.memory`."""
    _conversation: Conversation | None
    """None if the session is excluded."""
    _tools: tuple[Tool[Any], ...]

    @property
    def excluded(self) -> bool:
        """Whether the session's folder is one in which memory does nothing."""
        return self._conversation is None

    @property
    def caller(self) -> Caller:
        """The session's scope and id. An excluded session has none, and raises `InputError`."""
        return self._included().caller

    def _included(self) -> Conversation:
        if self._conversation is None:
            raise InputError(
                "excluded",
                "Memory is switched off in this folder.",
                "To use it here, take the folder out of `exclude` in the configuration.",
            )
        return self._conversation

    async def capture(
        self,
        *,
        user: str,
        assistant: str,
        turn_id: str | None = None,
        created_at: datetime | None = None,
    ) -> Receipt | None:
        """Store a completed turn, durably. With a `turn_id`, repeating the call adds nothing.

        The result is None if capture is off, the session is excluded or a subagent's, there is
        nothing to store, or the user asked not to be remembered.
        """
        if self._conversation is None:
            return None
        return await self._conversation.capture(user, assistant, turn_id, created_at)

    async def recall(
        self,
        prompt: str,
        *,
        context: Sequence[str] | None = None,
        turn_id: str | None = None,
        log: bool = True,
    ) -> str | None:
        """Return the block to put before `prompt`, or None. It never raises.

        A memory that is in `context`, the texts that the model still sees, is left out. The default
        is what this session has captured and recalled since memory was opened.

        The block's ids are logged for the turn that is captured with `turn_id`, or else for the
        next one. Pass `log=False` to try a prompt whose block no model will see.
        """
        if self._conversation is None:
            return None
        return await self._conversation.recall(prompt, context, turn_id=turn_id, log=log)

    async def explain(self, prompt: str, *, context: Sequence[str] | None = None) -> Trial:
        """Return the block that `recall` would, with why each memory was taken or left out.

        Nothing is logged. An excluded session raises `InputError`.
        """
        return await self._included().explain(prompt, context)

    async def call(self, name: str, arguments: object = None, *, prompt: str = "") -> Json:
        """Run a model tool. A refusal raises `DshHonchoError`.

        `prompt` is what the user said in the running turn. If it asks not to be remembered, tools
        that write are refused. What the model repeats of its private parts is redacted.
        """
        caller = self.caller
        for tool in self._tools:
            if tool.name == name:
                arguments = {} if arguments is None else arguments
                return await tool.call(caller, arguments, prompt=prompt)
        names = ", ".join(tool.name for tool in self._tools) or "none"
        raise InputError(
            "unknown_tool", "That tool does not exist or is switched off.", f"Available: {names}."
        )
