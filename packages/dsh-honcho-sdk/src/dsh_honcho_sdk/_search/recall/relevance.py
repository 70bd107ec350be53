"""Estimates, for the best few dozen exchanges, the chance that each is relevant to a prompt.

The estimate is a logistic regression. `python -m evaluation.sessions fit` writes its weights.
"""

import functools
import math
from importlib.resources import files

import numpy as np
import orjson

from dsh_honcho import Context
from dsh_honcho_sdk._search.arrays import Array, highest, union
from dsh_honcho_sdk._search.meaning import MeaningOf
from dsh_honcho_sdk._search.query_summary import summarize_query
from dsh_honcho_sdk._search.recall.matching import ExchangeMatch
from dsh_honcho_sdk._search.recall.turns import Turns
from dsh_honcho_sdk._text import cues

PROMPT_TERMS, _CONTEXT_TERMS = 40, 20
_BY_WORDS, _BY_MEANING, _IN_PERIOD, _NEWEST = 40, 24, 24, 6
"""How many candidates are chosen by keywords, by meaning, by date and by recency."""
_ITEMS_BY_WORDS, _ITEMS_BY_MEANING, _NEWEST_ITEMS = 16, 24, 4
"""How many digest items are chosen in each way. Their main sources become candidates too."""
MAIN_SOURCES = 4
_PERIOD_BONUS = 1.5


