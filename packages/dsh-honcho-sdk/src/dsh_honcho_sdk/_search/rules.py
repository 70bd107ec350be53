"""Works out which rules stand, by going through a project's statements in the order said."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from sqlite3 import Connection

from dsh_honcho import Rule, Scope, short_id
from dsh_honcho_sdk._store import rules, tombstones
from dsh_honcho_sdk._store.keys import from_micros, scope_key
from dsh_honcho_sdk._store.rules import Said
from dsh_honcho_sdk._text.rules import subjects
from dsh_honcho_sdk._text.rules.detection import CERTAIN, Kind

_REMOVAL = "The user has removed the rules with these ids: "
_SESSIONS_FOR_ANY_SCORE = 3


@dataclass(eq=False, slots=True)
class Repeats:
    """Each time that one rule was said, oldest first."""

    said: list[Said]
    shown: Said
    """The latest of its surest wordings."""

    def add(self, said: Said) -> None:
        self.said.append(said)
        if _precedence(said) >= _precedence(self.shown):
            self.shown = said

    @property
    def sessions(self) -> int:
        return len({said.session for said in self.said})

    @property
    def is_rule(self) -> bool:
        """A doubtful sentence becomes a rule by being said in several sessions."""
        score = self.shown.score
        needed = 1 if score >= CERTAIN else 2 if score >= CERTAIN - 2 else _SESSIONS_FOR_ANY_SCORE
        return needed == 1 or self.sessions >= needed

    @property
    def importance(self) -> tuple[float, int]:
        score = max(said.score for said in self.said) + 3 * math.log2(self.sessions)
        return score + 2 * self.shown.everywhere, self.said[-1].micros


def rule_id(said: Said) -> str:
    """Return the short id of the statement's memory, with a number after the first statement."""
    return short_id(_source_id(said)) + (f".{said.number}" if said.number > 1 else "")


def removal_text(removed: Iterable[Said]) -> str:
    """Write the correction that ends rules. It quotes none, so their memories can be forgotten."""
    return _REMOVAL + json.dumps(sorted({rule_id(said) for said in removed}), ensure_ascii=False)


def read_rules(db: Connection, scope: Scope, limit: int | None = None) -> tuple[Rule, ...]:
    """Return the rules that hold in a project, the most important first."""
    return tuple(to_rule(db, repeats) for repeats in standing(db, scope)[:limit])


def to_rule(db: Connection, repeats: Repeats) -> Rule:
    shown, times = repeats.shown, len({said.memory for said in repeats.said})
    said_at = from_micros(repeats.said[-1].micros)
    return Rule(rule_id(shown), rules.text_of(db, shown), said_at, times, bool(shown.everywhere))


def standing(db: Connection, scope: Scope) -> list[Repeats]:
    statements = sorted([*rules.of_project(db, scope), *_personal(db, scope)])
    scopes = {scope_key(db, scope), scope_key(db, rules.personal(scope))}
    ended = _ended(db, statements, scopes)
    book = _Book()
    for said in statements:
        book.apply(said, is_ended=(said.memory, said.number) in ended)
    found = [repeats for repeats in book.current if repeats.is_rule]
    return sorted(found, key=lambda repeats: repeats.importance, reverse=True)


def _personal(db: Connection, scope: Scope) -> list[Said]:
    """Read the personal statements, each once although it may have a copy."""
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
    ended, removed = [], set()
    for key in scopes | {said.scope for said in statements}:
        for target, memory, text in rules.corrections(db, key):
            if text.startswith(_REMOVAL):
                with suppress(ValueError, TypeError):  # An import can bring any text.
                    removed |= set(json.loads(text.removeprefix(_REMOVAL)))
            elif corrected := by_source.get((key, target)):
                # Of several rules in one memory, a correction that names some ends only those.
                terms = {t for s in by_memory[memory] for t in subjects.related_terms(s.subject)}
                ended += [said for said in corrected if said.subject.terms & terms] or corrected
    if removed:
        ended += [said for said in statements if rule_id(said) in removed]
    return {(said.memory, said.number) for said in ended}


class _Book:
    """The rules so far, and the sentences that may become rules by being repeated."""

    def __init__(self) -> None:
        self.current: dict[Repeats, None] = {}
        self._by_term: defaultdict[int, dict[Repeats, None]] = defaultdict(dict)

    def apply(self, said: Said, *, is_ended: bool) -> None:
        subject = said.subject
        related = {
            repeats: repeats.shown.subject
            for term in subjects.related_terms(subject) & self._by_term.keys()
            for repeats in self._by_term[term]
            if repeats in self.current
        }
        if said.kind == Kind.WITHDRAWAL:
            if not is_ended:
                self._withdraw(said, related)
            return
        own = self._merge(said, related) if said.kind == Kind.RULE else None
        if own.is_rule if own else not is_ended:
            for repeats, earlier in related.items():
                if repeats is not own and subjects.contradicts(subject, earlier):
                    self.current.pop(repeats, None)
        if own and is_ended:
            del self.current[own]

    def _merge(self, said: Said, related: dict[Repeats, subjects.Subject]) -> Repeats:
        same = [
            repeats
            for repeats, earlier in related.items()
            if subjects.repeats(said.subject, earlier)
            and not subjects.contradicts(said.subject, earlier)
        ]
        if same:
            own = max(same, key=lambda repeats: (_precedence(repeats.shown), repeats.shown))
            own.add(said)
        else:
            own = Repeats([said], said)
            self.current[own] = None
        for term in said.subject.terms:
            self._by_term[term][own] = None
        return own

    def _withdraw(self, said: Said, related: dict[Repeats, subjects.Subject]) -> None:
        named = [each for each, rule in related.items() if subjects.withdraws(said.subject, rule)]
        if not said.subject.terms:  # "Forget that rule" is about the last one of its session.
            own = [r for r in self.current if r.is_rule and r.said[-1].session == said.session]
            named = sorted(own, key=lambda repeats: repeats.said[-1])[-1:]
        for repeats in named:
            del self.current[repeats]
