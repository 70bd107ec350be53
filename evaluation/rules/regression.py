"""A logistic regression over sparse features."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evaluation.rules.examples import MADE_UP, Example

_SHRINKAGE, _STEPS, _RATE = 0.2, 80, 0.3
_SMALLEST_WEIGHT = 0.1


def fit(examples: Sequence[Example]) -> dict[str, float]:
    """Return the weights. Only made-up sentences supply features, so no user's words ship."""
    counts = Counter(name for example in examples for name in example.features)
    known = {name for each in examples if each.source == MADE_UP for name in each.features}
    names = sorted(name for name in known if counts[name] > 1)
    column_of = {name: column for column, name in enumerate(names)}
    cells = [
        (row, column_of[name], value)
        for row, example in enumerate(examples)
        for name, value in example.features.items()
        if name in column_of
    ]
    # A last column, which is not returned, accounts for how common rules are in the made-up lines.
    cells += [(row, len(names), 1) for row, each in enumerate(examples) if each.source == MADE_UP]
    rows, columns, values = map(np.array, zip(*cells, strict=True))
    targets = np.array([example.is_rule for example in examples])
    shares = np.array([example.weight for example in examples])

    weights, mean, square = np.zeros((3, len(names) + 1))
    for step in range(1, _STEPS + 1):  # Adam, with a rate that falls to nothing.
        log_odds = np.bincount(rows, weights[columns] * values)
        errors = shares * (1 / (1 + np.exp(-log_odds)) - targets)
        gradient = np.bincount(columns, errors[rows] * values) + _SHRINKAGE * weights
        mean, square = 0.8 * mean + 0.2 * gradient, 0.99 * square + 0.01 * gradient**2
        direction = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
        weights -= _RATE * (1 - step / _STEPS) * direction
    return {
        name: round(weight, 2)
        for name, weight in zip(names, weights[:-1].tolist(), strict=True)
        if abs(weight) >= _SMALLEST_WEIGHT or name.startswith("#")
    }
