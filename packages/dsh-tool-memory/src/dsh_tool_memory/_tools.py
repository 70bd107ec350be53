"""The five tools. Their descriptions are all that the model is told about memory beforehand."""

import re
from typing import Any

from pydantic import Field

from dsh_honcho import (
    Caller,
    Draft,
    InputError,
    Json,
    Memory,
    Part,
    Query,
    Settings,
    Tool,
    browsing,
)
from dsh_tool_memory._arguments import (
    CorrectArguments,
    RecallArguments,
    RecordArguments,
    SearchArguments,
    StatusArguments,
)
from dsh_tool_memory._results import (
    describe_found,
    describe_opened,
    describe_receipt,
    describe_status,
)

_RECALL_ITEMS = 10
_RECALL_SECONDS = 25.0  # A provider may use a language model to answer the question.
_SHORTENED_ID = re.compile("[0-9a-f]{8,63}")
"""Only these ids are expanded as prefixes. An imported id's prefix could match a wrong memory."""

_RECALL = (
    "Ask what past sessions know about the user and this project: preferences, decisions, history. "
    "The user's memory plugin adds the <memory-…> block before a prompt from this same memory."
)
_SEARCH = (
    "Search this project's past sessions and notes. Do so before you redo work or reopen a "
    "decision, and when an error looks familiar. Give an id from a result or a <memory-…> block to "
    "read that whole exchange and its neighbours, or only since/until to list a period."
)
_RECORD = (
    "Save what a later session should not have to work out again: a decision with its reason, the "
    "cause of a bug, a dead end. Leave out progress reports, secrets and what the files say."
)
_CORRECT = (
    "Correct a memory that is wrong or out of date. "
    "Future sessions get the correction in its place; nothing is deleted."
)
_STATUS = "Check whether memory is working, and what the user should do if it is not."


class ToolSettings(Settings):
    """Which tools the model is offered."""

    recall: bool = Field(default=True, description="memory_recall: ask about you and the project.")
    search: bool = Field(default=True, description="memory_search: search past turns and notes.")
    record: bool = Field(default=True, description="memory_record: save a note.")
    correct: bool = Field(default=True, description="memory_correct: correct a memory.")
    status: bool = Field(default=True, description="memory_status: check that memory works.")


class ToolMemory:
    """Offers a `Memory` to the model as tools. A failed search is an error, not "no results"."""

    def __init__(self, memory: Memory, settings: ToolSettings | None = None) -> None:
        self._memory, self._browsing = memory, browsing(memory)
        switches = (settings or ToolSettings()).model_dump()
        every: tuple[Tool[Any], ...] = (
            Tool(
                "memory_recall", _RECALL, RecallArguments, self._recall, True, _RECALL_SECONDS + 5
            ),
            Tool("memory_search", _SEARCH, SearchArguments, self._search, read_only=True),
            Tool("memory_record", _RECORD, RecordArguments, self._record, read_only=False),
            Tool("memory_correct", _CORRECT, CorrectArguments, self._correct, read_only=False),
            Tool("memory_status", _STATUS, StatusArguments, self._status, read_only=True),
        )
        self.tools = tuple(tool for tool in every if switches[tool.name.removeprefix("memory_")])
        """The tools that are switched on."""

    async def _recall(self, caller: Caller, arguments: RecallArguments) -> Json:
        return await self._read(
            caller, Query(arguments.question, _RECALL_ITEMS, "question", _RECALL_SECONDS)
        )

    async def _search(self, caller: Caller, arguments: SearchArguments) -> Json:
        scope, limit, period = caller.scope, arguments.limit, arguments.filter
        if arguments.id:
            return describe_opened(await self._browsing.open_id(scope, arguments.id.strip()))
        if arguments.query:
            return await self._read(caller, Query(arguments.query, limit, filter=period))
        return describe_found(await self._browsing.list_period(scope, period, limit), limit)

    async def _record(self, caller: Caller, arguments: RecordArguments) -> Json:
        return await self._write(caller, Part("note", arguments.note, by_agent=True))

    async def _correct(self, caller: Caller, arguments: CorrectArguments) -> Json:
        if (wrong := arguments.supersedes) and _SHORTENED_ID.fullmatch(wrong):
            wrong = await self._browsing.expand_id(caller.scope, wrong)
        part = Part("correction", arguments.correction, by_agent=True, supersedes=wrong)
        return await self._write(caller, part)

    async def _status(self, caller: Caller, arguments: StatusArguments) -> Json:
        return describe_status(await self._memory.status(caller.scope))

    async def _read(self, caller: Caller, query: Query) -> Json:
        return describe_found(await self._memory.search(caller.scope, query), query.limit)

    async def _write(self, caller: Caller, part: Part) -> Json:
        if caller.subagent:
            raise InputError(
                "subagent_write",
                "A subagent cannot write to memory.",
                "Put it in your report, so that the main agent can.",
            )
        draft = Draft(caller.scope, caller.session, (part,))
        return describe_receipt(await self._memory.write(draft))
