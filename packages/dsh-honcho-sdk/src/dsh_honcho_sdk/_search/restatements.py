"""Finds later statements on the subject of a correction, which may make it out of date."""

from collections.abc import Callable

import numpy as np

from dsh_honcho import Hit, Record
from dsh_honcho_sdk._search import statements
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.meaning import MeaningOf
from dsh_honcho_sdk._search.statements import Change
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._search.words import idf
from dsh_honcho_sdk._store.keys import to_micros
from dsh_honcho_sdk._store.passages import ROLES
from dsh_honcho_sdk._text import cues

_STATING_ROLES = [ROLES.index("user"), ROLES.index("note")]
"""A reply does not count: it may only repeat a memory that is out of date."""
_PASSAGES_READ = 8
_SAME_MEANING = 0.56


def last_restatement(
    index: WordIndex,
    read: Callable[[list[int]], list[Hit]],
    meaning_of: MeaningOf,
    correction: Record,
    change: Change,
) -> Hit | None:
    """Return the latest prompt or note that restores the old value, or gives yet another one."""
    numbers = _later_passages(index, correction, change)
    its_names = statements.names(f"{change.wrong.text}\n{change.right.text}")
    cosines: Array | None = None
    for number, hit in zip(numbers.tolist(), read(numbers.tolist()), strict=True):
        later = statements.closest(hit.text, change.wrong.terms)
        if cues.asks(later.text) or statements.is_about_lookalike(hit.text, its_names):
            continue
        if change.is_settled_by(later):
            return hit
        # The model finds "production is on 5432" close to "staging is on 5432". So meaning is used
        # only if the two sentences share no words except the old value.
        if change.has_old_value(later) and later.terms & change.wrong.terms <= change.old_value:
            if cosines is None:
                cosines = meaning_of(change.wrong.text).cosines(numbers)
            if cosines[number] >= _SAME_MEANING:
                return hit
    return None


def _later_passages(index: WordIndex, correction: Record, change: Change) -> Array:
    """List the later passages that have the most of the wrong sentence's terms, newest first."""
    time, role = index.attributes["time"], index.attributes["role"]
    scores = np.zeros(len(index), np.float32)
    for postings in index.postings(list(change.wrong.terms)):
        scores[unpack(postings)[0]] += idf([len(postings)], len(index))[0]
    numbers = np.flatnonzero(scores)
    is_later = time[numbers] > to_micros(correction.created_at)
    numbers = numbers[is_later & np.isin(role[numbers], _STATING_ROLES)]
    best = numbers[np.lexsort((time[numbers], scores[numbers]))[-_PASSAGES_READ:]]
    newest_first: Array = best[np.argsort(-time[best])]
    return newest_first
