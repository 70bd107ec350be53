"""Divides a session's turns into parts, and builds the request that digests one part."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from sqlite3 import Connection

import orjson

from dsh_honcho import GAP, Json, Record, Scope, cut_to_tokens, estimate_tokens
from dsh_honcho_sdk._honcho.delivery.erasure import Exchange
from dsh_honcho_sdk._store import digests, memories
from dsh_honcho_sdk._text import cues
from dsh_honcho_sdk._text.item_questions import without_questions

REPLY_TOKENS = 4000
"""The most that the model may write for one part."""
_PART_TOKENS, _PART_TURNS = 10_000, 30
_PROMPT_TOKENS, _PASTE_TOKENS, _AGENT_TOKENS = 600, 300, 650
_START_SHARE = 0.6
_TRIVIAL_TOKENS = 60


@dataclass(frozen=True, slots=True)
class Turn:
    """A stored exchange, shortened for the model."""

    prompt: Record
    user: str
    agent: str

    @property
    def tokens(self) -> float:
        return estimate_tokens(self.user) + estimate_tokens(self.agent)


@dataclass(frozen=True, slots=True)
class Request:
    """What the model is asked about one part of a session."""

    turns: tuple[Turn, ...]
    known: tuple[Record, ...] = ()
    """The project's nearest existing items. A new item may replace one of them."""

    @property
    def system(self) -> str:
        return _instructions()

    @property
    def text(self) -> str:
        """The message. It is JSON, so that no stored text can pose as another turn."""
        known = [
            {"id": f"K{number}", "date": _date(each), "text": without_questions(each.text)}
            for number, each in enumerate(self.known, 1)
        ]
        turns: list[Json] = [
            {"turn": number, "user": turn.user, "agent": turn.agent}
            for number, turn in enumerate(self.turns, 1)
        ]
        message = {"known": known, "date": _date(self.turns[0].prompt), "turns": turns}
        return orjson.dumps(message).decode()

    @property
    def key(self) -> str:
        """A hash of the part's turns, so that digesting the part twice gives the same ids."""
        ids = "\n".join(turn.prompt.source_id for turn in self.turns)
        return f"digest {hashlib.sha256(ids.encode()).hexdigest()}"

    @property
    def part(self) -> digests.Part:
        first, ids = self.turns[0].prompt, tuple(turn.prompt.source_id for turn in self.turns)
        return digests.Part(first.scope, first.session, self.key, ids)


def undigested_exchanges(db: Connection, scope: Scope, session: str) -> list[Exchange]:
    """List the exchanges of a session that no digest covers, oldest first.

    A part's status cites all of its turns, so every machine can tell which turns are done. This
    machine also knows the parts that have no status: it was forgotten or refused, or never came.
    """
    records = memories.of_session(db, scope, session)
    done = {id_ for r in records if r.item and r.item.kind == "status" for id_ in r.item.sources}
    done |= digests.closed_turns(db, scope, session)
    return [
        exchange
        for exchange in memories.by_delivery(records).values()
        if exchange[0].role == "user" and done.isdisjoint(each.source_id for each in exchange)
    ]


def parts_of(exchanges: Sequence[Exchange]) -> list[tuple[Turn, ...]]:
    """Divide exchanges into parts. There are none if the exchanges say too little."""
    turns = [_shortened(*exchange) for exchange in exchanges]
    # A routine prompt, such as a greeting or "commit it", counts only if its turn is long.
    said = sum(t.tokens for t in turns if t.tokens > _TRIVIAL_TOKENS or not cues.is_routine(t.user))
    return list(_divided(turns)) if said > _TRIVIAL_TOKENS else []


def _divided(turns: Sequence[Turn]) -> Iterator[tuple[Turn, ...]]:
    """Yield parts of about equal size, so that the last one is not too small to make sense."""

    def size(turn: Turn) -> float:
        return max(turn.tokens, _PART_TOKENS / _PART_TURNS)

    total = sum(map(size, turns))
    target = total / (total // _PART_TOKENS + 1)
    part: list[Turn] = []
    for turn in turns:
        part.append(turn)
        if sum(map(size, part)) >= target:
            yield tuple(part)
            part = []
    if part:
        yield tuple(part)


def _shortened(prompt: Record, *replies: Record) -> Turn:
    tokens = _PASTE_TOKENS if cues.is_mostly_pasted(prompt.text) else _PROMPT_TOKENS
    agent = "".join(_both_ends(reply.text, _AGENT_TOKENS) for reply in replies)
    return Turn(prompt, _both_ends(prompt.text, tokens), agent)


def _both_ends(text: str, tokens: float) -> str:
    """Cut `text` to `tokens` by removing its middle.

    A request comes before or after pasted text, and a reply has its result at its start or end.
    """
    if estimate_tokens(text) <= tokens:
        return text
    end = cut_to_tokens(text[::-1], tokens * (1 - _START_SHARE)).removesuffix(GAP)[::-1]
    return cut_to_tokens(text, tokens * _START_SHARE) + end


def _date(record: Record) -> str:
    return record.created_at.date().isoformat()


@functools.cache
def _instructions() -> str:
    return (files(__package__) / "prompt.md").read_text(encoding="utf-8")
