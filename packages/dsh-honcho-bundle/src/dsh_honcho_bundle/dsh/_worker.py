"""The worker: serves every session of one DSH process from one open memory."""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from dsh_agent_memory import (
    LOG_VERSIONS,
    CutOffTurns,
    completed_turns,
    is_root,
    moves_of,
    prompt_of,
    recall_message,
    texts_of,
    turn_id_of,
    without_stored_parts,
)
from dsh_honcho import (
    ConfigError,
    DshHonchoError,
    InputError,
    Json,
    Scope,
    Status,
    StorageError,
    UnavailableError,
)
from dsh_honcho_bundle import OpenMemory, Session
from dsh_honcho_bundle.dsh._digests import Digests
from dsh_honcho_bundle.dsh._health import LastWarning, ProblemReporter, cause_of, problem_in
from dsh_honcho_bundle.dsh._report import report
from dsh_honcho_bundle.dsh._wire import Wire
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin

CATCH_UP_SHARE = 1 / 6
"""The share of `recallTimeoutMs` for which a read waits for the turn that has just ended."""
LAST_CAPTURES_SECONDS = 10.0
MAX_RETRY_SECONDS = 5.0


class Worker:
    """Answers the bridge's requests concurrently, except captures, which it stores in order."""

    def __init__(self, memory: OpenMemory, wire: Wire) -> None:
        self._memory = memory
        self._wire = wire
        self._health = ProblemReporter()
        self._digests = Digests(memory, wire)
        self._skipped_recall = LastWarning("dsh_honcho.agent_memory")
        self._running: dict[int, anyio.CancelScope] = {}
        self._cut_off = CutOffTurns()
        self._last_capture = anyio.Event()
        self._last_capture.set()
        self._queue_turn, self._turns = anyio.create_memory_object_stream[tuple[Json, anyio.Event]](
            math.inf
        )
        self._handlers: dict[str, Callable[[Json], Awaitable[object]]] = {
            "prepare": self._prepare,
            "recall": self._recall,
            "call": self._call,
            "report": self._report,
        }

    async def serve(self) -> None:
        """Serve until the input ends, then finish the captures that are left."""
        async with anyio.create_task_group() as captures:
            captures.start_soon(self._store_turns)
            async with anyio.create_task_group() as requests:
                requests.start_soon(self._digests.run)
                with self._queue_turn:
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
                self._wire.send({"id": request["id"], "result": None})  # Shows that it is alive.
            case "answer":
                self._digests.receive(request)
            case "capture":
                self._last_capture = anyio.Event()
                self._queue_turn.send_nowait((request, self._last_capture))
            case str(op) if op in self._handlers:
                self._running[request["id"]] = anyio.CancelScope()
                tasks.start_soon(self._answer, request)
            case _:
                error = "The request is malformed."
                self._health.report("capture", error)
                self._wire.send({"id": request["id"], "error": error})

    async def _answer(self, request: Json) -> None:
        with self._running[request["id"]]:
            # A turn that has just ended should be found, but no read waits for a failing disk.
            if "capture" not in self._health.problems:
                timeout = self._memory.config.agent_memory.recall_timeout_ms / 1000
                with anyio.move_on_after(timeout * CATCH_UP_SHARE):
                    await self._last_capture.wait()
            try:
                reply = {"result": await self._handlers[request["op"]](request)}
            except Exception as error:  # noqa: BLE001 - one request must not end the others
                reply = {"error": cause_of(error)}
                if request["op"] == "recall":  # The bridge does not show recall's errors.
                    self._health.report("recall", cause_of(error))
            self._wire.send({"id": request["id"], **reply})
        del self._running[request["id"]]
        if request["op"] != "prepare":  # With memory idle, `prepare` must not open the store.
            await self._check_provider(request)

    async def _store_turns(self) -> None:
        with self._turns:
            async for request, stored in self._turns:
                # A held turn is not acknowledged, so the bridge resends it to a restarted worker.
                exchange = self._cut_off.add(request)
                await self._store(exchange)
                stored.set()
                self._acknowledge(exchange)
                await self._check_provider(request)
        for exchange in self._cut_off.waiting.values():  # DSH has gone; nothing will continue them.
            await self._store(exchange)
            self._acknowledge(exchange)

    def _acknowledge(self, exchange: list[Json]) -> None:
        # Oldest first: the exchange has its last turn's id, so only that turn is safe to resend.
        for request in exchange:
            self._wire.send({"id": request["id"], "result": None})

    async def _store(self, exchange: list[Json]) -> None:
        """Capture an exchange, retrying with backoff while storage fails."""
        pause = 0.1
        while exchange:
            try:
                await self._capture(exchange)
                return
            except Exception as error:  # noqa: BLE001 - one turn must not stop those behind it
                self._health.report("capture", cause_of(error))
                if not isinstance(error, StorageError | UnavailableError | OSError):
                    return
            await anyio.sleep(pause)
            pause = min(2 * pause, MAX_RETRY_SECONDS)

    async def _capture(self, exchange: list[Json]) -> None:
        _check_host(exchange[0]["header"])
        for turn in completed_turns(event for request in exchange for event in request["events"]):
            session = self._session(*exchange)
            if not session.excluded and isinstance(provider := self._memory.provider, Provider):
                turn = await without_stored_parts(Admin(provider).has_seen, session.caller, turn)
                await self._digests.note_turn(session.caller, turn, exchange, _folders(exchange))
            if await session.capture(
                user=turn.user,
                assistant=turn.assistant,
                turn_id=turn.id,
                created_at=turn.created_at,
            ):
                self._health.report("capture", None)

    async def _prepare(self, request: Json) -> None:
        """Preload a root session's project, if recall or a search tool is switched on."""
        config = self._memory.config
        reads = config.agent_memory.recall != "off" or config.tools.recall or config.tools.search
        if reads and is_root(request["header"]):
            session = self._session(request)
            if not session.excluded:
                await self._memory.memory.prepare(session.caller.scope)

    async def _recall(self, request: Json) -> Json | None:
        _check_host(request["header"])
        if not (prompt := prompt_of(request["messages"])):
            return None
        block = await self._session(request).recall(
            prompt, context=texts_of(request["surface"]), turn_id=turn_id_of(request["messages"])
        )
        self._health.report("recall", self._skipped_recall.take())
        return recall_message(block, request["header"]["version"]) if block else None

    async def _call(self, request: Json) -> Json:
        if "header" not in request:
            raise InputError("no_session", "Memory tools can be called only within a session.")
        prompt = self._cut_off.whole_prompt(request["header"]["id"], request.get("messages", ()))
        session = self._session(request)
        return await session.call(request["name"], request["arguments"], prompt=prompt)

    async def _report(self, request: Json) -> str:
        _check_host(request["header"])
        session = self._session(request)
        if session.excluded:
            return "Memory is off here: the configuration excludes this folder."
        scope = session.caller.scope
        status = await self._status(scope)
        switches = self._memory.config.agent_memory
        problems = list(self._health.problems.values())
        folder = Path(request["header"].get("cwd") or request["folder"])
        if notice := self._memory.projects.link_notice(folder):
            problems.append(notice)
        return report(scope.project, switches, status, problems, request["surface"])

    def _session(self, *requests: Json) -> Session:
        header = requests[0]["header"]
        start, *visited = _folders(requests)
        return self._memory.session(
            header["id"], cwd=start, subagent=not is_root(header), visited=visited
        )

    async def _check_provider(self, request: Json) -> None:
        """Report provider failures that no request shows, such as those of background delivery."""
        # The request has had its answer, and `_status` reports its own failures.
        with suppress(Exception):
            await self._status(self._session(request).caller.scope)

    async def _status(self, scope: Scope) -> Status:
        try:
            status = await self._memory.memory.status(scope)
        except DshHonchoError as error:
            self._health.report("provider", str(error))
            raise
        self._health.report("provider", problem_in(status))
        return status


def _folders(requests: Sequence[Json]) -> list[str]:
    """List the folder in which a session began, and then the others that `requests` were in."""
    start = requests[0]["header"].get("cwd") or requests[0]["folder"]
    current = [request.get("folder") or start for request in requests]
    moves = [folder for request in requests for folder in moves_of(request.get("events", ()))]
    return list(dict.fromkeys([start, *current, *moves]))


def _check_host(header: Json) -> None:
    if header.get("version") not in LOG_VERSIONS:
        raise ConfigError(
            "unsupported_host",
            f"This DSH writes session format {header.get('version')}, and dsh-honcho knows formats"
            f" up to {LOG_VERSIONS[-1]}, so capture and recall are off.",
            "Upgrade dsh-honcho.",
        )
