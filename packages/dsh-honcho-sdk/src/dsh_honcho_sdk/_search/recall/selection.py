"""Chooses the exchanges and digest items that a prompt gets, if any."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from dsh_honcho import Query, ReasonCode, Refusal, estimate_tokens
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.meaning import MeaningOf
from dsh_honcho_sdk._search.recall import settling
from dsh_honcho_sdk._search.recall.item_relevance import ItemRelevance, with_cited
from dsh_honcho_sdk._search.recall.policy import (
    FOLLOW_UP,
    NEW_SUBJECT,
    OPENING,
    covers,
    has_evidence,
    matches,
    policy_for,
)
from dsh_honcho_sdk._search.recall.questions import buried_question
from dsh_honcho_sdk._search.recall.relevance import Relevance
from dsh_honcho_sdk._search.recall.session_ends import items_of, last_statuses, session_ends
from dsh_honcho_sdk._search.recall.summaries import without_overlap
from dsh_honcho_sdk._search.recall.trace import Trace
from dsh_honcho_sdk._search.recall.turns import Turns, start_alike
from dsh_honcho_sdk._store.keys import to_micros
from dsh_honcho_sdk._text import cues
from dsh_honcho_sdk._text.dates import named_periods

_CONSIDERED, _CHECKED_FOR_EVIDENCE = 16, 3
"""How many top exchanges are read, and how many top exchanges or items can justify a recall."""
_SHARE_OF_BEST = 0.08
"""An exchange is dropped if its chance is below this share of the best exchange's chance."""
_LONG_BLOCK, _CHANCE_IN_LONG_BLOCK = 6, 0.1
"""After this many exchanges, each further one needs this chance."""

_ASKED_FOR_CHANCE, _ASKED_FOR_TURNS = 0.5, 5
"""For a prompt that asks about a time ("yesterday"): each turn's chance, and how many to show."""
_CLOSING_TURNS = 3
"""This many turns at the end of a day or a session are taken to show how its work ended."""
_ASKED_FOR_ITEMS = 6
"""The most digest items to show for a prompt that asks about a time."""
_SUBJECT_WEIGHT = 0.5
"""A prompt about a day or the last session is answered by time alone if its terms weigh less."""
_SHORT_PROMPT_CHARS = 200
_LONG_PROMPT_TOKENS = 40
"""A longer prompt is searched for a question, which the rest of the prompt would drown out."""
_PRECEDENT_CHARS = 300
"""For "have we seen this before?", this much of the last prompt and reply is the query."""