class Relevance:
    """The candidate exchanges for one prompt. Features and chances are in the order of `rows`.

    `in_period` marks the exchanges of a period that the prompt asks about.
    """

    def __init__(
        self,
        turns: Turns,
        prompt: str,
        context: Context,
        meaning_of: MeaningOf,
        in_period: Array,
    ) -> None:
        index, table, allowed = turns.index, turns.table, turns.allowed
        self._table, self._current = table, turns.current
        self.prompt, self.context, self.in_period = prompt, context, in_period
        self.match = match = ExchangeMatch(index, table, prompt, PROMPT_TERMS, turns.seen_terms)
        self._meaning = meaning = meaning_of(summarize_query(prompt, match.weights))
        # A short prompt says little by itself, but the session says what the work is about.
        subject = "\n".join(text[:600] for text in context.recent[:1] + context.recent[-2:])
        self.subject = ExchangeMatch(index, table, subject, _CONTEXT_TERMS).by_exchange
        self._words = match.by_exchange * allowed
        self._passage = np.maximum.reduceat(match.by_passage, table.first) * allowed
        # These are computed here, while the prompt is being embedded.
        self._in_session, self._in_reply = match.by_session, match.shared_by_reply
        self._topical, self._rare = match.by_topical_terms, match.by_rare_terms

        by_words = _scaled(self._words) + _scaled(self._passage) + 0.5 * _scaled(self.subject)
        newness = table.time - table.time.min() + 1
        rows = [highest(by_words * allowed, _BY_WORDS), highest(newness * allowed, _NEWEST)]
        rows.append(highest((by_words + 1) * (allowed & in_period), _IN_PERIOD))
        meaning.read_ahead(table.passages_of(union(*rows)))
        items = [highest(match.by_exchange * turns.allowed_items, _ITEMS_BY_WORDS)]
        items.append(highest(newness * turns.allowed_items, _NEWEST_ITEMS))
        if (rough := meaning.rough()) is not None:
            rough = np.maximum.reduceat(rough, table.first)
            rows.append(highest(rough * allowed, _BY_MEANING))
            items.append(highest(rough * turns.allowed_items, _ITEMS_BY_MEANING))
        self.items: list[int] = union(*items).tolist()
        """The digest items that match the prompt. `ItemRelevance` scores them."""
        cited = [row for item in self.items for row in turns.cited_by(item)[:MAIN_SOURCES]]
        self.rows = union(*rows, np.array([row for row in cited if allowed[row]], np.intp))

        numbers = table.passages_of(self.rows)
        self.cosines = meaning.cosines(numbers)
        """By passage number. It is 0 for a passage that has no vector."""
        counts, own = table.passages[self.rows], self.cosines[numbers]
        starts = np.cumsum(counts) - counts
        embedded = np.add.reduceat(own != 0, starts, dtype=np.int64) if len(own) else counts
        self._has_meaning = embedded > 0
        self.nearest: Array = np.zeros(len(table), np.float32)
        """By row: the cosine of a candidate's closest passage."""
        self.nearest[self.rows] = np.maximum.reduceat(own, starts) if len(own) else own
        self._mean = np.add.reduceat(own, starts) / np.maximum(embedded, 1) if len(own) else own
        self.coverage: Array = match.shared / match.attainable
        """By row: the share of the prompt's terms, by weight, that each exchange has."""
        self.unseen_coverage: Array = match.shared_unseen / match.attainable

    def measure_nearness(self, items: Array) -> None:
        """Fill in `nearest` for digest items, each of which has one passage."""
        numbers = self._table.first[items]
        self.nearest[items] = self._meaning.cosines(numbers)[numbers]

    def pass_evidence(self, replaced: int, successor: int) -> None:
        """Let a digest item match the prompt at least as well as the one that it replaces."""
        shared = (self.match.shared, self.match.shared_unseen)
        for by_row in (*shared, self.coverage, self.unseen_coverage, self.nearest):
            by_row[successor] = max(by_row[successor], by_row[replaced])

    def chances(self) -> Array:
        return estimate(self.features(), "weights.json", self.in_period[self.rows])

    def features(self) -> dict[str, Array | float]:
        """Compute each candidate's features. `weights.json` has a weight for each name."""
        table, match, rows, has_meaning = self._table, self.match, self.rows, self._has_meaning
        words, is_turn = _scaled(self._words), table.is_turn[rows]
        age = np.log1p(table.sessions_since(rows, self._current)) * is_turn
        turns, looks_back = self.context.turns, cues.looks_back(self.prompt)
        session, best_passage = table.session[rows], _scaled(self._passage)[rows]
        nearest = self.nearest[rows]
        nearest_of_all = np.exp(15 * (nearest - nearest.max(initial=0.35)))
        # An accidental match is usually the only one in its session. Real work takes several.
        is_sibling = (session[:, None] == session) & (rows[:, None] != rows)
        strength = (words[rows] + best_passage + nearest_of_all) ** 3
        return {
            "bias": 1.0,
            "best_passage": best_passage,
            "words_share": self._words[rows] / match.total,
            "words": np.log1p(self._words[rows]),
            "unseen_words": np.log1p(match.by_unseen_terms[rows]),
            "topical_words": _scaled(self._topical[rows]),
            "rare_words_share": self._rare[rows] / match.total,
            "words_share_of_reply": self._in_reply[rows] / match.total,
            "words_without_meaning": words[rows] * ~has_meaning,
            "words_in_session": np.where(is_turn, _scaled(self._in_session[session]), words[rows]),
            "words_of_turn_before": words[table.previous[rows]],
            "subject_of_session": np.log1p(self.subject[rows]),
            "mean_nearness": (self._mean - 0.3) * has_meaning,
            "nearest_of_all": nearest_of_all,
            "strength_of_session": (is_sibling * strength).sum(axis=1) / (strength.sum() or 1),
            "nearest_in_session": (is_sibling * (nearest - 0.3)).max(axis=1, initial=0),
            "length_of_session": np.log(np.bincount(table.session)[session]),
            "sessions_since": age,
            "sessions_since_on_resume": age * cues.resumes_work(self.prompt),
            "sessions_since_on_looking_back": age * looks_back,
            "ends_session": table.following[rows] == 0,
            "length": np.log1p(table.length[rows]) / 3 * is_turn + 1.6 * ~is_turn,
            "prompt_weight": math.log1p(match.total),
            "looks_back": float(looks_back),
            "later_prompt": float(turns > 0),
            "turns_so_far": math.log1p(turns),
        }


def estimate(features: dict[str, Array | float], file: str, in_period: Array) -> Array:
    """Apply the logistic regression whose weights are in `file`."""
    weights, log_odds = _weights(file), in_period * _PERIOD_BONUS
    for name, values in features.items():
        log_odds += weights[name] * values
    chances: Array = 1 / (1 + np.exp(-log_odds))
    return chances


@functools.cache
def _weights(file: str) -> dict[str, float]:
    weights: dict[str, float] = orjson.loads((files(__package__) / file).read_bytes())
    return weights


def _scaled(scores: Array) -> Array:
    scaled: Array = scores / (scores.max(initial=0) or 1)
    return scaled
