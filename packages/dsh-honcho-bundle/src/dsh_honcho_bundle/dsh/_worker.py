"""The worker: serves every session of one DSH process from one open memory."""

from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

import anyio
from anyio.abc import TaskGroup

from dsh_agent_memory import is_root, prompt_of, recall_message, texts_of, turn_id_of
from dsh_honcho import DshHonchoError, InputError, Json, Scope, Status
from dsh_honcho_bundle import OpenMemory
from dsh_honcho_bundle.dsh._captures import Captures
from dsh_honcho_bundle.dsh._command import MemoryCommand
from dsh_honcho_bundle.dsh._digests import Digests
from dsh_honcho_bundle.dsh._health import LastWarning, ProblemReporter, cause_of, problem_in
from dsh_honcho_bundle.dsh._requests import check_host, is_kept_out, session_of
from dsh_honcho_bundle.dsh._wire import Wire

CATCH_UP_SHARE = 1 / 6
"""Share of `recallTimeoutMs` that a request waits for the previous turn to be stored."""
LAST_CAPTURES_SECONDS = 10.0


class Worker:
    """Answers the bridge's requests concurrently, except captures, which it stores in order."""

    def __init__(self, memory: OpenMemory, wire: Wire) -> None:
        self._memory = memory
        self._wire = wire
        self._health = ProblemReporter()
        self._digests = Digests(memory, wire)
        self._skipped_recall = LastWarning("dsh_honcho.agent_memory")
        self._running: dict[int, anyio.CancelScope] = {}
        self._captures = Captures(memory, wire, self._health, self._digests)
        self._handlers: dict[str, Callable[[Json], Awaitable[object]]] = {
            "prepare": self._prepare,
            "recall": self._recall,
            "call": self._call,
            "command": MemoryCommand(memory, self._captures, self._health, self._status).run,
        }

    async def serve(self) -> None:
        """Serve until the input ends, then finish the captures that are left."""
        async with anyio.create_task_group() as captures:
            captures.start_soon(self._captures.run, self._check_provider)
            async with anyio.create_task_group() as requests:
                requests.start_soon(self._digests.run)
                with closing(self._captures):
                    while request := await anyio.to_thread.run_sync(self._wire.receive):
                        self._dispatch(request, requests)
                captures.cancel_scope.deadline = anyio.current_time() + LAST_CAPTURES_SECONDS
                requests.cancel_scope.cancel()
        self._digests.close()

    def _dispatch(self, request: Json, tasks: TaskGroup) -> None:
        match request.get("op"):
            case "cancel":
                if running := self._running.get(request["id"]):
                    running.cancel()
                # The reply is a sign of life.
                self._wire.send({"id": request["id"], "result": None})
            case "answer":
                self._digests.receive(request)
            case "capture":
                self._captures.add(request)
            case str(op) if op in self._handlers:
                self._running[request["id"]] = anyio.CancelScope()
                tasks.start_soon(self._answer, request)
            case str():  # The worker has restarted after an upgrade, and the bridge has not.
                error = "This request needs DSH to be restarted, because dsh-honcho was upgraded."
                self._wire.send({"id": request["id"], "error": error})
            case _:
                error = "The request is malformed."
                self._health.report("capture", error)
                self._wire.send({"id": request["id"], "error": error})

    async def _answer(self, request: Json) -> None:
        with self._running[request["id"]]:
            # Wait briefly for the previous turn to be stored, so that this request can find it. Do
            # not wait while capture is failing.
            if "capture" not in self._health.problems:
                timeout = self._memory.config.agent_memory.recall_timeout_ms / 1000
                with anyio.move_on_after(timeout * CATCH_UP_SHARE):
                    await self._captures.caught_up.wait()
            try:
                reply = {"result": await self._handlers[request["op"]](request)}
            except Exception as error:  # noqa: BLE001 - one request must not end the others
                reply = {"error": cause_of(error)}
                if request["op"] == "recall":  # The bridge does not show recall's errors.
                    self._health.report("recall", cause_of(error))
            self._wire.send({"id": request["id"], **reply})
        del self._running[request["id"]]
        if request["op"] != "prepare":  # A status check would open a store that may be unused.
            await self._check_provider(request)

    async def _prepare(self, request: Json) -> None:
        """Preload a root session's project, if recall or a search tool is switched on."""
        config = self._memory.config
        reads = config.agent_memory.recall != "off" or config.tools.recall or config.tools.search
        if reads and is_root(request["header"]):
            session = session_of(self._memory, request)
            if not session.excluded:
                await self._memory.memory.prepare(session.caller.scope)

    async def _recall(self, request: Json) -> Json | None:
        check_host(request["header"])
        if is_kept_out(request) or not (prompt := prompt_of(request["messages"])):
            return None
        block = await session_of(self._memory, request).recall(
            prompt, context=texts_of(request["surface"]), turn_id=turn_id_of(request["messages"])
        )
        self._health.report("recall", self._skipped_recall.take())
        return recall_message(block, request["header"]["version"]) if block else None

    async def _call(self, request: Json) -> Json:
        if "header" not in request:
            raise InputError("no_session", "Memory tools can be called only within a session.")
        if is_kept_out(request):
            raise InputError(
                "memory_paused", "The user has paused memory for this turn.", "Go on without it."
            )
        messages = request.get("messages", ())
        prompt = self._captures.cut_off.whole_prompt(request["header"]["id"], messages)
        session = session_of(self._memory, request)
        return await session.call(request["name"], request["arguments"], prompt=prompt)

    async def _check_provider(self, request: Json) -> None:
        """Report provider failures that no request shows, such as those of background delivery."""
        # The request is already answered, and `_status` reports its own failures.
        with suppress(Exception):
            await self._status(session_of(self._memory, request).caller.scope)

    async def _status(self, scope: Scope) -> Status:
        try:
            status = await self._memory.memory.status(scope)
        except DshHonchoError as error:
            self._health.report("provider", str(error))
            raise
        self._health.report("provider", problem_in(status))
        return status
