"""Keeps a text that is said again and again from crowding out all others."""

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.word_index import WordIndex

_ALIKE_IN_FRONT = 3


def in_order(index: WordIndex, numbers: Array, scores: Array) -> tuple[Array, int]:
    """Sort passages best first, newest first among equals, keeping one of each text.

    Of those that differ only in their numbers, such as test runs, all but a few go to the back.
    The count of those in front is given too.
    """
    attributes = index.attributes
    numbers = numbers[np.lexsort((numbers, attributes["time"][numbers], scores))[::-1]]
    numbers = numbers[_occurrence(attributes["digest"][numbers]) == 0]
    in_front = _occurrence(attributes["shape"][numbers]) < _ALIKE_IN_FRONT
    return np.concatenate((numbers[in_front], numbers[~in_front])), int(in_front.sum())


def best(index: WordIndex, scores: Array, count: int) -> Array:
    """Give the `count` best of the passages that score above zero, looking past repeats."""
    scored = np.flatnonzero(scores > 0)
    values, width = scores[scored].astype(np.float32), 2 * count
    while True:
        top = scored[np.argpartition(values, -width)[-width:]] if len(scored) > width else scored
        ordered, varied = in_order(index, top, scores[top])
        if varied >= count // 2 or width >= len(scored):
            return ordered[:count]
        width *= 16


def _occurrence(keys: Array) -> Array:
    """Count, for each key, how often it has come before."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    counts = np.empty(len(keys), np.intp)
    counts[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return counts
