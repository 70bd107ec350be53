"""Fits the weights with which recall estimates that an exchange bears on a prompt.

It replays the tuning projects with and without the embedding model, and fits one logistic
regression to the candidates of every labelled prompt and question. The project's own small
histories, and prompts that have nothing to do with a history, keep it sound on a new store.

With digests, it fits the weights of digest items instead. Those build on the exchanges' weights.
"""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from dsh_agent_memory._context import SessionContext
from dsh_honcho import Admission, Draft, Part, Query, Record, Scope
from dsh_honcho_bundle._importing.jsonl import read_writes
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.model import Model
from dsh_honcho_sdk._search.searcher import Searcher
from dsh_honcho_sdk._store import memories, vectors
from dsh_honcho_sdk._store.database import scratch_store
from dsh_honcho_sdk._text.item_questions import without_questions
from evaluation import histories
from evaluation.sessions.digests import SCOPE, rows_after
from evaluation.sessions.measures import has_answer, may_show
from evaluation.sessions.projects import Project

_FAIR = 0.5
"""The target for a turn that is fair to show. That of a helpful turn is 1."""
_WITHOUT_MODEL, _QUESTION, _SYNTHETIC_QUESTION, _UNRELATED = 0.4, 0.5, 1.0, 0.5
"""How much these examples count, beside a labelled prompt."""
_SHRINKAGE, _STEPS = 3.0, 12


@dataclass(frozen=True)
class Example:
    """The candidates for one prompt."""

    features: dict[str, Array]
    targets: Array
    weight: float


class _Store:
    """One project in a store of its own, from which examples are drawn."""

    def __init__(
        self, db: Connection, scope: Scope, model: Model, *, of_items: bool = False
    ) -> None:
        self._of_items = of_items
        self._db, self._model, self._searcher = db, model, Searcher(scope)

    def add(self, draft: Draft) -> Sequence[Record]:
        records = memories.add(self._db, Admission().admit(draft).records)
        waiting = vectors.missing(self._db, self._model.id, None, -1)
        embedded = self._model.embed_passages([passage.text for passage in waiting])
        vectors.add(self._db, self._model.id, waiting, embedded)
        return records

    def examples(
        self,
        prompt: str,
        target: Callable[[Sequence[Record]], float],
        weight: float = 1,
        session: str = "new",
        context: Sequence[str] = (),
    ) -> Iterator[Example]:
        text = Admission().sanitizer.clean(prompt, max_chars=4000).text
        query = Query(text, purpose="prompt", context=SessionContext(context).for_query(session))
        for model, share in ((self._model, 1), (None, _WITHOUT_MODEL)):
            selection = self._searcher.selection(self._db, query, model)
            relevance = selection.item_relevance if self._of_items else selection.relevance
            rows, features = relevance.rows.tolist(), relevance.features()
            yield Example(
                {name: np.broadcast_to(values, len(rows)) for name, values in features.items()},
                np.array([target(selection.turns.records(row)) for row in rows]),
                weight * share,
            )


def real_examples(project: Project, model: Model, unrelated: Sequence[str]) -> Iterator[Example]:
    scope, numbers, context = SCOPE, {}, []

    def among(
        helpful: Sequence[int],
        fair: Sequence[int] = (),
        *,
        resumes: bool = False,
        answers: Sequence[str] = (),
    ) -> Callable[..., float]:
        targets = dict.fromkeys(fair, _FAIR) | dict.fromkeys(helpful, 1.0)

        def target(records: Sequence[Record]) -> float:
            item = records[0].item
            cited = {numbers[id_] for id_ in (item.sources if item else [records[0].source_id])}
            if item and not may_show(item.kind, len(cited), resumes=resumes):
                return 0.0
            of_turns = max(targets.get(number, 0.0) for number in cited)
            # An item that lacks the answer can still lead to the turn that has it.
            if item and answers and not has_answer(without_questions(records[0].text), answers):
                return of_turns * _FAIR
            return of_turns

        return target

    with scratch_store() as db:
        store = _Store(db, scope, model, of_items=bool(project.items))
        for turn in project.turns:
            context = context if turn.position else []
            if need := project.needs.get(turn.number):
                target = among(need.helpful, need.fair, resumes=need.kind == "resume")
                yield from store.examples(turn.user, target, 1, turn.session, context)
            sides = (Part("user", turn.user), Part("assistant", turn.assistant))
            time: datetime = turn.created_at
            records = store.add(
                Draft(
                    scope, turn.session, sides[: 1 + bool(turn.assistant)], str(turn.number), time
                )
            )
            numbers |= {record.source_id: turn.number for record in records}
            context += [record.text for record in records]
            for draft in _drafts(rows_after(turn, project.items)):
                store.add(draft)
        for question in project.questions:
            answering = [
                turn.number
                for turn in project.turns
                if any(
                    answer in turn.user or answer in turn.assistant for answer in question.answers
                )
            ]
            target = among([*question.evidence, *answering], answers=question.answers)
            yield from store.examples(question.text, target, _QUESTION)
        for prompt in unrelated:
            yield from store.examples(prompt, among(()), _UNRELATED / 2)


def _drafts(lines: bytes) -> Iterator[Draft]:
    for rows in read_writes(io.BufferedReader(io.BytesIO(lines)), print, default=None, into=None):
        if isinstance(rows, tuple):
            yield Draft(SCOPE, rows[0].session, (rows[0].part,))


def synthetic_examples(history: histories.History, model: Model) -> Iterator[Example]:
    with scratch_store() as db:
        store = _Store(db, history.scope, model)
        for draft in history.drafts:
            store.add(draft)
        asked = [(question.text, question.evidence) for question in history.questions]
        for prompt, evidence in [*asked, *((prompt, ()) for prompt in history.unrelated)]:

            def target(records: Sequence[Record], evidence: Sequence[str] = evidence) -> float:
                return float(any(record.source_id in evidence for record in records))

            weight = _SYNTHETIC_QUESTION if evidence else _UNRELATED
            yield from store.examples(prompt, target, weight)


def fit(examples: Sequence[Example]) -> dict[str, float]:
    """Fit by Newton's method, with L2 regularization."""
    names = list(examples[0].features)
    matrix = np.concatenate([np.stack(list(each.features.values()), axis=1) for each in examples])
    targets = np.concatenate([each.targets for each in examples])
    counts = np.concatenate([np.full(len(each.targets), each.weight) for each in examples])
    shrinkage = np.array([0 if name == "bias" else _SHRINKAGE for name in names])
    weights = np.zeros(len(names))
    for _ in range(_STEPS):
        chances = 1 / (1 + np.exp(-matrix @ weights))
        gradient = matrix.T @ (counts * (chances - targets)) + shrinkage * weights
        curvature = (matrix.T * (counts * chances * (1 - chances))) @ matrix + np.diag(shrinkage)
        weights -= np.linalg.solve(curvature, gradient)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def collect(projects: Sequence[Project], model: Model) -> list[Example]:
    own = [histories.coding_history(name) for name in histories.TUNING]
    unrelated = [prompt for history in own for prompt in history.unrelated][::3]
    own = [] if projects[0].items else own  # These histories have no digests.
    examples = [each for history in own for each in synthetic_examples(history, model)]
    return examples + [each for p in projects for each in real_examples(p, model, unrelated)]


def write_weights(weights: dict[str, float], name: str) -> Path:
    file = Path(str(files("dsh_honcho_sdk._search.recall") / name))
    file.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
    return file
