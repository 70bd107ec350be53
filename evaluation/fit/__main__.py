"""Fits the ranker's weights, and prints them as `WEIGHTS` in the provider's `ranking.py`.

It maximizes the softmax probability of each question's evidence among that question's candidates.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from dsh_honcho import Admission, Query
from dsh_honcho_sdk import ProviderSettings, fetch_model
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.model import Model
from dsh_honcho_sdk._search.model_files import TOKENIZER, find_weights, model_folder
from dsh_honcho_sdk._search.searcher import Searcher
from dsh_honcho_sdk._store import keys, memories, vectors
from dsh_honcho_sdk._store.database import scratch_store
from evaluation.histories import TUNING, History, Question, coding_history, locomo

CODING_WEIGHT = 8
"""Makes the few coding questions weigh about as much as the many LoCoMo questions."""
SHRINKAGE, STEPS, LONGEST_STEP = 0.5, 16, 2


class Example(NamedTuple):
    signals: dict[str, Array]
    evidence: list[list[int]]
    """For each memory that answers, the candidates that are its passages."""
    weight: int


def examples(
    db: Connection, history: History, model: Model | None, weight: int
) -> Iterator[Example]:
    rows = db.execute(
        "SELECT number, source_id, substr(text, start + 1, stop - start)"
        " FROM passages p JOIN memories m ON m.id = p.memory WHERE p.scope = ?",
        (keys.scope_key(db, history.scope),),
    )
    passages, searcher = {number: rest for number, *rest in rows}, Searcher(history.scope)
    for question in history.questions:
        candidates = searcher.candidates(db, Query(question.text, 10), model)
        found = [passages[number] for number in candidates.numbers.tolist()]
        evidence = [
            [at for at, (id_, text) in enumerate(found) if id_ == e and question.contains in text]
            for e in question.evidence
        ]
        if any(evidence) and candidates.has_meaning == bool(model):
            yield Example(candidates.signals(), list(filter(None, evidence)), weight)


def with_lookups(history: History) -> History:
    """Add the terse searches that agents make: an identifier, or two words, of just one memory."""
    texts, lookups = history.texts, []
    for source_id, text in texts.items():
        words = re.findall(r"[\w./-]{5,}\w", text, re.ASCII)
        own = [word for word in words if sum(word in other for other in texts.values()) == 1]
        if identifiers := [word for word in own if not word.isalpha()]:
            lookups.append(Question(identifiers[0], (source_id,), identifiers[0]))
        elif len(own) > 1:
            lookups.append(Question(f"{own[0]} {own[1]}", (source_id,), own[0]))
    return replace(history, questions=history.questions + lookups[::3])


def fit(data: list[Example]) -> dict[str, float]:
    """Return the weight of each signal, found by Newton's method with a limited step size."""
    names = list(data[0].signals)
    matrices = [np.stack(list(each.signals.values()), axis=1).astype(float) for each in data]
    weights = np.zeros(len(names))
    for _ in range(STEPS):
        gradient, curvature = SHRINKAGE * weights, SHRINKAGE * np.eye(len(names))
        for matrix, (_, evidence, weight) in zip(matrices, data, strict=True):
            odds = np.exp(matrix @ weights)
            chance = odds / odds.sum()
            expected = chance @ matrix
            wanted = np.mean([np.average(matrix[e], 0, chance[e]) for e in evidence], axis=0)
            gradient += weight * (expected - wanted)
            curvature += weight * ((matrix.T * chance) @ matrix - np.outer(expected, expected))
        step = np.linalg.solve(curvature, gradient)
        weights -= step / max(1, np.linalg.norm(step) / LONGEST_STEP)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser("python -m evaluation.fit", description=__doc__)
    parser.add_argument("locomo", type=Path)
    histories = [(history, 1) for history in locomo(parser.parse_args().locomo)]
    histories += [(with_lookups(coding_history(name)), CODING_WEIGHT) for name in TUNING]
    fetch_model(name := ProviderSettings().embedding_model)
    model = Model(find_weights(name), model_folder(name) / TOKENIZER)
    with scratch_store() as db:
        for history, _ in histories:
            for draft in history.drafts:
                memories.add(db, Admission().admit(draft).records)
        passages = vectors.missing(db, model.id, None, -1)
        vectors.add(db, model.id, passages, model.embed_passages([p.text for p in passages]))
        with_meaning, by_words = (
            fit([e for history, weight in histories for e in examples(db, history, each, weight)])
            for each in (model, None)
        )
    for signal, weight in with_meaning.items():
        print(f'    "{signal}": ({weight}, {by_words.get(signal, 0.0)}),')


if __name__ == "__main__":
    main()
