"""Works out which rules are in force, by replaying a project's statements in order."""

import functools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from sqlite3 import Connection

from dsh_honcho import Rule, Scope, short_id
from dsh_honcho_sdk._store import rules, tombstones
from dsh_honcho_sdk._store.keys import from_micros, scope_key
from dsh_honcho_sdk._store.rules import Said
from dsh_honcho_sdk._text.rules import subjects
from dsh_honcho_sdk._text.rules.detection import CERTAIN, Kind

_REMOVAL = "The user has removed the rules with these ids: "
_SESSIONS_FOR_ANY_SCORE = 3
_CACHED_PROJECTS = 8


class Repeats:
    """All the statements of one rule, oldest first."""

    def __init__(self, first: Said) -> None:
        self.said, self._sessions = [first], {first.session}
        self.shown = first
        """The wording to show: the latest of the most certain ones, unless it is a fragment."""
        self.briefest, self._best = first, first.score

    def add(self, said: Said) -> None:
        self.said.append(said)
        self._sessions.add(said.session)
        self._best, terms = max(self._best, said.score), said.subject.terms
        if len(terms) <= len(self.briefest.subject.terms):
            self.briefest = said
        if said.score < CERTAIN and self.shown.score < CERTAIN:
            self.shown = self.briefest  # The repeated words are the rule. The rest was a task.
        elif (_precedence(said), not terms < self.shown.subject.terms) > (
            _precedence(self.shown),
            False,
        ):
            self.shown = said

    def is_repeated_by(self, subject: subjects.Subject) -> bool:
        is_habit = self.sessions >= _SESSIONS_FOR_ANY_SCORE
        return subjects.repeats(subject, self.shown.subject) or (
            is_habit and subjects.repeats(subject, self.briefest.subject)
        )

    @property
    def sessions(self) -> int:
        return len(self._sessions)

    @property
    def is_rule(self) -> bool:
        """Whether this counts as a rule. A low-scoring sentence must recur in several sessions."""
        score = self._best
        needed = 1 if score >= CERTAIN else 2 if score >= CERTAIN - 2 else _SESSIONS_FOR_ANY_SCORE
        return needed == 1 or self.sessions >= needed

    @property
    def importance(self) -> tuple[float, Said]:
        score = self._best / 3 + math.log2(self.sessions) + math.log2(len(self.said))
        return score + self.shown.everywhere, self.said[-1]


def rule_id(said: Said) -> str:
    """Return the short id of the statement's memory, with a number after the first statement."""
    return short_id(_source_id(said)) + (f".{said.number}" if said.number > 1 else "")


def removal_text(removed: Iterable[Said]) -> str:
    """Return the text of a correction that removes rules.

    It has only their ids, so that no text survives when their memories are forgotten.
    """
    return _REMOVAL + json.dumps(sorted({rule_id(said) for said in removed}), ensure_ascii=False)


def read_rules(db: Connection, scope: Scope, limit: int | None = None) -> tuple[Rule, ...]:
    """Return the rules that apply in a project, the most important first."""
    return tuple(to_rule(db, repeats) for repeats in standing(db, scope)[:limit])


def to_rule(db: Connection, repeats: Repeats) -> Rule:
    shown, times = repeats.shown, len({said.memory for said in repeats.said})
    said_at = from_micros(repeats.said[-1].micros)
    return Rule(rule_id(shown), rules.text_of(db, shown), said_at, times, bool(shown.everywhere))


def standing(db: Connection, scope: Scope) -> list[Repeats]:
    """Return the rules in force, the most important first. They are cached without their text."""
    return _standing(db, scope, rules.revision(db))


@functools.lru_cache(_CACHED_PROJECTS)
def _standing(db: Connection, scope: Scope, _revision: object) -> list[Repeats]:
    statements = sorted([*rules.of_project(db, scope), *_personal(db, scope)])
    scopes = {scope_key(db, scope), scope_key(db, rules.personal(scope))}
    ended = _ended(db, statements, scopes)
    rule_set = _RuleSet()
    for said in statements:
        rule_set.apply(said, is_ended=(said.memory, said.number) in ended)
    found = [repeats for repeats in rule_set.current if repeats.is_rule]
    return sorted(found, key=lambda repeats: repeats.importance, reverse=True)


