"""Runs a search, from query to hits, on one snapshot of the store."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from sqlite3 import Connection
from typing import TYPE_CHECKING

import numpy as np

from dsh_honcho import Corrections, Found, Hit, Query, Record, Scope
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.candidates import Candidates
from dsh_honcho_sdk._search.items import current, to_hit
from dsh_honcho_sdk._search.meaning import Meaning
from dsh_honcho_sdk._search.overrides import Overrides
from dsh_honcho_sdk._search.ranking import rank
from dsh_honcho_sdk._search.recall import explaining
from dsh_honcho_sdk._search.recall.excerpting import to_hits
from dsh_honcho_sdk._search.recall.exchanges import Exchanges
from dsh_honcho_sdk._search.recall.selection import Selection
from dsh_honcho_sdk._search.recall.turns import Turns
from dsh_honcho_sdk._search.restatements import last_restatement
from dsh_honcho_sdk._search.statements import Change
from dsh_honcho_sdk._search.vector_index import VectorIndex
from dsh_honcho_sdk._search.word_index import WordIndex
from dsh_honcho_sdk._store import items, memories, passages
from dsh_honcho_sdk._store.keys import scope_key, to_micros
from dsh_honcho_sdk._store.passages import ROLES
from dsh_honcho_sdk._text import analysis

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model

_SEEDS = 64
_FULLER_HITS = 5
"""This many of the best hits also show their next passage, which often holds the answer."""


class Searcher:
    """Searches one scope, and keeps its indexes current. Use it only on the reader thread."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._removals = scope, 0
        self._exchanges: Exchanges | None = None
        self._key: int | None = None
        self._embedding_thread = ThreadPoolExecutor(1, "dsh-honcho-query")

    def search(self, db: Connection, query: Query, model: "Model | None") -> Found:
        if query.purpose == "prompt":
            return self._recall(db, query, model)
        seeds = max(_SEEDS, query.limit + 1)
        while True:
            ranked = rank(self.candidates(db, query, model, seeds))
            hits = self._corrected(db, self._best(db, ranked.tolist(), query), query, model)
            if len(hits) > query.limit or len(ranked) < seeds // 2:
                return Found(tuple(hits[: query.limit]), truncated=len(hits) > query.limit)
            seeds *= 8  # Too few hits: the best passages all belong to a few long memories.

    def candidates(
        self, db: Connection, query: Query, model: "Model | None", seeds: int = _SEEDS
    ) -> Candidates:
        while self.refresh(db, model):
            pass
        meaning_of = functools.partial(self._meaning, db, model)
        return Candidates(self._index, query.text, meaning_of, self._allowed(db, query), seeds)

    def selection(self, db: Connection, query: Query, model: "Model | None") -> Selection:
        """Score the exchanges for automatic recall. To save time, not all new vectors load."""
        self.refresh(db, model)
        self._exchanges = self._exchanges or Exchanges(self._index)
        meaning_of, allowed = functools.partial(self._meaning, db, model), self._allowed(db, query)
        turns = Turns(db, self._scope, self._index, self._exchanges, query.context, allowed)
        return Selection(turns, query, meaning_of)

    def _recall(self, db: Connection, query: Query, model: "Model | None") -> Found:
        selection = self.selection(db, query, model)
        found = to_hits(selection, selection.choose(), query.max_tokens)
        hits = self._corrected(db, {hit.record.source_id: hit for hit in found}, query, model)
        decided = explaining.decisions(selection, query)
        return Found(
            tuple(hits[: query.limit]),
            truncated=len(hits) > query.limit,
            decisions=explaining.as_shown(decided, found, hits, self._corrections.apply),
            refusal=selection.trace.refusal,
        )

    def _meaning(self, db: Connection, model: "Model | None", text: str) -> Meaning:
        return Meaning(db, self._vectors, model, self._embedding_thread, len(self._index), text)

    def refresh(self, db: Connection, model: "Model | None") -> bool:
        """Load what any process has written or removed. Return whether more vectors remain."""
        key = scope_key(db, self._scope)
        last, removals = passages.counters(db, key)
        if key != self._key:
            self._reset(db, key, removals)
        elif removals != self._removals:
            self._apply_removals(db, removals)
        if self._index.refresh(last):
            self._exchanges = None
            self._load_corrections(db)
        return model is not None and self._vectors.load(db, model.id)

    def read_ahead(self, db: Connection, model: "Model | None") -> bool:
        """Preload a small part of the indexes for later queries. Return whether more remains."""
        has_more = self.refresh(db, model)
        self._exchanges = self._exchanges or Exchanges(self._index)
        return has_more or self._index.read_ahead()

    def _apply_removals(self, db: Connection, removals: int) -> None:
        removed = passages.removed_between(db, self._index.scope, self._removals, removals)
        if removed is None:
            self._reset(db, self._index.scope, removals)
            return
        self._index.remove(removed)
        self._vectors.remove(removed)
        self._exchanges = None
        self._removals, self._correction_count = removals, (-1, -1)
        self._load_corrections(db)

    def _reset(self, db: Connection, key: int, removals: int) -> None:
        self._key, self._index, self._vectors = key, WordIndex(db, key), VectorIndex(key)
        self._removals, self._exchanges = removals, None
        self._corrections, self._overrides = Corrections(()), Overrides()
        self._correction_count = (0, 0)

    def _load_corrections(self, db: Connection) -> None:
        count = memories.count_corrections(db, self._index.scope)
        if count != self._correction_count:
            history = items.correction_history(db, self._scope)
            self._corrections = Corrections(_correction_hits(history))
            parts = [part for hit in self._corrections.current for part in _passages(hit.record)]
            self._overrides = Overrides(parts, history)
            self._correction_count = count

    def _allowed(self, db: Connection, query: Query) -> Array:
        attributes, filter = self._index.attributes, query.filter
        allowed: Array = attributes["number"] > 0
        if not query.cards:
            allowed &= attributes["role"] != ROLES.index("card")
        if filter.since:
            allowed &= attributes["time"] >= to_micros(filter.since)
        if filter.until:
            allowed &= attributes["time"] < to_micros(filter.until)
        if filter.role:
            allowed &= attributes["role"] == ROLES.index(filter.role)
        if filter.session is not None:
            in_session = passages.of_session(db, self._index.scope, filter.session)
            allowed &= np.isin(attributes["number"], in_session)
        return allowed

    def _best(self, db: Connection, ranked: list[int], query: Query) -> dict[str, Hit]:
        """Read passages in order until there is one more hit than the limit, or no more."""
        read: dict[str, Hit] = {}
        texts = {""}  # Blank passages are skipped like duplicates.
        for start in range(0, len(ranked), step := query.limit + 8):
            for span in memories.passage_spans(db, self._scope, ranked[start : start + step]):
                if span[0].item:
                    read |= _item_hits(db, span[0], query, read)
                elif (hit := _passage(*span)).text not in texts:
                    texts.add(hit.text)
                    shown = _with_next_passage(*span) if len(read) < _FULLER_HITS else hit
                    read.setdefault(hit.record.source_id, shown)
            if len(self._current(read, query)) > query.limit:
                break
        return read

    def _corrected(
        self, db: Connection, found: dict[str, Hit], query: Query, model: "Model | None"
    ) -> list[Hit]:
        """Apply the corrections to the hits in `found`, which are keyed by their ids."""
        read = functools.partial(self._read, db)
        meaning_of = functools.partial(self._meaning, db, model)

        def settled_by(correction: Record, change: Change) -> Hit | None:
            hit = last_restatement(self._index, read, meaning_of, correction, change)
            return hit if hit and self._corrections.apply([hit]) == [hit] else None

        return self._overrides.apply(self._current(found, query), query, settled_by)

    def _current(self, found: dict[str, Hit], query: Query) -> list[Hit]:
        # A correction that matched the query shows its matching passage.
        hits = [
            replace(hit, text=found.get(hit.record.source_id, hit).text)
            if hit.record.role == "correction"
            else hit
            for hit in self._corrections.apply(found.values())
        ]
        return self._overrides.without_lookalikes(hits, query)

    def _read(self, db: Connection, numbers: list[int]) -> list[Hit]:
        return [_passage(*span) for span in memories.passage_spans(db, self._scope, numbers)]


