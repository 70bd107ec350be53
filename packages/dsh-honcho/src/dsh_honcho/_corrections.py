"""How corrections change what a search returns. Every provider applies the same rule."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from dsh_honcho._memory import Hit
from dsh_honcho._records import Record

_MAX_BENEATH = 4


class Corrections:
    """The corrections of one scope.

    A note has one current version: the newest correction that descends from it. A turn may hold
    several facts, so each correction of it stands, and the turn is shown beneath the newest.
    """

    def __init__(self, history: Iterable[Hit]) -> None:
        """`history` holds every correction and every memory that one supersedes, as written."""
        oldest_first = sorted(history, key=lambda hit: hit.record.created_at)
        records = {hit.record.source_id: hit.record for hit in oldest_first}
        replaces: dict[str, str] = {}
        self._of_turn: defaultdict[str, list[str]] = defaultdict(list)
        self._corrected_texts: dict[str, tuple[Record, datetime]] = {}
        for source_id, record in records.items():
            target = records.get(record.supersedes or "")
            if target is not None:
                self._corrected_texts[target.text] = target, record.created_at
            if target is not None and target.is_turn:
                self._of_turn[target.delivery_id].insert(0, source_id)
            elif record.supersedes is not None:
                replaces[source_id] = record.supersedes
        self._origins = _origins(replaces)
        # A correction beats what it supersedes even if its machine's clock was behind.
        replaced = set(replaces.values())
        self._latest = {
            self._origin(hit.record.source_id): hit
            for hit in sorted(oldest_first, key=lambda hit: hit.record.source_id not in replaced)
            if hit.record.role == "correction"
        }

    @property
    def current(self) -> list[Hit]:
        """The corrections that nothing has replaced."""
        return list(self._latest.values())

    def apply(self, hits: Iterable[Hit]) -> list[Hit]:
        """Put the latest correction in the place of each corrected hit, and list each once."""
        shown: dict[str, Hit] = {}
        for hit in map(self._as_corrected, hits):
            overriding = [
                self._latest[self._origin(source_id)]
                for source_id in self._of_turn.get(hit.record.delivery_id, ())
            ]
            kept = [
                shown.setdefault(current.record.source_id, current)
                for current in overriding or [self._current(hit)]
            ]
            if overriding:
                above = kept[0]
                beneath = tuple(dict.fromkeys((*above.corrected, hit)))[:_MAX_BENEATH]
                shown[above.record.source_id] = Hit(above.record, above.text, beneath)
        return list(shown.values())

    def _as_corrected(self, hit: Hit) -> Hit:
        """A correction names one copy of a text, but holds for all that came before it."""
        if hit.record.role != "correction" and hit.record.text in self._corrected_texts:
            target, corrected_at = self._corrected_texts[hit.record.text]
            if hit.record.created_at < corrected_at:
                return Hit(target, hit.text)
        return hit

    def _current(self, hit: Hit) -> Hit:
        latest = self._latest.get(self._origin(hit.record.source_id), hit)
        return hit if latest.record == hit.record else latest

    def _origin(self, source_id: str) -> str:
        return self._origins.get(source_id, source_id)


def _origins(replaces: dict[str, str]) -> dict[str, str]:
    """Map each id to the start of its chain. Imported corrections can form a ring."""
    origins: dict[str, str] = {}
    for source_id in replaces:
        chain = set()
        while source_id in replaces and source_id not in chain and source_id not in origins:
            chain.add(source_id)
            source_id = replaces[source_id]
        origins.update(dict.fromkeys(chain, origins.get(source_id, source_id)))
    return origins
