"""Chooses the exchanges that a prompt gets, if any."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from dsh_honcho import Query, estimate_tokens
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.meaning import MeaningOf
from dsh_honcho_sdk._search.recall import settling
from dsh_honcho_sdk._search.recall.questions import buried_question
from dsh_honcho_sdk._search.recall.relevance import Relevance
from dsh_honcho_sdk._search.recall.turns import Turns, start_alike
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


OPENING = Policy(best_chance=0.06, chance=0.05, exchanges=8, tokens=1200)
"""For a session's first prompt."""
OPENING_QUESTION = Policy(best_chance=0.02, chance=0.02, exchanges=8, tokens=1450)
FOLLOW_UP = Policy(best_chance=0.34, chance=0.34, exchanges=2, tokens=520)
"""For a later prompt that goes on with the work of the session."""
NEW_SUBJECT = Policy(best_chance=0.15, chance=0.3, exchanges=2, tokens=450)
"""For a later prompt that brings up a subject which one exchange covers."""
LOOKUP = Policy(best_chance=0.0, chance=0.03, exchanges=3, tokens=520)
"""For a later prompt that asks about the past."""

# Three measures tell how well an exchange matches a prompt. Its *weight* adds up the terms that
# they share, where a term that no other exchange has counts 1. Its *coverage* is that weight as a
# share of the whole prompt's. Its *nearness* is the cosine of its closest passage.
_NEW_COVERAGE, _QUESTION_COVERAGE, _NEW_WEIGHT = 0.6, 0.42, 0.9
"""How much of a prompt an exchange must have, in terms that are new to the session."""
_POINTED_WEIGHT = 2.0
"""A question with this weight of new terms in one exchange is taken to ask about that exchange."""
_ENOUGH_COVERAGE, _ENOUGH_WEIGHT, _ENOUGH_NEARNESS = 0.45, 3.5, 0.3
"""Any one of these is evidence for a block. Being recent is none."""
_SOME_COVERAGE, _SOME_WEIGHT, _SOME_NEARNESS = 0.2, 1.2, 0.22
"""This coverage may be one word in common, so it needs one of the other two."""
_LEAST_COVERAGE = 0.1
"""What each exchange after the best needs, unless it has `_ENOUGH_NEARNESS`."""

_CONSIDERED, _WITNESSES = 16, 3
"""How many of the likeliest exchanges are read, and how many may give the evidence for a block."""
_SHARE_OF_BEST = 0.08
"""An exchange with less than this share of the best one's chance would only distract from it."""
_LONG_BLOCK, _CHANCE_IN_LONG_BLOCK = 6, 0.1
"""After this many exchanges, each further one needs this chance."""