@dataclass(frozen=True, slots=True)
class Choice:
    """A digest item or an exchange to show, with the turns needed to understand the exchange."""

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
        self._asks_for_precedent = bool(query.context.recent) and cues.asks_for_precedent(
            query.text
        )
        if self._asks_for_precedent:
            self._prompt = "\n".join(text[:_PRECEDENT_CHARS] for text in query.context.recent[-2:])
        elif query.context.turns and estimate_tokens(query.text) > _LONG_PROMPT_TOKENS:
            self._prompt = buried_question(turns, query.text) or query.text
        self._in_period = self._named_period()
        self._meaning_of, self._max_tokens = meaning_of, query.max_tokens
        self.policy, self.trace = OPENING, Trace()
        # After compaction the model may see no turn of a session that is under way.
        is_under_way = self._context.turns > 0 or len(turns.current) > 0
        self._resumes = not is_under_way and cues.resumes_work(self._prompt)

    @cached_property
    def relevance(self) -> Relevance:
        """The candidates and their scores.

        Computed on first use, so that small talk costs nothing.
        """
        return Relevance(self.turns, self._prompt, self._context, self._meaning_of, self._in_period)

    @cached_property
    def item_relevance(self) -> ItemRelevance:
        return ItemRelevance(self.turns, self.relevance, self._exchange_chances)

    @cached_property
    def _exchange_chances(self) -> dict[int, float]:
        relevance = self.relevance
        return dict(zip(relevance.rows.tolist(), relevance.chances().tolist(), strict=True))

    def choose(self) -> list[Choice]:
        """Return what to show, most important first."""
        choices: list[Choice] = []
        names_period = self._in_period.any()
        by_time = self._asked_for_by_time()
        chances = dict.fromkeys(by_time, _ASKED_FOR_CHANCE) or self._related()
        if self._resumes and not names_period:
            by_time += last_statuses(self.turns)
        for row in by_time:
            chances[row] = _ASKED_FOR_CHANCE
            self.trace.take(row, "named_period" if names_period else "resumed")
        chances = without_overlap(self.turns, chances, self.policy, self._max_tokens, self.trace)
        for row, chance in chances.items():
            if self.turns.table.is_item[row]:
                choices.append(Choice(row, chance))
            elif not any(row in (each.cause, *each.follow_ups) for each in choices):
                choices.append(self._settled(row, chance, {each.row for each in choices}))
        return choices

    def _settled(self, row: int, chance: float, shown: set[int]) -> Choice:
        cause = settling.cause(self.turns, row)
        follow_ups = settling.follow_ups(self.turns, row, shown)
        if cause := 0 if cause in shown else cause:
            self.trace.take(cause, "cause", row)
        for later in follow_ups:
            self.trace.take(later, "settles", row)
        return Choice(row, chance, cause, follow_ups)

    def _related(self) -> dict[int, float]:
        """Return the exchanges and items that are relevant enough to show, with their chances."""
        if not self._resumes and cues.is_routine(self._prompt):
            return self._refuse("routine")
        relevance, turns, trace = self.relevance, self.turns, self.trace
        items = self.item_relevance.ranked(trace) if relevance.items else {}
        own = self._exchange_chances  # The chances before citing digest items raise them.
        raised = with_cited(turns, own, items)
        exchanges = self._likeliest(raised)
        # Items reorder the exchanges, which must not hide the evidence that the best ones give.
        without_items = self._likeliest(own) if items else exchanges
        rankings = (exchanges, items, without_items)
        if not (top := [row for each in rankings for row in [*each][:_CHECKED_FOR_EVIDENCE]]):
            return self._refuse("no_candidates")
        if not (self._resumes or has_evidence(relevance, top)):
            self._leave(top, without_items | exchanges | items, "weak_match")
            return self._refuse("no_evidence")
        best = [*exchanges][:1] + [*items][:1]
        self.policy = policy_for(relevance, best, asks_for_precedent=self._asks_for_precedent)
        if exchanges and self._repeats_template(best[0]):
            return self._refuse("template")
        if self.policy in (FOLLOW_UP, NEW_SUBJECT):
            if cues.only_reacts(self._prompt):
                return self._refuse("reaction")
            # A small block does not repeat an item's source unless that matches by itself.
            exchanges = without_items
        cited = {row for item in items if matches(relevance, item) for row in turns.cited_by(item)}
        shown_exchanges = self._chosen_exchanges(exchanges, cited) if exchanges else {}
        shown_items = self._chosen_items(items)
        if sum((together := shown_items | shown_exchanges).values()) < self.policy.total_chance:
            # Drop the items, and keep only exchanges whose chance no item has raised.
            shown_items = {}
            shown_exchanges = {row: own[row] for row in shown_exchanges if raised[row] == own[row]}
            self._leave(together.keys() - shown_exchanges, together, "unlikely_together")
        for row, chance in shown_exchanges.items():
            if chance > own.get(row, 0) or (row in cited and not matches(relevance, row)):
                trace.take(
                    row, "cited", next(each for each in items if row in turns.cited_by(each))
                )
        trace.matched = shown = shown_items | shown_exchanges
        best_shown = dict([*shown_exchanges.items()][:1] + [*shown_items.items()][:1])
        chosen = self._with_updates(best_shown, exchanges)
        return chosen | {row: max(chance, chosen.get(row, 0)) for row, chance in shown.items()}

    def _refuse(self, refusal: Refusal) -> dict[int, float]:
        self.trace.refusal = refusal
        return {}

    def _leave(
        self,
        rows: Iterable[int],
        chances: dict[int, float],
        code: ReasonCode,
        bar: float | None = None,
    ) -> None:
        for row in rows:
            self.trace.leave(row, chances[row], code, bar=bar)

    def _with_updates(self, best: dict[int, float], among: Collection[int]) -> dict[int, float]:
        """Return the `best` rows and later updates on their subjects, each at half the chance."""
        turns = self.turns
        chosen: dict[int, float] = {}
        for row, chance in best.items():
            changes = settling.later_changes(turns, row) + settling.replacements(turns, row)
            latest = settling.latest_on_subject(turns, row, self.relevance.match, among)
            # A change comes first, because it is the one to keep if there is room for only one.
            chosen |= dict.fromkeys(filter(None, [*changes, row, latest]), chance / 2)
            for later in filter(None, [*changes, latest]):
                self.trace.take(later, "later_word", row)
        return chosen

    def _likeliest(self, chances: dict[int, float]) -> dict[int, float]:
        """Return the likeliest exchanges that may be shown, best first. Later ones win ties."""
        time = self.turns.table.time
        rows = sorted(chances, key=lambda r: (round(chances[r], 3), time[r], r), reverse=True)
        eligible = {}
        for row in rows[:_CONSIDERED]:
            if objection := self.turns.objection(row):
                self.trace.leave(row, chances[row], objection)
            else:
                eligible[row] = chances[row]
        return eligible

    def _chosen_exchanges(self, ranked: dict[int, float], cited: set[int]) -> dict[int, float]:
        """Choose which of the `ranked` exchanges to show.

        `cited` are the sources of items that match the prompt. They need no match of their own.
        """
        policy, (top, *others) = self.policy, self._distinct(ranked)
        if ranked[top] < policy.best_chance and not self._is_clear(top):
            self._leave([top, *others], ranked, "unlikely", policy.best_chance)
            return {}
        rows = [top]
        for row in others:
            least = _CHANCE_IN_LONG_BLOCK if len(rows) >= _LONG_BLOCK else policy.chance
            if ranked[row] < (bar := max(least, _SHARE_OF_BEST * ranked[top])):
                self.trace.leave(row, ranked[row], "unlikely", bar=bar)
            elif self._resumes or row in cited or matches(self.relevance, row):
                rows.append(row)
            else:
                self.trace.leave(row, ranked[row], "weak_match")
        if policy is FOLLOW_UP:  # A more specific prompt may need another part of a shown exchange.
            rows = self._not_recalled(rows, ranked)
        self._leave(rows[policy.exchanges :], ranked, "enough")
        return {row: ranked[row] for row in rows[: policy.exchanges]}

    def _chosen_items(self, ranked: dict[int, float]) -> dict[int, float]:
        """Choose which of the `ranked` items to show.

        Rules are left out, because the brief shows them in the user's own words.
        """
        least, rows = self.policy.item_chance, []
        for at, (row, chance) in enumerate(ranked.items()):
            if chance < least and not (at == 0 and self._is_clear(row)):
                self.trace.leave(row, chance, "unlikely", bar=least)
            elif self.turns.kind(row) == "rule":
                self.trace.leave(row, chance, "summarized_rule")
            else:
                rows.append(row)
        self._leave(rows[self.policy.items :], ranked, "enough")
        return {row: ranked[row] for row in self._not_recalled(rows[: self.policy.items], ranked)}

    def _is_clear(self, row: int) -> bool:
        return not self._context.turns and covers(self.relevance, row)

    def _not_recalled(self, rows: list[int], chances: dict[int, float]) -> list[int]:
        """Drop the rows that this session has already been shown, directly or as a digest item."""
        turns = self.turns

        def was_given(row: int) -> bool:
            summaries = (each for each in turns.items_citing([row]) if turns.kind(each) != "status")
            ids = (turns.records(each)[0].short_id for each in (row, *summaries))
            return any(id_ in self._context.recalled for id_ in ids)

        recalled = list(filter(was_given, rows))
        self._leave(recalled, chances, "seen")
        return [row for row in rows if row not in recalled]

    def _repeats_template(self, best: int) -> bool:
        """Tell whether a mid-session prompt repeats a template, such as a saved command.

        The template's earlier uses were for other work, so they are not recalled.
        """
        is_same = start_alike(self.turns.prompt(best), self._prompt)
        return self._context.turns > 0 and is_same and self.turns.is_template(best)

    def _distinct(self, ranked: dict[int, float]) -> list[int]:
        """Of exchanges that differ only in numbers, such as test runs, keep the best."""
        shape, table = self.turns.index.attributes["shape"], self.turns.table
        distinct: dict[tuple[int, int], int] = {}
        for row, chance in ranked.items():
            kept = distinct.setdefault((shape[table.first[row]], shape[table.reply[row]]), row)
            if kept != row:
                self.trace.leave(row, chance, "repeat", other=kept)
        return list(distinct.values())

    def _named_period(self) -> Array:
        """Mark the exchanges in the day, week or month that a short prompt asks about."""
        time = self.turns.table.time
        within: Array = np.zeros(len(time), np.bool_)
        if len(self._prompt) <= _SHORT_PROMPT_CHARS and cues.asks_for_recap(self._prompt):
            for start, stop in named_periods(self._prompt, datetime.now().astimezone()):
                within |= (time >= to_micros(start)) & (time < to_micros(stop))
        return within

    def _asked_for_by_time(self) -> list[int]:
        """List the turns for a prompt that asks only about a period or the last session."""
        turns, table, prompt = self.turns, self.turns.table, self._prompt
        if len(prompt) > _SHORT_PROMPT_CHARS:
            return []
        if self._in_period.any():
            within = self._in_period & turns.allowed
        elif self._resumes or cues.asks_for_last_session(prompt):
            within = np.isin(table.session, table.session[session_ends(turns, 1)]) & turns.allowed
        else:
            return []
        weights = self.relevance.match.weights
        if sum(weights.get(term, 0) for term in cues.subject_of_recap(prompt)) >= _SUBJECT_WEIGHT:
            return []
        rows = np.flatnonzero(within)
        newest_first = rows[np.argsort(table.time[rows], kind="stable")][::-1].tolist()
        # How the work ended comes first, then how it began.
        wanted = [*newest_first[:_CLOSING_TURNS], *newest_first[-1:], *newest_first[:_CONSIDERED]]
        chosen = list(filter(turns.is_eligible, dict.fromkeys(wanted)))[:_ASKED_FOR_TURNS]
        return [*items_of(turns, wanted)[:_ASKED_FOR_ITEMS], *chosen]
