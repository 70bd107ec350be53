"""The twelve memory cases, against any Honcho: `seed` once, then `ask` as often as you like."""

import json
import time
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from dsh_agent_memory import AgentMemorySettings
from dsh_honcho import InputError, UnavailableError
from dsh_honcho_bundle import Session
from dsh_honcho_sdk.testing import Fault, StandInHoncho
from evaluation.gates.block import Entry, entries, is_excerpt, related, tokens
from evaluation.gates.machine import FIXTURES, Elsewhere, Machine, Target

TOKEN_BUDGET = AgentMemorySettings().recall_max_tokens
_TIMEOUT_MS = AgentMemorySettings().recall_timeout_ms
_HUNG_MS = 3 * _TIMEOUT_MS


class Said(BaseModel, extra="forbid"):
    user: str = ""
    assistant: str = ""
    note: str = ""
    correction: str = ""
    at: datetime | None = None
    times: int = 1
    subagent: bool = False
    elsewhere: Elsewhere = None

    def texts(self, field: str) -> list[str]:
        return [getattr(self, field).format(n=n + 1) for n in range(self.times)]


class Asked(BaseModel, extra="forbid"):
    prompt: str
    required: list[str] = []
    shows: list[str] = []
    forbidden: list[str] = []
    outdated: list[str] = []
    nothing: bool = False
    outage: bool = False
    elsewhere: Elsewhere = None


class Case(BaseModel, extra="forbid"):
    """One case of the corpus, whose file explains the fields."""

    said: list[Said]
    asked: list[Asked]


_CORPUS = tomllib.loads((FIXTURES / "memory_cases.toml").read_text(encoding="utf-8"))
CASES = {name: Case.model_validate(case) for name, case in _CORPUS.items()}


@dataclass
class Turn:
    """The outcome of one prompt, as counts and codes without content."""

    ms: float
    tokens: int
    required: int
    hits: int
    outage: bool
    """Whether Honcho was made to hang."""
    remote_error: str | None
    """The provider's last error afterwards, such as `honcho_timeout`."""
    failures: list[str]


def passed(turns: list[Turn]) -> bool:
    return not any(turn.failures for turn in turns)


async def seed(target: Target, root: Path, cases: Mapping[str, Case] = CASES) -> None:
    """Replay the earlier sessions under `root`, and return once Honcho has all of them."""
    async with Machine(target, root, agentMemory={"capture": "completed-root-turns"}) as machine:
        for name, case in cases.items():
            earlier = None
            for number, said in enumerate(case.said):
                session = await machine.session(
                    name, f"said_{number}", said.elsewhere, subagent=said.subagent
                )
                earlier = await _say(session, said, earlier)
        await machine.flush()


async def _say(session: Session, said: Said, earlier: str | None) -> str | None:
    """Return the source id of the last prompt, if one was kept."""
    if said.correction:
        await session.call("memory_correct", {"correction": said.correction, "supersedes": earlier})
    elif said.note:
        with suppress(InputError):  # A subagent's write must be refused, which `ask` checks later.
            await session.call("memory_record", {"note": said.note})
    else:
        for user, assistant in zip(said.texts("user"), said.texts("assistant"), strict=True):
            receipt = await session.capture(user=user, assistant=assistant, created_at=said.at)
        return receipt.records[0].source_id if receipt else None
    return None


async def ask(
    target: Target,
    root: Path,
    cases: Mapping[str, Case] = CASES,
    *,
    local_store: bool = True,
    recall: bool = True,
    timeout_ms: int = _TIMEOUT_MS,
) -> dict[str, list[Turn]]:
    """Send each case's prompts in new sessions. It writes nothing to Honcho.

    With a new `root`, all that is recalled has come from Honcho. `recall=False` is the baseline.
    An outage is simulated by a server of our own on loopback, which never answers. Recall then uses
    the default deadline, whatever `timeout_ms` is.
    """

    def machine_for(honcho: Target, deadline_ms: int) -> Machine:
        agent = {"recall": "first-root-step" if recall else "off", "recallTimeoutMs": deadline_ms}
        agent["recallMaxTokens"] = TOKEN_BUDGET
        return Machine(honcho, root, provider={"localStore": local_store}, agentMemory=agent)

    results: dict[str, list[Turn]] = {name: [] for name in cases}
    with StandInHoncho() as silent:
        silent.fault = lambda _: Fault.hang()
        down = replace(target, url=silent.url, key_variable="")
        async with machine_for(target, timeout_ms) as up, machine_for(down, _TIMEOUT_MS) as cut_off:
            for name, case in cases.items():
                for number, asked in enumerate(case.asked):
                    if asked.outage and not local_store:
                        asked = asked.model_copy(update={"required": []})
                    machine = cut_off if asked.outage else up
                    session = await machine.session(name, f"asked_{number}", asked.elsewhere)
                    if recall:  # A host has loaded the model by the time of a prompt.
                        await (await machine.provider(asked.elsewhere)).embed_all()
                    results[name].append(await _ask(session, case, asked, search=recall))
    return results


async def _ask(session: Session, case: Case, asked: Asked, *, search: bool) -> Turn:
    start, block, failures = time.perf_counter(), "", []
    try:
        block = await session.recall(asked.prompt) or ""
    except Exception:  # noqa: BLE001 - whatever it is, it would have ended the user's turn.
        failures.append("turn_failed")
    ms = (time.perf_counter() - start) * 1000
    error = (await session.memory.status(session.caller.scope)).last_error_code
    sent = block
    if search and asked.forbidden:
        with suppress(UnavailableError):  # The model gets the cause, and no memory.
            sent += json.dumps(await session.call("memory_search", {"query": asked.prompt}))

    read = entries(block) if block else []
    memories = [entry for entry in read or () if not entry.label.startswith("Profile")]
    # The brief is shown whatever the prompt says, so it proves nothing about the search.
    hits = sum(any(phrase in text for text in related(block)) for phrase in asked.required)
    checks = {
        "turn_failed": asked.outage and ms > _HUNG_MS,
        "leak": any(phrase.lower() in sent.lower() for phrase in asked.forbidden),
        "malformed": read is None,
        "over_budget": tokens(block) > TOKEN_BUDGET,
        "missed": hits < len(asked.required),
        "unmarked": any(phrase not in block for phrase in asked.shows),
        "irrelevant": asked.nothing and related(block),
        "invented": not all(_was_said(case, entry) for entry in memories),
        "outdated": any(
            phrase in entry.text and "corrected" not in entry.label
            for phrase in asked.outdated
            for entry in read or ()
        ),
    }
    failures += [code for code, failed in checks.items() if failed and code not in failures]
    counts = tokens(block), len(asked.required), hits
    return Turn(round(ms, 2), *counts, asked.outage, error, failures)


def _was_said(case: Case, entry: Entry) -> bool:
    """Tell whether the speaker that the label names said the text, word for word."""
    by_user = entry.label.startswith(("User", "Rule"))
    fields = ["user"] if by_user else ["assistant", "note", "correction"]
    wholes = (whole for said in case.said for each in fields for whole in said.texts(each))
    return any(is_excerpt(entry.text, whole) for whole in wholes)
