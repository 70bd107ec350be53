"""Chooses the exchanges that a prompt gets, if any, and the later ones that settle them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection

import numpy as np

from dsh_honcho import Query, Record, Scope
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Meaning
from dsh_honcho_sdk._search.recall.exchanges import Exchanges
from dsh_honcho_sdk._search.recall.matching import ExchangeMatch
from dsh_honcho_sdk._search.recall.relevance import Relevance
from dsh_honcho_sdk._search.word_index import WordIndex
from dsh_honcho_sdk._store import memories, sessions
from dsh_honcho_sdk._store.keys import to_micros
from dsh_honcho_sdk._text import cues
from dsh_honcho_sdk._text.dates import named_periods


@dataclass(frozen=True, slots=True)
class Policy:
    """How much one kind of prompt gets."""

    best_chance: float
    """The chance that the best exchange needs, or nothing is shown."""
    chance: float
    """The chance that each further one needs."""
    exchanges: int
    tokens: int


OPENING = Policy(best_chance=0.06, chance=0.05, exchanges=6, tokens=1050)
OPENING_QUESTION = Policy(best_chance=0.02, chance=0.02, exchanges=6, tokens=1250)
FOLLOW_UP = Policy(best_chance=0.3, chance=0.34, exchanges=2, tokens=520)
NEW_SUBJECT = Policy(best_chance=0.15, chance=0.3, exchanges=2, tokens=450)
"""For a later prompt that brings up a subject which one exchange covers."""
LOOKUP = Policy(best_chance=0.0, chance=0.03, exchanges=3, tokens=520)
"""For a later prompt that asks about the past."""

_NEW_COVERAGE, _QUESTION_COVERAGE, _NEW_WEIGHT = 0.6, 0.42, 0.9
"""How much of a prompt an exchange must have, in terms that are new to the session."""
_ENOUGH_COVERAGE, _ENOUGH_WEIGHT, _ENOUGH_NEARNESS = 0.45, 3.5, 0.3
"""Any one of these is evidence for a block. Being recent is none."""
_SOME_COVERAGE, _SOME_WEIGHT, _SOME_NEARNESS = 0.2, 1.2, 0.22
"""This coverage may be one word in common, so it needs one of the other two."""
_TEMPLATE_REPEATS = 3
_SAME_SUBJECT = 0.8
_SHORT_PROMPT_CHARS = 200
_FOLLOW_UPS_READ, _FOLLOW_UPS_SHOWN = 12, 3
_REPLY_THAT_STANDS_ALONE = 300
"""In characters. A shorter reply to a routine prompt says only that the order was carried out."""


@dataclass(frozen=True, slots=True)
class Choice:
    """An exchange to show, with the turns around it that it cannot be understood without."""

    row: int
    chance: float
    cause: int = 0
    """The earlier turn that says what this one is about."""
    follow_ups: tuple[int, ...] = ()


class Selection:
    """Answers one prompt, in one snapshot of the store."""

    def __init__(
        self,
        db: Connection,
        scope: Scope,
        index: WordIndex,
        table: Exchanges,
        query: Query,
        meaning_of: Callable[[str], Meaning | None],
        allowed: Array,
    ) -> None:
        self._db, self._scope, self._index, self.table = db, scope, index, table
        self._prompt, self._context = query.text, query.context
        self.records = functools.cache(self._read)
        """Gives the records of an exchange: a prompt and its reply, or one text."""
        thread = sessions.thread(db, scope, self._context.session)
        self._current = np.flatnonzero((table.thread == thread) & table.is_turn)
        self._allowed = allowed[table.first] & table.is_recallable
        if len(self._current) and self._is_in_context(int(self._current[0])):
            self._allowed[self._current] = False  # Nothing of it has been compacted away.
        self.relevance = Relevance(
            index, table, self._prompt, self._context, meaning_of, self._allowed, self._current
        )
        self.policy = OPENING
        # After compaction the model may see no turn of a session that is under way.
        self._is_under_way = self._context.turns > 0 or len(self._current) > 0

    def choose(self) -> list[Choice]:
        """Return what to show, most important first."""
        relevance = self.relevance
        chances = relevance.chances()
        order = np.lexsort((self.table.time[relevance.rows], chances.round(3)))[::-1].tolist()
        order = [at for at in order[:16] if self._is_eligible(int(relevance.rows[at]))]
        ranked = {int(relevance.rows[at]): float(chances[at]) for at in order}
        if asked_for := self._asked_for_by_time(ranked):
            rows = dict.fromkeys(asked_for, 0.5)
        else:
            rows = self._related(order, ranked)
        choices: list[Choice] = []
        for row, chance in rows.items():
            if not any(row in (each.cause, *each.follow_ups) for each in choices):
                choices.append(self._with_neighbours(row, chance, choices))
        return choices

    def _related(self, order: list[int], ranked: dict[int, float]) -> dict[int, float]:
        if not order or not (self._resumes() or self._has_evidence(order[:3])):
            return {}
        self.policy = self._policy_for(order[0])
        top, *others = self._distinct(ranked)
        is_clear = self.relevance.coverage[order[0]] >= _NEW_COVERAGE and not self._context.turns
        if (ranked[top] < self.policy.best_chance and not is_clear) or self._repeats_template(top):
            return {}
        others = [row for row in others if ranked[row] >= self.policy.chance and self._matches(row)]
        rows = [top, *others][: self.policy.exchanges]
        if self.policy is FOLLOW_UP:  # A pointed prompt may need another part of what was shown.
            rows = [
                row for row in rows if self.records(row)[0].short_id not in self._context.recalled
            ]
        if rows and (later := self._later_word(rows[0], list(ranked))):
            return {rows[0]: ranked[rows[0]], later: ranked[rows[0]] / 2} | {
                row: ranked[row] for row in rows[1:]
            }
        return {row: ranked[row] for row in rows}

    def _policy_for(self, best: int) -> Policy:
        relevance, prompt = self.relevance, self._prompt
        if not self._context.turns:
            return OPENING_QUESTION if cues.asks(prompt) else OPENING
        if relevance.match.shared_unseen[relevance.rows[best]] < _NEW_WEIGHT:
            return FOLLOW_UP
        coverage = relevance.unseen_coverage[best]
        if cues.looks_back(prompt) and coverage >= _SOME_COVERAGE:
            return LOOKUP
        enough = _QUESTION_COVERAGE if cues.asks(prompt) else _NEW_COVERAGE
        return NEW_SUBJECT if coverage >= enough else FOLLOW_UP

    def _has_evidence(self, best: list[int]) -> bool:
        relevance = self.relevance
        coverage, nearness = relevance.coverage[best].max(), relevance.nearest[best].max()
        weight = relevance.match.shared[relevance.rows[best]].max()
        is_supported = (
            weight >= _SOME_WEIGHT or nearness >= _SOME_NEARNESS or cues.looks_back(self._prompt)
        )
        return not cues.is_routine(self._prompt) and bool(
            coverage >= (_SOME_COVERAGE if is_supported else _ENOUGH_COVERAGE)
            or weight >= _ENOUGH_WEIGHT
            or nearness >= _ENOUGH_NEARNESS
        )

    def _repeats_template(self, best: int) -> bool:
        """Tell whether a later prompt is a template. Its earlier uses were for other work."""
        is_same = self.records(best)[0].text[:100] == self._prompt[:100]
        return self._context.turns > 0 and is_same and self._is_template(best)

    def _is_template(self, row: int) -> bool:
        """Tell whether a prompt was sent many times word for word, as a saved command is."""
        shapes = self._index.attributes["shape"][self.table.first]
        text = self.records(row)[0].text
        alike = np.flatnonzero(shapes == shapes[row])[-_TEMPLATE_REPEATS:].tolist()
        copies = sum(self.records(each)[0].text[:100] == text[:100] for each in alike)
        return copies == _TEMPLATE_REPEATS and not cues.is_mostly_pasted(text)

    def _resumes(self) -> bool:
        return not self._is_under_way and cues.resumes_work(self._prompt)

    def _matches(self, row: int) -> bool:
        """Tell whether an exchange has any evidence of its own."""
        relevance = self.relevance
        at = relevance.rows.searchsorted(row)
        return self._resumes() or relevance.coverage[at] >= 0.1 or relevance.nearest[at] >= 0.3

    def _asked_for_by_time(self, ranked: dict[int, float]) -> list[int]:
        """List the turns that a prompt asks for by their time alone: a day's, or the last ones."""
        table, prompt = self.table, self._prompt
        if len(prompt) > _SHORT_PROMPT_CHARS:
            return []
        if (periods := named_periods(prompt, datetime.now().astimezone())) and cues.asks(prompt):
            within = np.zeros(len(table), np.bool_)
            for start, stop in periods:
                within |= (table.time >= to_micros(start)) & (table.time < to_micros(stop))
        elif cues.only_resumes_work(prompt, in_session=self._is_under_way):
            others = self._allowed & table.is_turn
            others[self._current] = False
            within = others & (table.ended_at == table.ended_at[others].max(initial=0))
        else:
            return []
        rows = np.flatnonzero(within & self._allowed)
        rows = rows[np.argsort(table.time[rows], kind="stable")].tolist()
        # What matches the prompt's words comes first, then how the work ended and how it began.
        matching = [row for row in ranked if within[row] and self.relevance.match.shared[row]]
        wanted = dict.fromkeys([*matching[:2], *rows[:-4:-1], *rows[:1], *rows[-4:-16:-1]])
        return list(filter(self._is_eligible, wanted))[:5]

    def _distinct(self, ranked: dict[int, float]) -> list[int]:
        """Of exchanges that differ only in numbers, such as test runs, keep the best."""
        shape, table = self._index.attributes["shape"], self.table
        distinct: dict[tuple[int, int], int] = {}
        for row in ranked:
            distinct.setdefault((shape[table.first[row]], shape[table.reply[row]]), row)
        return list(distinct.values())

    def _later_word(self, hit: int, ranked: list[int]) -> int:
        """Find the latest exchange that is on the same subject as `hit`, or return 0."""
        table, match = self.table, self.relevance.match
        is_later = self._allowed & (
            (table.time > table.time[hit])
            | (table.time == table.time[hit]) & (table.first > table.first[hit])
        )
        # It says as much about the prompt in one passage as the hit does,
        best_passage = np.maximum.reduceat(match.by_passage, table.first)
        found = [
            row
            for row in ranked
            if is_later[row]
            and match.shared[row] >= match.shared[hit] * _SAME_SUBJECT > 0
            and best_passage[row] >= best_passage[hit] * _SAME_SUBJECT
        ]
        # or the user says there that something which the hit names has changed.
        subject = "\n".join(record.text[:400] for record in self.records(hit))
        named = ExchangeMatch(self._index, table, subject, 24)
        scores = named.by_passage[table.first] * is_later
        enough = 0.3 if named.total < 5 else 0.1 * named.total
        found += [
            row
            for row in np.argsort(-scores)[:4].tolist()
            if scores[row] >= enough and self._announces_change(row)
        ]
        return max(found, key=lambda row: (table.time[row], row), default=0)

    def _announces_change(self, row: int) -> bool:
        record = self.records(row)[0]
        is_statement = record.role != "assistant" and cues.announces_change(record.text)
        return is_statement and self._is_eligible(row)

    def _with_neighbours(self, row: int, chance: float, earlier: list[Choice]) -> Choice:
        taken = {each.row for each in earlier}
        prompt = self.records(row)[0]
        needs_cause = prompt.role == "user" and (
            cues.overrules(prompt.text) or not self._has_subject(row)
        )
        cause = (
            next(filter(self._has_subject, self._walk(row, self.table.before)), 0)
            if needs_cause
            else 0
        )
        follow_ups = []
        for later in self._walk(row, self.table.after):
            if later in taken or not cues.overrules(self.records(later)[0].text):
                break
            follow_ups.append(later)
        return Choice(
            row, chance, 0 if cause in taken else cause, tuple(follow_ups[-_FOLLOW_UPS_SHOWN:])
        )

    def _walk(self, row: int, step: Array) -> Iterator[int]:
        """Yield the turns before or after `row`, nearest first."""
        for _ in range(_FOLLOW_UPS_READ):
            if not self._allowed[row := int(step[row])]:
                return
            yield row

    def _has_subject(self, row: int) -> bool:
        return not (cues.is_routine(self.records(row)[0].text) or self._is_template(row))

    def _is_eligible(self, row: int) -> bool:
        """Rule out chatter, one-off orders and what the model still sees."""
        first, *replies = self.records(row)
        says_enough = any(len(reply.text) >= _REPLY_THAT_STANDS_ALONE for reply in replies)
        is_routine = first.is_turn and not says_enough and cues.is_routine(first.text)
        return not (
            is_routine or (first.session == self._context.session and self._is_in_context(row))
        )

    def _is_in_context(self, row: int) -> bool:
        return self._context.sees(self.records(row)[0].text)

    def _read(self, row: int) -> list[Record]:
        numbers = [int(n) for n in (self.table.first[row], self.table.reply[row]) if n]
        return [record for record, _, _ in memories.passage_spans(self._db, self._scope, numbers)]