def _item_hits(db: Connection, found: Record, query: Query, read: dict[str, Hit]) -> dict[str, Hit]:
    """Return a hit for an item's current version. The first item also brings its main source."""
    item = current(db, found)
    if item.source_id in read or not query.admits(item):
        return {}
    hits = [to_hit(db, item)]
    if not any(hit.record.item for hit in read.values()):
        cited = [record for exchange in items.cited_exchanges(db, item)[:1] for record in exchange]
        parts = [part for record in filter(query.admits, cited) for part in _passages(record)]
        if parts and not any(record.source_id in read for record in cited):
            hits.append(_closest(parts, f"{query.text}\n{item.text}"))
    return {hit.record.source_id: hit for hit in hits}


def _closest(parts: list[Hit], text: str) -> Hit:
    subject = set(analysis.terms(text))
    return max(parts, key=lambda part: len(subject.intersection(analysis.terms(part.text))))


def _passage(record: Record, start: int, stop: int) -> Hit:
    whole = stop - start == len(record.text)
    return Hit(record, record.text if whole else record.text[start:stop].strip())


def _with_next_passage(record: Record, start: int, stop: int) -> Hit:
    _, length = analysis.passages(record.text[stop : stop + 2 * analysis.PASSAGE_CHARS])[0]
    return _passage(record, start, stop + length)


def _passages(record: Record) -> list[Hit]:
    return [_passage(record, *span) for span in analysis.passages(record.text)]


def _correction_hits(records: list[Record]) -> list[Hit]:
    """Make a hit of each record. A correction shows the passage closest to what it supersedes."""
    texts = {record.source_id: record.text for record in records}

    def shown(record: Record) -> Hit:
        parts = _passages(record)
        if len(parts) == 1 or record.supersedes not in texts:
            return parts[0]
        return _closest(parts, texts[record.supersedes])

    return [shown(record) for record in records]