_ASKED_FOR_CHANCE, _ASKED_FOR_TURNS = 0.5, 5
"""The chance given to the turns that a prompt asks for by their time, and how many are shown."""
_CLOSING_TURNS = 3
"""So many turns at the end of a day or a session tell how its work ended."""
_SUBJECT_WEIGHT = 0.5
"""A prompt that asks for a day or for the last session has no subject if its terms weigh less."""
_SHORT_PROMPT_CHARS = 200
_LONG_PROMPT_TOKENS = 40
"""A longer prompt may have a question that the rest of it would drown out."""
_PRECEDENT_CHARS = 300
"""How much of the last prompt and reply stands in for "have we seen this before?"."""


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

    def __init__(self, turns: Turns, query: Query, meaning_of: MeaningOf) -> None:
        self.turns, self._prompt, self._context = turns, query.text, query.context
        # "Have we seen this before?" is about the turn before it.
        self._leans_on_session = bool(query.context.recent) and cues.asks_for_precedent(query.text)
        if self._leans_on_session:
            self._prompt = "\n".join(text[:_PRECEDENT_CHARS] for text in query.context.recent[-2:])
        elif query.context.turns and estimate_tokens(query.text) > _LONG_PROMPT_TOKENS:
            self._prompt = buried_question(turns, query.text) or query.text
        self._in_period = self._named_period()
        self._meaning_of = meaning_of
        self.policy = OPENING
        # After compaction the model may see no turn of a session that is under way.
        is_under_way = self._context.turns > 0 or len(turns.current) > 0
        self._resumes = not is_under_way and cues.resumes_work(self._prompt)

    @cached_property
    def relevance(self) -> Relevance:
        """The search itself. It runs on first use, so that chatter costs none."""
        return Relevance(self.turns, self._prompt, self._context, self._meaning_of, self._in_period)

    def choose(self) -> list[Choice]:
        """Return what to show, most important first."""
        choices: list[Choice] = []
        chances = dict.fromkeys(self._asked_for_by_time(), _ASKED_FOR_CHANCE) or self._related()
        for row, chance in chances.items():
            if not any(row in (each.cause, *each.follow_ups) for each in choices):
                shown = {each.row for each in choices}
                cause = settling.cause(self.turns, row)
                follow_ups = settling.follow_ups(self.turns, row, shown)
                choices.append(Choice(row, chance, 0 if cause in shown else cause, follow_ups))
        return choices

    def _related(self) -> dict[int, float]:
        """Return the chance of each exchange that earns its place."""
        if not self._resumes and cues.is_routine(self._prompt):
            return {}
        relevance, turns = self.relevance, self.turns
        chances = relevance.chances()
        order = np.lexsort((turns.table.time[relevance.rows], chances.round(3)))[::-1].tolist()
        order = [at for at in order[:_CONSIDERED] if turns.is_eligible(int(relevance.rows[at]))]
        if not order or not (self._resumes or self._has_evidence(order[:_WITNESSES])):
            return {}
        ranked = {int(relevance.rows[at]): float(chances[at]) for at in order}
        self.policy = policy = self._policy_for(order[0])
        top, *others = self._distinct(ranked)
        is_clear = relevance.coverage[order[0]] >= _NEW_COVERAGE and not self._context.turns
        if (ranked[top] < policy.best_chance and not is_clear) or self._repeats_template(top):
            return {}
        rows = [top]
        for row in others:
            least = _CHANCE_IN_LONG_BLOCK if len(rows) >= _LONG_BLOCK else policy.chance
            if ranked[row] >= max(least, _SHARE_OF_BEST * ranked[top]) and self._matches(row):
                rows.append(row)
        if policy in (FOLLOW_UP, NEW_SUBJECT) and cues.only_reacts(self._prompt):
            return {}
        if policy is FOLLOW_UP:  # A more pointed prompt may need another part of what was shown.
            rows = [r for r in rows if turns.records(r)[0].short_id not in self._context.recalled]
        if not (rows := rows[: policy.exchanges]):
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
        if (weight := relevance.match.shared_unseen[row]) < _NEW_WEIGHT:
            return FOLLOW_UP
        coverage = relevance.unseen_coverage[best]
        if looks_back and coverage >= _SOME_COVERAGE:
            return LOOKUP
        if cues.asks(prompt) and coverage >= _NEW_COVERAGE and weight >= _POINTED_WEIGHT:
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
        return bool(
            coverage >= (_SOME_COVERAGE if is_supported else _ENOUGH_COVERAGE)
            or self._in_period[relevance.rows[best]].any()
            or weight >= _ENOUGH_WEIGHT
            or nearness >= _ENOUGH_NEARNESS
        )

    def _repeats_template(self, best: int) -> bool:
        """Tell whether a later prompt is a template. Its earlier uses were for other work."""
        is_same = start_alike(self.turns.prompt(best), self._prompt)
        return self._context.turns > 0 and is_same and self.turns.is_template(best)

    def _matches(self, row: int) -> bool:
        """Tell whether an exchange has any evidence of its own."""
        relevance = self.relevance
        at = relevance.rows.searchsorted(row)
        is_near = relevance.nearest[at] >= _ENOUGH_NEARNESS
        return self._resumes or is_near or relevance.coverage[at] >= _LEAST_COVERAGE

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
        if self._in_period.any():
            within = self._in_period & turns.allowed
        elif self._resumes or cues.asks_for_last_session(prompt):
            others = turns.allowed & table.is_turn
            others[turns.current] = False
            within = others & (table.ended_at == table.ended_at[others].max(initial=0))
        else:
            return []
        weights = self.relevance.match.weights
        if sum(weights.get(term, 0) for term in cues.subject_of_recap(prompt)) >= _SUBJECT_WEIGHT:
            return []
        rows = np.flatnonzero(within)
        newest_first = rows[np.argsort(table.time[rows], kind="stable")][::-1].tolist()
        # How the work ended comes first, then how it began.
        wanted = [*newest_first[:_CLOSING_TURNS], *newest_first[-1:], *newest_first[:_CONSIDERED]]
        return list(filter(turns.is_eligible, dict.fromkeys(wanted)))[:_ASKED_FOR_TURNS]
