"""Estimates the chance that each digest item is relevant to a prompt, and boosts its turns.

The estimate is a logistic regression on an item's own match and on that of the turns that it cites.
`python -m evaluation.sessions fit --digests DIR` writes its weights.
"""

import math

import numpy as np

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.recall.relevance import MAIN_SOURCES, Relevance, estimate
from dsh_honcho_sdk._search.recall.trace import Trace
from dsh_honcho_sdk._search.recall.turns import Turns
from dsh_honcho_sdk._text import cues

_CITED_EXCHANGES = 5
"""Items that cite any of this many top exchanges are candidates too."""
_CONSIDERED = 16
_LEAST_CHANCE = 0.002
"""The chance that is assumed for an exchange that is not a candidate."""
_PASSED_ON = 0.7
"""The share of an item's chance that is passed to the exchange it cites. Several each get less."""


class ItemRelevance:
    """The candidate items for one prompt. `exchanges` has the chance of each candidate exchange."""

    def __init__(self, turns: Turns, relevance: Relevance, exchanges: dict[int, float]) -> None:
        self._turns, self._relevance, self._exchanges = turns, relevance, exchanges
        likeliest = sorted(exchanges, key=lambda row: -exchanges[row])[:_CITED_EXCHANGES]
        found = {*relevance.items, *turns.items_citing(likeliest)}
        self.rows: Array = np.array(sorted(found), np.intp)
        relevance.measure_nearness(self.rows)

    def ranked(self, trace: Trace) -> dict[int, float]:
        """Return the likeliest items, best first. A replaced item's successor takes its place."""
        chances = estimate(
            self.features(), "item_weights.json", self._relevance.in_period[self.rows]
        )
        ranked: dict[int, float] = {}
        for at in np.lexsort((self._turns.table.time[self.rows], chances))[::-1][:_CONSIDERED]:
            found, chance = int(self.rows[at]), float(chances[at])
            if row := self._turns.current_item(found):
                ranked.setdefault(row, chance)
                self._relevance.pass_evidence(found, row)
            if row != found:
                objection = None if row else self._turns.objection(found)
                trace.leave(found, chance, objection or "replaced", other=row)
        return ranked

    def features(self) -> dict[str, Array | float]:
        """Compute each candidate's features. `item_weights.json` has a weight for each name."""
        turns, relevance, rows = self._turns, self._relevance, self.rows
        table, match, prompt = turns.table, relevance.match, relevance.prompt
        cited = [turns.cited_by(row) for row in rows.tolist()]
        main_source = np.array([sources[0] if sources else 0 for sources in cited], np.intp)
        of_source = [max(map(self._chance_of, sources), default=_LEAST_CHANCE) for sources in cited]
        of_session = np.full(table.session.max() + 1, _LEAST_CHANCE)
        np.add.at(of_session, table.session[[*self._exchanges]], [*self._exchanges.values()])
        # An item is compared with the exchanges too, since the best of a few items may be poor.
        rivals = np.concatenate((rows, relevance.rows))
        words, nearest = match.by_exchange[rows], relevance.nearest[rows]
        relative_words = words / (match.by_exchange[rivals].max(initial=0) or 1)
        age = np.log1p(table.sessions_since(main_source, turns.current))
        kinds = np.array([turns.kind(row) for row in rows.tolist()])
        is_status, resumes = kinds == "status", cues.resumes_work(prompt)
        return {
            "bias": 1.0,
            "words": relative_words,
            "words_share": words / match.total,
            "unseen_words": np.log1p(match.by_unseen_terms[rows]),
            "words_without_meaning": relative_words * (nearest == 0),
            "nearness": (nearest - 0.3) * (nearest != 0),
            "nearest_of_all": np.exp(10 * (nearest - relevance.nearest[rivals].max(initial=0.35))),
            "subject_of_session": np.log1p(relevance.subject[rows]),
            "chance_of_source": np.log(of_source),
            "chance_of_session": np.log(of_session[table.session[main_source]]),
            "sessions_since": age,
            "sessions_since_on_resume": age * resumes,
            "status": is_status,
            "status_on_resume": is_status * resumes,
            "prompt_weight": math.log1p(match.total),
            "later_prompt": float(relevance.context.turns > 0),
        }

    def _chance_of(self, exchange: int) -> float:
        return max(self._exchanges.get(exchange, 0), _LEAST_CHANCE)


def with_cited(
    turns: Turns, exchanges: dict[int, float], items: dict[int, float]
) -> dict[int, float]:
    """Raise the chances of the exchanges that likely items cite."""
    raised = dict(exchanges)
    for item, chance in items.items():
        sources = turns.cited_by(item)
        if turns.kind(item) != "status" or len(sources) <= MAIN_SOURCES:
            for row in filter(turns.allowed.__getitem__, sources[:MAIN_SOURCES]):
                own, passed_on = exchanges.get(row, 0), _PASSED_ON * chance / len(sources) ** 0.5
                raised[row] = max(raised.get(row, 0), own + (1 - own) * passed_on)
    return raised
