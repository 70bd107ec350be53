"""Keeps repeated and near-duplicate texts from crowding out other results."""

import numpy as np

from dsh_honcho_sdk._search.arrays import Array, highest
from dsh_honcho_sdk._search.word_index import WordIndex

_MAX_NEAR_DUPLICATES = 3


def sort_distinct(index: WordIndex, numbers: Array, scores: Array) -> tuple[Array, int]:
    """Sort passages by score and then by time, both descending, and drop exact duplicates.

    Of passages that differ only in their numbers, such as test runs, all but the first few move to
    the end. The second result counts the passages that did not move.
    """
    attributes = index.attributes
    numbers = numbers[np.lexsort((numbers, attributes["time"][numbers], scores))[::-1]]
    numbers = numbers[_occurrence(attributes["digest"][numbers]) == 0]
    in_front = _occurrence(attributes["shape"][numbers]) < _MAX_NEAR_DUPLICATES
    return np.concatenate((numbers[in_front], numbers[~in_front])), int(in_front.sum())


def top_passages(index: WordIndex, scores: Array, count: int) -> Array:
    """Return up to `count` passages with the highest positive scores, without duplicates."""
    width = 2 * count
    while True:
        top = highest(scores, width)
        ordered, varied = sort_distinct(index, top, scores[top])
        if varied >= count // 2 or len(top) < width:
            return ordered[:count]
        width *= 16


def _occurrence(keys: Array) -> Array:
    """Count, for each key, how often it has come before."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    counts = np.empty(len(keys), np.intp)
    counts[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return counts
