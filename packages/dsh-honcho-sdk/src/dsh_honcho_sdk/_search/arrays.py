"""Helpers for numpy arrays, shared by the search modules."""

import numpy as np

from dsh_honcho_sdk._store.segment_format import Array

__all__ = ["Array", "padded"]


def padded(column: Array, size: int) -> Array:
    """Return `column` with zeros appended to make it at least `size` long."""
    missing = size - len(column)
    return np.concatenate((column, np.zeros(missing, column.dtype))) if missing > 0 else column


def union(*parts: Array) -> Array:
    """Return the distinct values of `parts`, sorted."""
    # `np.unique` is slower on small arrays, and imports `numpy.ma`, which delays a first recall.
    values = np.sort(np.concatenate(parts))
    distinct: Array = np.concatenate((values[:1], values[1:][values[1:] != values[:-1]]))
    return distinct


def highest(scores: Array, count: int) -> Array:
    """Return the positions of the `count` highest scores above zero, lowest first.

    Among equal scores, later positions win.
    """
    # Sorting is slow, so most scores are ruled out first. Lay them out in columns, and take each
    # column's maximum. At least `count` scores reach the `count`th highest of those maxima.
    columns = 4 * count
    tops = scores[: len(scores) // columns * columns].reshape(-1, columns).max(axis=0, initial=0)
    floor = np.partition(tops, -count)[-count]
    scored = np.flatnonzero(scores >= floor if floor else scores > 0)
    best: Array = scored[np.argsort(scores[scored], kind="stable")[-count:]]
    return best
