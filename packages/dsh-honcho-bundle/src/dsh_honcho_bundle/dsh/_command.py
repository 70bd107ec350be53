"""DSH's `/memory` command. Only the user can run it.

The first line of each answer stands alone, because DSH's web UI collapses the rest.
"""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path

import anyio

from dsh_agent_memory import LastTurn, is_paused, last_turn, parse_command
from dsh_honcho import (
    HOW_TO_UPGRADE,
    Caller,
    DshHonchoError,
    Filter,
    InputError,
    Json,
    Scope,
    Status,
    StorageError,
    source_id,
)
from dsh_honcho_bundle import OpenMemory
from dsh_honcho_bundle.dsh import _report
from dsh_honcho_bundle.dsh._captures import Captures
from dsh_honcho_bundle.dsh._health import ProblemReporter
from dsh_honcho_bundle.dsh._requests import check_host, folders_of, is_kept_out, session_of
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin, ForgetPlan

_EVERYWHERE = "--everywhere"
_MAX_NOTES = 1000
_USAGE = f"""\
Use /memory alone, or with pause, resume, remember TEXT, forget or why.
/memory: show the state of memory
/memory pause: keep this session out of memory, until /memory resume
/memory remember TEXT: add a rule to this project, or with {_EVERYWHERE} to all
/memory forget: take back this session's last turn
/memory why: explain what was recalled for the last prompt"""


class MemoryCommand:
    """Runs `/memory`. A pause stores nothing here: later requests read it from DSH's log."""

    def __init__(
        self,
        memory: OpenMemory,
        captures: Captures,
        health: ProblemReporter,
        status_of: Callable[[Scope], Awaitable[Status]],
    ) -> None:
        self._memory, self._captures, self._health = memory, captures, health
        self._status_of, self._switches = status_of, memory.config.agent_memory

    async def run(self, request: Json) -> Json:
        """Return DSH's result of the command."""
        try:
            check_host(request["header"])
            kind, text = "success", await self._answer(request)
        except DshHonchoError as error:
            if not request["input"].strip():
                raise  # The bridge then reports that memory is not working.
            kind, text = "error", str(error)
        # A memory may hold escape sequences, and this may be shown in a terminal.
        return {"kind": kind, "text": "".join(c if _is_safe(c) else " " for c in text)}

    async def _answer(self, request: Json) -> str:
        match parse_command(request["input"]):
            case "" | "status", "":
                return await self._status(request)
            case "pause", _:
                return _pause(request)
            case "resume", "":
                return _resume(request)
            case "remember", text if text not in ("", _EVERYWHERE):
                return await self._remember(request, text)
            case "forget", "":
                # A cancelled erasure would leave text on disk.
                with anyio.CancelScope(shield=True):
                    return await self._forget(request)
            case "why", "":
                return await self._why(request)
        raise InputError("unknown_subcommand", _USAGE)

    async def _status(self, request: Json) -> str:
        session = session_of(self._memory, request)
        if session.excluded:
            return _report.EXCLUDED
        scope = session.caller.scope
        status = await self._status_of(scope)
        problems = list(self._health.problems.values())
        if notice := self._memory.projects.link_notice(Path(folders_of([request])[0])):
            problems.append(notice)
        paused, surface = is_paused(request["commands"]), request["surface"]
        return _report.status(scope.project, self._switches, status, problems, surface, paused)

    async def _remember(self, request: Json, text: str) -> str:
        scope = session_of(self._memory, request).caller.scope
        words = text.split()
        everywhere = _EVERYWHERE in (words[0], words[-1])
        if everywhere:
            text = text.removeprefix(_EVERYWHERE).removesuffix(_EVERYWHERE)
        rule = await self._admin().add_rule(scope, text.strip(), everywhere=everywhere)
        reach = "all projects" if everywhere else "this project"
        lines = [f"Added a rule for {reach}: {rule.text}"]
        if self._switches.recall == "off" or not self._switches.brief:
            lines.append("The model gets rules only with recall and the brief switched on.")
        else:
            lines.append("The model gets it at the start of each new session.")
        if not everywhere:
            lines.append(f"To make it hold everywhere: /memory remember {_EVERYWHERE} TEXT")
        return "\n".join([*lines, f"To remove it: dsh-honcho rules remove {rule.id}"])

    async def _forget(self, request: Json) -> str:
        header, turn = request["header"], last_turn(request["history"])
        if turn is None:
            return "There is nothing to forget: this session has had no turn yet."
        await self._captures.withdraw(header["id"], turn.id)
        # The turn may have been stored before the session moved to an excluded folder.
        session = self._memory.session(header["id"], cwd=folders_of([request])[0])
        if session.excluded:
            return _report.EXCLUDED
        admin = self._admin()
        plan = await _plan_forget(admin, session.caller, turn)
        copies = await admin.forget(plan) if plan else []
        if plan and plan.exchanges:
            return _report.forgotten(turn, plan, copies)
        return _report.nothing_forgotten(turn, was_stored=plan is not None, header=header)

    async def _why(self, request: Json) -> str:
        session, turn = session_of(self._memory, request), last_turn(request["history"])
        if session.excluded:
            return _report.EXCLUDED
        if self._switches.recall == "off":
            return "Nothing is recalled: recall is off. `dsh-honcho install --recall` turns it on."
        if turn is None:
            return "Nothing was recalled yet: recall runs before each prompt."
        if turn.block is None and is_paused(request["commands"], turn.started_ms):
            return "Nothing was recalled for the last prompt: memory was paused."
        caller = session.caller
        last = await self._admin().recalls.explain_last(caller.scope, caller.session)
        return _report.why(turn, last if last and last.recalled.at >= _start_of(turn) else None)

    def _admin(self) -> Admin:
        if not isinstance(provider := self._memory.provider, Provider):
            raise InputError("unsupported_provider", "This needs the built-in memory provider.")
        return Admin(provider)


