"""The few hundred passages worth scoring for a query, and what is known of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.duplicates import best
from dsh_honcho_sdk._search.query_summary import summarize_query
from dsh_honcho_sdk._search.word_index import WordIndex
from dsh_honcho_sdk._search.words import WordMatch, share
from dsh_honcho_sdk._store.keys import to_micros
from dsh_honcho_sdk._store.passages import ROLES
from dsh_honcho_sdk._text.analysis import Trait
from dsh_honcho_sdk._text.dates import named_periods

_USER, _ASSISTANT = ROLES.index("user"), ROLES.index("assistant")
_TOLD_WITHIN = timedelta(days=8)
"""People often mention an event some days after it."""
_ASKS_WHEN = re.compile(r"^(?:when|how long)\b|什么时候|多久", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Meaning:
    """How near each passage is to the query's vector."""

    rough: Array
    exact: Callable[[Array], Array]
    last_embedded: int


class Candidates:
    """The best passages by words, by meaning and by date, with their neighbours."""

    def __init__(
        self,
        index: WordIndex,
        query: str,
        meaning_of: Callable[[str], Meaning | None],
        allowed: Array,
        wanted: int,
    ) -> None:
        self.index, self.words = index, WordMatch(index, query)
        meaning = meaning_of(summarize_query(query, self.words))
        self._asks_when = bool(_ASKS_WHEN.search(query))
        self._periods = named_periods(query, datetime.now(UTC))
        scores = [self.words.score, *([meaning.rough] if meaning else [])]
        if self._periods:
            then = self._dated(index.attributes["time"], _TOLD_WITHIN)
            scores.append((self.words.score + 0.01) * then)  # The date alone is some evidence.
        seeds = np.concatenate([best(index, s * allowed, wanted) for s in scores])
        before, after = index.attributes["previous"], index.following
        near = np.unique(np.concatenate((seeds, before[seeds], after[seeds], after[after[seeds]])))
        self.numbers: Array = near[allowed[near]]
        self.has_meaning = meaning is not None
        self._last_embedded = meaning.last_embedded if meaning else 0
        self.cosine = meaning.exact(near) if meaning else np.zeros(len(index), np.float32)
        """By passage number."""

    def signals(self) -> dict[str, Array]:
        """Describe each candidate. `ranking` has a weight for each name."""
        attributes, words, here = self.index.attributes, self.words, self.numbers
        before, after = attributes["previous"][here], self.index.following[here]
        earlier, later = attributes["previous"][before], self.index.following[after]
        matched, score, traits = words.matched, words.score, attributes["traits"][here]
        close = matched[here] | matched[before] | matched[after]
        answers = attributes["traits"][before] & Trait.ASKS > 0
        is_turn = attributes["role"][here] <= _ASSISTANT
        dated = traits & Trait.DATED > 0
        # A transcript names its speakers. In work with an agent, a prompt and its reply are a pair.
        beside = attributes["traits"][before] | attributes["traits"][after]
        transcript = traits & beside & Trait.LABELLED > 0
        other_side = np.where(transcript, 0, self.other_side())
        in_session = share(words.in_thread[attributes["thread"][here]], words.thread_idf)
        signals = {
            "words": score[here],
            "all_terms": share(matched[here], words.idf) ** 4 * words.known,
            "words_of_question": score[before] * answers,
            "words_two_before": score[earlier],
            "terms_close_by": share(close, words.idf),
            "terms_around": share(close | matched[earlier] | matched[later], words.idf),
            "terms_in_session": in_session * transcript,
            "words_of_other_side": score[other_side],
            "label_named": words.labelled[here],
            "said_then": self._dated(attributes["time"][here], timedelta()),
            "said_soon_after": self._dated(attributes["time"][here], _TOLD_WITHIN),
            "tells_when": dated & self._asks_when,
            "dated": dated,
            "asks": traits & Trait.ASKS > 0,
            "answers": answers,
            "personal": traits & Trait.PERSONAL > 0,
            "opens_session": transcript & (before == 0),
            "prompt": ~transcript & (attributes["role"][here] == _USER),
            "note": ~is_turn,
        }
        if self.has_meaning:
            own = self.cosine[here]
            # What is too new to have a vector is taken to be as near as its words.
            own = np.where(here > self._last_embedded, score[here] / 2, own)
            threads, thread_of = np.unique(attributes["thread"][here], return_inverse=True)
            nearest = np.zeros(len(threads), np.float32)
            np.maximum.at(nearest, thread_of, own)
            of_other_side = np.where(other_side, self.cosine[other_side], own)
            signals |= {
                "meaning": own,
                "meaning_before": np.where(before, self.cosine[before], own / 2),
                "meaning_after": np.where(after, self.cosine[after], own / 2) * transcript,
                "meaning_of_other_side": of_other_side * ~transcript,
                "meaning_in_session": nearest[thread_of],
            }
        return signals

    def other_side(self) -> Array:
        """Give the reply that follows each prompt, the prompt before each reply, or else 0."""
        roles, here = self.index.attributes["role"], self.numbers
        beside = np.where(
            roles[here] == _USER,
            self.index.following[here],
            self.index.attributes["previous"][here],
        )
        return np.where(roles[here] + roles[beside] == _USER + _ASSISTANT, beside, 0)

    def _dated(self, times: Array, grace: timedelta) -> Array:
        within: Array = np.zeros(len(times), np.bool_)
        for start, stop in self._periods:
            within |= (times >= to_micros(start)) & (times < to_micros(stop + grace))
        return within
