"""Logs which memories each recall gave the model, and reads the log back with those memories."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from sqlite3 import Connection

from dsh_honcho import (
    Caller,
    Decision,
    Recall,
    Record,
    Refusal,
    Rule,
    Scope,
    StorageError,
    source_id,
)
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._search.rules import rule_id
from dsh_honcho_sdk._store import memories, recalls, rules
from dsh_honcho_sdk._store.keys import from_micros

_SETTLE_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Recalled:
    """The rules and memories that the model was given before one prompt, if still stored."""

    at: datetime
    tokens: int
    """The estimated size of the block, or 0 if there was none."""
    rules: tuple[Rule, ...]
    """Each rule in the wording that was shown, even if it has been removed since."""
    last_session: tuple[Record, ...]
    related: tuple[Record, ...]
    """The whole memories. The block may have had only a passage of each."""
    forgotten: int
    """How many of the rules and memories that were shown are no longer stored on this machine."""
    problem: str | None
    """See `Recall.problem`."""


@dataclass(frozen=True, slots=True)
class Explained:
    """One recall, with its decisions and the memories and rules that they are about."""

    recalled: Recalled
    decisions: tuple[tuple[Decision, Record | Rule | None], ...]
    """Each decision with its memory or rule, or with None if this machine does not have that."""
    refusal: Refusal | None
    """See `Found.refusal`."""


class Recalls:
    """The provider's `RecallLog`, and the ways to read it."""

    def __init__(self, parts: Parts) -> None:
        self._identity, self._database = parts.admission.identity, parts.local.database
        self._writes: set[asyncio.Task[None]] = set()

    def note(self, caller: Caller, recall: Recall, turn_id: str | None) -> None:
        scope = self._identity.scope(caller.scope)
        prompt = turn_id and source_id(scope, caller.session, turn_id, "user")
        self._in_background(
            self._database.write(recalls.add, scope, caller.session, recall, prompt)
        )

    def note_turn(self, prompt: Record) -> None:
        self._in_background(self._database.write(recalls.link_latest, prompt))

    def note_joined(self, prompt: Record, turn_ids: Iterable[str]) -> None:
        """Link to `prompt` the recalls logged for the interrupted turns merged into it."""
        earlier = [source_id(prompt.scope, prompt.session, id_, "user") for id_ in turn_ids]
        self._in_background(self._database.write(recalls.relink, prompt, earlier))

    async def settle(self) -> None:
        """Wait briefly for this process's pending writes to the log."""
        if self._writes:
            await asyncio.wait(self._writes, timeout=_SETTLE_SECONDS)

    async def of_turns(
        self, scope: Scope, session: str, prompts: Iterable[Record]
    ) -> dict[str, Recalled]:
        """Return what was recalled before each of `prompts`, by the prompt's `source_id`.

        A prompt is missing if no recall ran for it on this machine, or if its log entry was pruned.
        """
        await self.settle()
        scope, ids = self._identity.scope(scope), [prompt.source_id for prompt in prompts]

        def read(db: Connection) -> dict[str, Recalled]:
            found = recalls.by_prompt(db, session, ids)
            return dict(zip(found, _resolve(db, scope, [*found.values()]), strict=True))

        return await self._database.read_briefly(read)

    async def explain_last(self, scope: Scope, session: str) -> Explained | None:
        """Return a session's latest recall with its reasons."""
        await self.settle()
        scope = self._identity.scope(scope)
        recall = await self._database.read_briefly(recalls.latest, scope, session)
        return await self.explain(scope, recall) if recall else None

    async def explain(self, scope: Scope, recall: Recall) -> Explained:
        """Look up the memories and rules that `recall` refers to. It need not be in the log."""
        return await self._database.read_briefly(_explain, self._identity.scope(scope), recall)

    async def tokens_by_day(self, scope: Scope, days: int) -> dict[date, int]:
        """Sum the tokens recalled on each of the last `days` local days, oldest first."""
        await self.settle()
        first = datetime.now().astimezone().date() - timedelta(days - 1)
        totals = {first + timedelta(number): 0 for number in range(days)}
        scope, since = self._identity.scope(scope), datetime.combine(first, time()).astimezone()
        for at, tokens in await self._database.read_briefly(recalls.tokens_since, scope, since):
            if (day := at.astimezone().date()) in totals:
                totals[day] += tokens
        return totals

    def _in_background(self, write: Awaitable[None]) -> None:
        async def run() -> None:
            with suppress(StorageError):  # The log is optional, and captures report storage errors.
                await write

        task = asyncio.create_task(run())
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)


def _explain(db: Connection, scope: Scope, recall: Recall) -> Explained:
    rule = _rule_finder(db, scope)
    decisions = tuple(
        (each, memories.get(db, scope, each.id) or rule(each.id)) for each in recall.decisions
    )
    return Explained(_resolve(db, scope, [[recall]])[0], decisions, recall.refusal)


def _rule_finder(db: Connection, scope: Scope) -> Callable[[str], Rule | None]:
    """Return a function that finds a rule by its id. It reads the rules on first use."""
    statements = functools.cache(
        lambda: {
            rule_id(said): said
            for said in (*rules.of_project(db, scope), *rules.of_all_projects(db, scope))
        }
    )

    def rule(id_: str) -> Rule | None:
        if (said := statements().get(id_)) is None:
            return None
        text, said_at = rules.text_of(db, said), from_micros(said.micros)
        return Rule(id_, text, said_at, everywhere=bool(said.everywhere))

    return rule


def _resolve(db: Connection, scope: Scope, turns: Sequence[Sequence[Recall]]) -> list[Recalled]:
    """Look up the ids in the recalls of each turn. A continued turn has several."""
    rule = _rule_finder(db, scope)

    def merge(turn: Sequence[Recall]) -> Recalled:
        shown = [rule(id_) for recall in turn for id_ in recall.rules]
        last = [memories.get(db, scope, id_) for recall in turn for id_ in recall.last_session]
        related = [memories.get(db, scope, id_) for recall in turn for id_ in recall.related]
        return Recalled(
            at=turn[0].at,
            tokens=sum(recall.tokens for recall in turn),
            rules=tuple(dict.fromkeys(filter(None, shown))),
            last_session=tuple(dict.fromkeys(filter(None, last))),
            related=tuple(dict.fromkeys(filter(None, related))),
            forgotten=[*shown, *last, *related].count(None),
            problem=turn[-1].problem,
        )

    return [merge(turn) for turn in turns]