def _personal(db: Connection, scope: Scope) -> list[Said]:
    """Read the statements that apply to all projects, counting an original and its copy once."""
    personal = rules.personal(scope)
    found = sorted(rules.of_all_projects(db, scope), key=lambda s: s.session != rules.COPIED)
    distinct = {(_source_id(said), said.number): said for said in found}
    return [said for (id_, _), said in distinct.items() if not tombstones.has(db, personal, id_)]


def _source_id(said: Said) -> str:
    return rules.copy_id(said.source_id, said.micros) if said.everywhere else said.source_id


def _precedence(said: Said) -> tuple[bool, int]:
    return said.everywhere, min(said.score, CERTAIN)


def _ended(db: Connection, statements: list[Said], scopes: set[int]) -> set[tuple[int, int]]:
    """Find the statements that were removed by command, or whose memory has been corrected."""
    by_source: defaultdict[tuple[int, str | None], list[Said]] = defaultdict(list)
    by_memory: defaultdict[int, list[Said]] = defaultdict(list)
    for said in statements:
        by_source[said.scope, said.source_id].append(said)
        by_memory[said.memory].append(said)
    # A withdrawal from this project is in `statements`, and is applied in order later.
    foreign = [said for said in statements if said.scope not in scopes]
    ended = [rule for rule, _ in rules.withdrawals_in_source_project(db, foreign)]
    removed = set()
    for key in scopes | {said.scope for said in statements}:
        for target, memory, text in rules.corrections(db, key):
            if text.startswith(_REMOVAL):
                with suppress(ValueError, TypeError):  # An import can bring any text.
                    removed |= set(json.loads(text.removeprefix(_REMOVAL)))
            elif corrected := by_source.get((key, target)):
                # If a memory has several rules and the correction mentions some, only those end.
                terms = {t for s in by_memory[memory] for t in subjects.related_terms(s.subject)}
                ended += [said for said in corrected if said.subject.terms & terms] or corrected
    if removed:
        ended += [said for said in statements if rule_id(said) in removed]
    return {(said.memory, said.number) for said in ended}


class _RuleSet:
    """The rules so far, and the sentences that may become rules by being repeated."""

    def __init__(self) -> None:
        self.current: set[Repeats] = set()
        self._by_term: defaultdict[int, set[Repeats]] = defaultdict(set)

    def apply(self, said: Said, *, is_ended: bool) -> None:
        if said.kind in (Kind.WITHDRAWAL, Kind.WITHDRAWAL_HERE):
            if not is_ended:
                self._drop(self._withdrawn(said))
            return
        own = self._merge(said) if said.kind == Kind.RULE else None
        if own.is_rule if own else not is_ended:
            rivals = self._with_any(subjects.related_terms(said.subject)) - {own}
            self._drop([r for r in rivals if subjects.contradicts(said.subject, r.shown.subject)])
        if own and is_ended:
            self._drop([own])

    def _merge(self, said: Said) -> Repeats:
        subject = said.subject
        # A repeat shares two terms unless one side has only one, so most pairs need no comparing.
        shared = Counter(chain.from_iterable(self._by_term[term] for term in subject.terms))
        same = [
            repeats
            for repeats, count in shared.items()
            if (count > 1 or len(subject.terms) == 1 or len(repeats.briefest.subject.terms) == 1)
            and repeats.is_repeated_by(subject)
            and not subjects.contradicts(subject, repeats.shown.subject)
        ]
        if same:
            own = max(same, key=lambda r: (_precedence(r.shown), r.sessions, r.shown))
            own.add(said)
        else:
            self.current.add(own := Repeats(said))
        for term in subject.terms:
            self._by_term[term].add(own)
        return own

    def _withdrawn(self, said: Said) -> list[Repeats]:
        if terms := said.subject.terms:
            related = self._with_any(terms)
            return [r for r in related if subjects.withdraws(said.subject, r.shown.subject)]
        # A withdrawal with no subject ("Forget that rule") ends the session's latest rule.
        own = [r for r in self.current if r.is_rule and r.said[-1].session == said.session]
        return sorted(own, key=lambda repeats: repeats.said[-1])[-1:]

    def _with_any(self, terms: subjects.Terms) -> set[Repeats]:
        return set().union(*(self._by_term[term] for term in terms & self._by_term.keys()))

    def _drop(self, ended: Iterable[Repeats]) -> None:
        for repeats in ended:
            self.current.remove(repeats)
            for term in chain.from_iterable(said.subject.terms for said in repeats.said):
                self._by_term[term].discard(repeats)
