"""The searches that the ranker is fitted on, each with what counts as finding its answer."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dsh_honcho import Draft, Part, Scope
from evaluation import histories
from evaluation.sessions import projects


@dataclass(frozen=True)
class Evidence:
    """One thing to find: a passage with any of `phrases`, in any of the memories `ids`."""

    ids: frozenset[str]
    phrases: tuple[str, ...]

    def is_in(self, source_id: str, passage: str) -> bool:
        return source_id in self.ids and any(phrase in passage for phrase in self.phrases)


@dataclass(frozen=True)
class Search:
    text: str
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class Corpus:
    """One project's memories, and the searches in them."""

    kind: str
    scope: Scope
    drafts: list[Draft]
    searches: list[Search]


def corpora(locomo: Path, sessions: Path) -> Iterator[Corpus]:
    """Read LoCoMo, the project's own tuning histories, and the real sessions for tuning."""
    for history in histories.locomo(locomo):
        yield _from_history("LoCoMo", history, history.questions)
    for history in map(histories.coding_history, histories.TUNING):
        yield _from_history("coding", history, history.questions)
        yield _from_history("lookups", history, list(_lookups(history))[::3])
    for name in projects.TUNING:
        yield _from_project(projects.load(sessions / name))


def _from_history(
    kind: str, history: histories.History, questions: Iterable[histories.Question]
) -> Corpus:
    searches = [
        Search(q.text, tuple(Evidence(frozenset([id_]), (q.contains,)) for id_ in q.evidence))
        for q in questions
    ]
    return Corpus(kind, history.scope, history.drafts, searches)


def _lookups(history: histories.History) -> Iterator[histories.Question]:
    """Yield the terse searches that agents make: an identifier, or two words, of one memory."""
    texts = history.texts
    for source_id, text in texts.items():
        words = re.findall(r"[\w./-]{5,}\w", text, re.ASCII)
        own = [word for word in words if sum(word in other for other in texts.values()) == 1]
        if identifiers := [word for word in own if not word.isalpha()]:
            yield histories.Question(identifiers[0], (source_id,), identifiers[0])
        elif len(own) > 1:
            yield histories.Question(f"{own[0]} {own[1]}", (source_id,), own[0])


def _from_project(project: projects.Project) -> Corpus:
    scope, drafts = Scope("dsh", "user", project.name), []
    for turn in project.turns:
        sides = (
            Part("user", turn.user, source_id=f"{turn.number}.user"),
            Part("assistant", turn.assistant, source_id=f"{turn.number}.assistant"),
        )
        if parts := tuple(part for part in sides if part.text.strip()):
            drafts.append(Draft(scope, turn.session, parts, created_at=turn.created_at))
    searches = []
    for question in project.questions:
        ids = (f"{n}.{side}" for n in question.evidence for side in ("user", "assistant"))
        searches.append(Search(question.text, (Evidence(frozenset(ids), question.answers),)))
    return Corpus("real sessions", scope, drafts, searches)
