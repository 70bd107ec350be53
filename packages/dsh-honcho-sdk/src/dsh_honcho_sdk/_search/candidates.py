"""Selects the few hundred passages worth scoring for a query, and computes their signals."""

import re
from datetime import datetime, timedelta

import numpy as np

from dsh_honcho_sdk._search.arrays import Array, union
from dsh_honcho_sdk._search.duplicates import top_passages
from dsh_honcho_sdk._search.meaning import MeaningOf
from dsh_honcho_sdk._search.query_summary import summarize_query
from dsh_honcho_sdk._search.word_index import WordIndex
from dsh_honcho_sdk._search.words import WordMatch, share
from dsh_honcho_sdk._store.keys import to_micros
from dsh_honcho_sdk._store.passages import ROLES
from dsh_honcho_sdk._text.analysis import Trait
from dsh_honcho_sdk._text.dates import named_periods

_USER, _ASSISTANT = ROLES.index("user"), ROLES.index("assistant")
_MENTION_DELAY = timedelta(days=8)
"""People often mention an event up to this long after it happened."""
_ASKS_WHEN = re.compile(r"^(?:when|how long)\b|什么时候|多久", re.IGNORECASE)


class Candidates:
    """The passages that best match a query by words, meaning or date, and their neighbours."""

    def __init__(
        self,
        index: WordIndex,
        query: str,
        meaning_of: MeaningOf,
        allowed: Array,
        wanted: int,
    ) -> None:
        self.index, self.words = index, WordMatch(index, query)
        weights = dict(zip(self.words.used, self.words.idf.tolist(), strict=True))
        meaning = meaning_of(
            summarize_query(self.words.question or query, weights, self.words.speakers)
        )
        self._asks_when = bool(_ASKS_WHEN.search(query))
        self._periods = named_periods(query, datetime.now().astimezone())
        self.words.score_passages()
        scores = [self.words.score]
        if self._periods:
            in_period = self._in_periods(index.attributes["time"], _MENTION_DELAY)
            scores.append((self.words.score + 0.01) * in_period)  # The date alone is some evidence.

        def best_with_neighbours(scores: Array) -> Array:
            seeds, after = top_passages(index, scores * allowed, wanted), index.following
            before = index.attributes["previous"][seeds]
            return np.concatenate((seeds, before, after[seeds], after[after[seeds]]))

        near = union(*map(best_with_neighbours, scores))
        meaning.read_ahead(near)
        if (rough := meaning.rough()) is not None:
            near = union(near, best_with_neighbours(rough))
        self.numbers: Array = near[allowed[near]]
        self.has_meaning = rough is not None
        self.cosine = meaning.cosines(near)
        """The cosine with the query, indexed by passage number."""

    def signals(self) -> dict[str, Array]:
        """Compute the ranking features of each candidate. `ranking.WEIGHTS` has their weights."""
        attributes, words, numbers = self.index.attributes, self.words, self.numbers
        before, after = attributes["previous"][numbers], self.index.following[numbers]
        earlier, later = attributes["previous"][before], self.index.following[after]
        matched, score, traits = words.matched, words.score, attributes["traits"][numbers]
        close = matched[numbers] | matched[before] | matched[after]
        answers = attributes["traits"][before] & Trait.ASKS > 0
        other_side = self.other_side()
        signals = {
            "words": score[numbers],
            "all_terms": share(matched[numbers], words.idf) ** 4 * words.known,
            "words_of_question": score[before] * answers,
            "words_two_before": score[earlier],
            "terms_close_by": share(close, words.idf),
            "terms_around": share(close | matched[earlier] | matched[later], words.idf),
            "words_of_other_side": score[other_side],
            "label_named": words.labelled[numbers],
            "said_then": self._in_periods(attributes["time"][numbers], timedelta()),
            "said_soon_after": self._in_periods(attributes["time"][numbers], _MENTION_DELAY),
            "tells_when": (traits & Trait.DATED > 0) & self._asks_when,
            "asks": traits & Trait.ASKS > 0,
            "opens_memory": traits & Trait.FIRST > 0,
            "prompt": attributes["role"][numbers] == _USER,
            "note": attributes["role"][numbers] > _ASSISTANT,
        }
        if self.has_meaning:
            own = self.cosine[numbers]
            # A passage that has no vector yet gets an estimate from its word score.
            own = np.where(own == 0, score[numbers] / 2, own)
            threads, thread_of = np.unique(attributes["thread"][numbers], return_inverse=True)
            nearest = np.zeros(len(threads), np.float32)
            np.maximum.at(nearest, thread_of, own)
            of_other_side = np.where(other_side, self.cosine[other_side], own)
            signals |= {
                "meaning": own,
                "meaning_before": np.where(before, self.cosine[before], own / 2),
                "meaning_of_other_side": of_other_side,
                "meaning_in_session": nearest[thread_of],
            }
        return signals

    def other_side(self) -> Array:
        """Return the reply to each prompt and the prompt of each reply, or 0 if there is none."""
        roles, numbers = self.index.attributes["role"], self.numbers
        beside = np.where(
            roles[numbers] == _USER,
            self.index.following[numbers],
            self.index.attributes["previous"][numbers],
        )
        return np.where(roles[numbers] + roles[beside] == _USER + _ASSISTANT, beside, 0)

    def _in_periods(self, times: Array, grace: timedelta) -> Array:
        within: Array = np.zeros(len(times), np.bool_)
        for start, stop in self._periods:
            within |= (times >= to_micros(start)) & (times < to_micros(stop + grace))
        return within