def _pause(request: Json) -> str:
    if not is_paused(request["commands"]):
        raise StorageError(
            "pause_not_saved",
            "Memory is NOT paused: this DSH does not let plugins read a session's log.",
            f"For now, put what must not be kept in <private> tags. {HOW_TO_UPGRADE}",
        )
    if not request["saved"]:
        raise StorageError(
            "pause_not_saved",
            "Memory is paused, but perhaps only until DSH exits: DSH has not saved its log.",
            "After a restart, run /memory pause again before your next prompt.",
        )
    return (
        "Memory is paused in this session, until /memory resume.\n"
        "Nothing is captured or recalled, and the memory tools are off.\n"
        "A turn that is still running, or was just cut off, is left out too. Earlier turns stay."
    )


def _resume(request: Json) -> str:
    if not is_paused(request["commands"][:-1]):  # The last command is this one.
        return "Memory was not paused in this session."
    start = "from your next prompt on" if is_kept_out(request) else "in this session"
    return (
        f"Memory is no longer paused {start}.\n"
        "The paused turns stay out of memory, but the model still sees them and may repeat them."
    )


async def _plan_forget(admin: Admin, caller: Caller, turn: LastTurn) -> ForgetPlan | None:
    """Plan to forget a turn with the notes that the model made in it, if any of it was stored."""
    since = Filter(since=_start_of(turn), session=caller.session)
    stored = await admin.list(caller.scope, since, _MAX_NOTES)
    ids = [record.source_id for record in stored if record.role != "digest"]
    # Derive the prompt's id too. `stored` lacks the prompt if it continues a cut-off turn, or if
    # only Honcho has it.
    scope = admin.provider.admission.identity.scope(caller.scope)
    prompt = source_id(scope, caller.session, turn.id, "user")
    try:
        return await admin.plan_forget(caller.scope, [prompt, *ids])
    except InputError as error:
        if error.code != "unknown_source_id":
            raise
    return await admin.plan_forget(caller.scope, ids) if ids else None


def _start_of(turn: LastTurn) -> datetime:
    return datetime.fromtimestamp(turn.started_ms / 1000, UTC)


def _is_safe(character: str) -> bool:
    return character.isprintable() or character in "\n\t"
