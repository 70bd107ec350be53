"""Orders passages by joining words, meaning and the conversation around them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dsh_honcho_sdk._search.index import Array, Index
from dsh_honcho_sdk._search.words import WordMatch

_SEEDS = 80
_RELATED = 0.25
"""The cosine from which a passage that shares no word with the query counts as found."""


@dataclass(frozen=True, slots=True)
class Meaning:
    """How near each passage is to the query's vector."""

    rough: Array
    exact: Callable[[Array], Array]


def rank(
    index: Index, words: WordMatch, meaning: Meaning | None, allowed: Array, *, strict: bool
) -> Array:
    """Give the numbers of the `allowed` passages that bear on the query, best first."""
    before, after = index.facts["previous"], index.following
    seeds = _best(index, words.score * allowed)
    if meaning:
        seeds = np.union1d(seeds, _best(index, meaning.rough * allowed))
    pool = np.unique(np.concatenate((seeds, before[seeds], after[seeds])))
    pool = pool[allowed[pool]]
    cosine = meaning.exact(pool) if meaning else np.zeros(len(index), np.float32)

    own = words.score + 1.5 * cosine
    score = own[pool] + 0.3 * own[before[pool]] + 0.2 * own[after[pool]]
    found = (words.matched[pool] > 0) | (cosine[pool] >= _RELATED)
    convincing = (words.weight(words.matched[pool]) >= 0.15 * words.whole) | (cosine[pool] >= 0.35)
    if strict and not convincing.any():
        found[:] = False
    pool, score = pool[found], score[found]
    ranked: Array = pool[np.lexsort((-index.facts["time"][pool], -score))]
    return ranked


def _best(index: Index, scores: Array) -> Array:
    """Give the passages that score highest, counting repeats of one text once, as the newest."""
    scored = np.flatnonzero(scores)
    width = _SEEDS
    while True:
        top = scored
        if len(scored) > width:
            top = scored[scores[scored] >= np.partition(scores[scored], -width)[-width]]
        top = top[np.argsort(index.facts["time"][top], kind="stable")[::-1]]
        top = top[np.unique(index.facts["digest"][top], return_index=True)[1]]
        if len(top) >= _SEEDS // 2 or width >= len(scored):
            best: Array = top[np.argsort(scores[top], kind="stable")[-_SEEDS:]]
            return best
        width *= 8
