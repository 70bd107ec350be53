"""Chooses the exchanges that a prompt gets, if any."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from dsh_honcho import Query
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Meaning
from dsh_honcho_sdk._search.recall import settling
from dsh_honcho_sdk._search.recall.relevance import Relevance
from dsh_honcho_sdk._search.recall.turns import Turns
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
_SUBJECT_WEIGHT = 0.5
"""A prompt that asks for a day or for the last session has no subject if its terms weigh less."""
_SHORT_PROMPT_CHARS = 200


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
        self, turns: Turns, query: Query, meaning_of: Callable[[str], Meaning | None]
    ) -> None:
        self.turns, self._prompt, self._context = turns, query.text, query.context
        # "Have we seen this before?" is about the turn before it.
        self._leans_on_session = bool(query.context.recent) and cues.asks_for_precedent(query.text)
        if self._leans_on_session:
            self._prompt = "\n".join(text[:300] for text in query.context.recent[-2:])
        self._in_period = self._named_period()
        self.relevance = Relevance(turns, self._prompt, self._context, meaning_of, self._in_period)
        self.policy = OPENING
        # After compaction the model may see no turn of a session that is under way.
        is_under_way = self._context.turns > 0 or len(turns.current) > 0
        self._resumes = not is_under_way and cues.resumes_work(self._prompt)

    def choose(self) -> list[Choice]:
        """Return what to show, most important first."""
        choices: list[Choice] = []
        chances = dict.fromkeys(self._asked_for_by_time(), 0.5) or self._related()
        for row, chance in chances.items():
            if not any(row in (each.cause, *each.follow_ups) for each in choices):
                shown = {each.row for each in choices}
                cause = settling.cause(self.turns, row)
                follow_ups = settling.follow_ups(self.turns, row, shown)
                choices.append(Choice(row, chance, 0 if cause in shown else cause, follow_ups))
        return choices

    def _related(self) -> dict[int, float]:
        """Return the chance of each exchange that earns its place."""
        relevance, turns = self.relevance, self.turns
        chances = relevance.chances()
        order = np.lexsort((turns.table.time[relevance.rows], chances.round(3)))[::-1].tolist()
        order = [at for at in order[:16] if turns.is_eligible(int(relevance.rows[at]))]
        if not order or not (self._resumes or self._has_evidence(order[:3])):
            return {}
        ranked = {int(relevance.rows[at]): float(chances[at]) for at in order}
        self.policy = policy = self._policy_for(order[0])
        top, *others = self._distinct(ranked)
        is_clear = relevance.coverage[order[0]] >= _NEW_COVERAGE and not self._context.turns
        if (ranked[top] < policy.best_chance and not is_clear) or self._repeats_template(top):
            return {}
        others = [row for row in others if ranked[row] >= policy.chance and self._matches(row)]
        rows = [top, *others][: policy.exchanges]
        if policy in (FOLLOW_UP, NEW_SUBJECT) and cues.only_reacts(self._prompt):
            return {}
        if policy is FOLLOW_UP:  # A more pointed prompt may need another part of what was shown.
            rows = [r for r in rows if turns.records(r)[0].short_id not in self._context.recalled]
        if not rows:
            return {}
        # A change comes first, because it is the one to keep if there is room for only one.
        best, changes = rows[0], settling.later_changes(turns, rows[0])
        latest = settling.latest_on_subject(turns, best, relevance.match, ranked)
        chosen = dict.fromkeys(filter(None, [*changes, best, latest]), ranked[best] / 2)
        return chosen | {row: max(ranked[row], chosen.get(row, 0)) for row in rows}

    def _policy_for(self, best: int) -> Policy:
        relevance, prompt = self.relevance, self._prompt
        if not self._context.turns:
            return OPENING_QUESTION if cues.asks(prompt) else OPENING
        row, looks_back = relevance.rows[best], cues.looks_back(prompt)
        is_covered = relevance.coverage[best] >= _NEW_COVERAGE
        if self._leans_on_session or (
            looks_back and is_covered and relevance.match.shared[row] >= _SOME_WEIGHT
        ):
            return LOOKUP
        if relevance.match.shared_unseen[row] < _NEW_WEIGHT:
            return FOLLOW_UP
        coverage = relevance.unseen_coverage[best]
        if looks_back and coverage >= _SOME_COVERAGE:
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
            or self._in_period[relevance.rows[best]].any()
            or weight >= _ENOUGH_WEIGHT
            or nearness >= _ENOUGH_NEARNESS
        )

    def _repeats_template(self, best: int) -> bool:
        """Tell whether a later prompt is a template. Its earlier uses were for other work."""
        is_same = self.turns.prompt(best)[:100] == self._prompt[:100]
        return self._context.turns > 0 and is_same and self.turns.is_template(best)

    def _matches(self, row: int) -> bool:
        """Tell whether an exchange has any evidence of its own."""
        relevance = self.relevance
        at = relevance.rows.searchsorted(row)
        return self._resumes or relevance.coverage[at] >= 0.1 or relevance.nearest[at] >= 0.3

    def _distinct(self, ranked: dict[int, float]) -> list[int]:
        """Of exchanges that differ only in numbers, such as test runs, keep the best."""
        shape, table = self.turns.index.attributes["shape"], self.turns.table
        distinct: dict[tuple[int, int], int] = {}
        for row in ranked:
            distinct.setdefault((shape[table.first[row]], shape[table.reply[row]]), row)
        return list(distinct.values())

    def _named_period(self) -> Array:
        """Mark the exchanges of the day, week or month whose work a short prompt asks about."""
        time = self.turns.table.time
        within: Array = np.zeros(len(time), np.bool_)
        if len(self._prompt) <= _SHORT_PROMPT_CHARS and cues.asks_for_recap(self._prompt):
            for start, stop in named_periods(self._prompt, datetime.now().astimezone()):
                within |= (time >= to_micros(start)) & (time < to_micros(stop))
        return within

    def _asked_for_by_time(self) -> list[int]:
        """List the turns that a prompt asks for by their time alone: a day's, or the last ones."""
        turns, table, prompt = self.turns, self.turns.table, self._prompt
        if len(prompt) > _SHORT_PROMPT_CHARS:
            return []
        weights = self.relevance.match.weights
        if sum(weights.get(term, 0) for term in cues.subject_of_recap(prompt)) >= _SUBJECT_WEIGHT:
            return []
        if self._in_period.any():
            within = self._in_period & turns.allowed
        elif self._resumes or cues.asks_for_last_session(prompt):
            others = turns.allowed & table.is_turn
            others[turns.current] = False
            within = others & (table.ended_at == table.ended_at[others].max(initial=0))
        else:
            return []
        rows = np.flatnonzero(within)
        rows = rows[np.argsort(table.time[rows], kind="stable")].tolist()
        # How the work ended comes first, then how it began.
        wanted = dict.fromkeys([*rows[:-4:-1], *rows[:1], *rows[-4:-16:-1]])
        return list(filter(turns.is_eligible, wanted))[:5]
