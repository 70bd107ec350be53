"""Fits the classifier that finds rules, and prints how it does on sentences that it has not seen.

The files in `sentences/` are made up and model-labelled. A line that starts with "+" is a standing
rule, and one with "-" is not. Many of the latter were written to look like rules.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from dsh_honcho_sdk._text.rules import classifier, detection, typed
from evaluation.tables import markdown

_FEWEST_SENTENCES, _LEAST_WEIGHT = 4, 0.08
"""A feature is kept if it is in this many sentences, and its weight is this far from 0."""
_SHRINKAGE, _STEPS, _STEP_SIZE = 2.0, 400, 0.3
_FOLDS, _BLOCK = 4, 200
"""Neighbouring lines are alike, so they are left out together, in blocks of this many."""


class Example(NamedTuple):
    language: str
    text: str
    is_rule: bool
    features: dict[str, float]


def read_examples() -> Iterator[Example]:
    for file in sorted(Path(__file__).with_name("sentences").glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            label, text = line.split(" ", 1)
            # The classifier reads a sentence with its quotations masked.
            words = " ".join(each.words for each in typed.sentences(text)) or text
            features = classifier.features(words, detection.cue_score(words))
            yield Example(file.stem, text, label == "+", features)


def fit(examples: Sequence[Example]) -> dict[str, float]:
    """Fit by gradient descent with AdaGrad's step sizes, and L2 regularization."""
    counts = Counter(name for each in examples for name in each.features)
    names = sorted(name for name, count in counts.items() if count >= _FEWEST_SENTENCES)
    column_of = {name: column for column, name in enumerate(names)}
    cells = [
        (row, column_of[name], value)
        for row, each in enumerate(examples)
        for name, value in sorted(each.features.items())
        if name in column_of
    ]
    rows, columns, values = map(np.array, zip(*cells, strict=True))
    targets = np.array([each.is_rule for each in examples])
    weights, squares = np.zeros(len(names)), np.full(len(names), 1e-9)
    for _ in range(_STEPS):
        errors = 1 / (1 + np.exp(-np.bincount(rows, values * weights[columns]))) - targets
        gradient = np.bincount(columns, values * errors[rows]) + _SHRINKAGE * weights
        squares += gradient**2
        weights -= _STEP_SIZE * gradient / np.sqrt(squares)
    fitted = zip(names, weights.round(2).tolist(), strict=True)
    return {name: weight for name, weight in fitted if abs(weight) >= _LEAST_WEIGHT}


def cross_validate(examples: Sequence[Example]) -> str:
    """Return a table of the share of each language's rules and other sentences taken for rules."""
    folds = [at // _BLOCK % _FOLDS for at in range(len(examples))]
    found: dict[tuple[str, bool], list[tuple[bool, bool]]] = {}
    for left_out in range(_FOLDS):
        weights = fit([each for at, each in enumerate(examples) if folds[at] != left_out])
        for each in (each for at, each in enumerate(examples) if folds[at] == left_out):
            outcomes = _has_rule(each.text, {}), _has_rule(each.text, weights)
            found.setdefault((each.language, each.is_rule), []).append(outcomes)
    table = {}
    for (language, is_rule), outcomes in sorted(found.items()):
        by_cues, by_both = np.mean(outcomes, axis=0)
        row = f"{language}: {len(outcomes):,} {'rules' if is_rule else 'others'}"
        table[row] = {"Cues alone": f"{by_cues:.1%}", "With the classifier": f"{by_both:.1%}"}
    return markdown("Taken for rules", table)


def _has_rule(text: str, weights: dict[str, float]) -> bool:
    """Run the detector with `weights`. With none, the classifier has no opinion."""
    with patch.object(classifier, "_weights", lambda: weights):
        return any(each.is_certain_rule for each in detection.in_prompt(text))


def main() -> None:
    argparse.ArgumentParser("python -m evaluation.rules", description=__doc__).parse_args()
    examples = list(read_examples())
    content = json.dumps(fit(examples), ensure_ascii=False, indent=0, separators=(",", ":"))
    Path(str(classifier.WEIGHTS)).write_text(f"{content}\n", encoding="utf-8")
    print(f"Wrote {classifier.WEIGHTS}.\n\n{cross_validate(examples)}")


if __name__ == "__main__":
    main()
