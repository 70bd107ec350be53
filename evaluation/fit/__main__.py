"""Fits the ranker's weights, and prints them as `WEIGHTS` in the provider's `ranking.py`.

It maximizes the softmax probability of each search's evidence among that search's candidates. It
also reports how often search finds the evidence with the weights that `ranking.py` has now.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from sqlite3 import Connection
from statistics import fmean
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
from evaluation.fit.data import Corpus, corpora

WEIGHT_OF_KIND = {"LoCoMo": 1, "coding": 6, "lookups": 6, "real sessions": 3}
"""Makes LoCoMo, the project's own histories and the real sessions weigh about the same."""
SHRINKAGE, STEPS, LONGEST_STEP = 0.5, 16, 2


class Example(NamedTuple):
    signals: dict[str, Array]
    evidence: list[list[int]]
    """For each thing to find, the candidates that hold it."""
    weight: int


def examples(db: Connection, corpus: Corpus, model: Model | None) -> Iterator[Example]:
    rows = db.execute(
        "SELECT number, source_id, substr(text, start + 1, stop - start)"
        " FROM passages p JOIN memories m ON m.id = p.memory WHERE p.scope = ?",
        (keys.scope_key(db, corpus.scope),),
    )
    passages, searcher = {number: rest for number, *rest in rows}, Searcher(corpus.scope)
    for search in corpus.searches:
        candidates = searcher.candidates(db, Query(search.text, 10), model)
        found = [passages[number] for number in candidates.numbers.tolist()]
        evidence = [
            [at for at, passage in enumerate(found) if each.is_in(*passage)]
            for each in search.evidence
        ]
        if any(evidence) and candidates.has_meaning == bool(model):
            signals = candidates.signals()
            yield Example(signals, list(filter(None, evidence)), WEIGHT_OF_KIND[corpus.kind])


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


def report(db: Connection, data: Sequence[Corpus], model: Model | None) -> None:
    """Print the share of the evidence that the first five and ten items of a search show."""
    shares: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    for corpus in data:
        searcher = Searcher(corpus.scope)
        for search in corpus.searches:
            hits = searcher.search(db, Query(search.text, 10), model).hits
            items = [(h.record.source_id, h.text) for hit in hits for h in (hit, *hit.corrected)]
            for top in (5, 10):
                shown = (any(e.is_in(*item) for item in items[:top]) for e in search.evidence)
                shares[corpus.kind, top].append(fmean(shown))
    for (kind, top), values in shares.items():
        print(f"# {kind}, {'with' if model else 'no'} model, top {top}: {fmean(values):.1%}")


def print_weights(db: Connection, data: Sequence[Corpus], model: Model) -> None:
    with_meaning, by_words = (
        fit([example for corpus in data for example in examples(db, corpus, each)])
        for each in (model, None)
    )
    for signal, weight in with_meaning.items():
        print(f'    "{signal}": ({weight}, {by_words.get(signal, 0.0)}),')


def main() -> None:
    parser = argparse.ArgumentParser("python -m evaluation.fit", description=__doc__)
    parser.add_argument("locomo", type=Path, help="conversations in LoCoMo's format")
    parser.add_argument("sessions", type=Path, help="the folder of real sessions")
    options = parser.parse_args()
    data = list(corpora(options.locomo, options.sessions))
    fetch_model(name := ProviderSettings().embedding_model)
    model = Model(find_weights(name), model_folder(name) / TOKENIZER)
    with scratch_store() as db:
        for drafts in {corpus.scope: corpus.drafts for corpus in data}.values():
            for draft in drafts:
                memories.add(db, Admission().admit(draft).records)
        passages = vectors.missing(db, model.id, None, -1)
        vectors.add(db, model.id, passages, model.embed_passages([p.text for p in passages]))
        print_weights(db, data, model)
        for each in (model, None):
            report(db, data, each)


if __name__ == "__main__":
    main()
