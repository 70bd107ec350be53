"""How corrections change what a search returns. Every provider applies the same rule."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from dsh_honcho._memory import Hit
from dsh_honcho._records import Record
from dsh_honcho._rivals import unreplaced

_MAX_BENEATH = 4
_MAX_NEWER_SIBLINGS = 3


class Corrections:
    """Applies the corrections of one scope to search results.

    A corrected note is hidden, and its corrections are shown instead, newest first. A correction
    can itself be corrected, and only the end of such a chain is shown. If a note has several
    corrections, all are shown unless a later one clearly changes the same fact.

    A corrected turn may hold other facts, so it is still shown, beneath its newest correction. The
    same goes for a digest item that cites the turn.
    """

    def __init__(self, history: Iterable[Hit]) -> None:
        """`history` holds every correction, and every memory that a correction supersedes.

        For a corrected turn, include both prompt and reply: a digest item may cite just one.
        """
        oldest_first = sorted(history, key=lambda hit: hit.record.created_at)
        records = {hit.record.source_id: hit.record for hit in oldest_first}
        replaces: dict[str, str] = {}
        self._of_turn: defaultdict[str, list[str]] = defaultdict(list)
        self._corrected_texts: dict[str, tuple[Record, datetime]] = {}
        self._deliveries = {id_: each.delivery_id for id_, each in records.items() if each.is_turn}
        for source_id, record in records.items():
            if record.role != "correction":
                continue
            target = records.get(record.supersedes or "")
            if target is not None:
                self._corrected_texts[target.text] = target, record.created_at
            if target is not None and target.is_turn:
                self._of_turn[target.delivery_id].insert(0, source_id)
            elif record.supersedes is not None:
                replaces[source_id] = record.supersedes
        self._origins = _origins(replaces)
        # Follow `supersedes` and not the times, because a machine's clock may have been behind.
        replaced = set(replaces.values())
        families: defaultdict[str, list[Hit]] = defaultdict(list)
        for hit in reversed(oldest_first):
            if hit.record.role == "correction":
                families[self._origin(hit.record.source_id)].append(hit)
        self._standing: dict[str, list[Hit]] = {}
        for origin, family in families.items():
            # If corrections supersede each other in a cycle, the newest one is used.
            ends = [hit for hit in family if hit.record.source_id not in replaced] or family[:1]
            self._standing[origin] = _without_rivals(ends, origin, records)

    @property
    def current(self) -> list[Hit]:
        """The corrections that nothing has replaced."""
        return [hit for standing in self._standing.values() for hit in standing]

    def apply(self, hits: Iterable[Hit]) -> list[Hit]:
        """Replace each corrected hit with its current corrections. No memory is listed twice."""
        shown: dict[str, Hit] = {}
        for hit in map(self._as_corrected, hits):
            overriding = [
                current
                for delivery in self._source_deliveries(hit.record)
                for source_id in self._of_turn.get(delivery, ())
                for current in self._standing[self._origin(source_id)]
            ]
            kept = [
                shown.setdefault(current.record.source_id, current)
                for current in overriding or self._current(hit)
            ]
            if overriding:
                above = kept[0]
                beneath = tuple(dict.fromkeys((*above.corrected, hit)))[:_MAX_BENEATH]
                # The corrections join the turn's group, since the rest of the group relies on them.
                for each in (replace(above, corrected=beneath), *kept[1:]):
                    shown[each.record.source_id] = replace(each, group=hit.group or each.group)
        return list(shown.values())

    def _source_deliveries(self, record: Record) -> list[str]:
        """List the deliveries whose corrections apply to `record`.

        For a digest item these are the turns that it cites, unless it has been corrected itself.
        """
        if record.item is None or record.source_id in self._standing:
            return [record.delivery_id]
        return [self._deliveries[id_] for id_ in record.item.sources if id_ in self._deliveries]

    def _as_corrected(self, hit: Hit) -> Hit:
        """Treat an exact copy of a corrected memory as that memory, if the correction is newer."""
        if hit.record.role != "correction" and hit.record.text in self._corrected_texts:
            target, corrected_at = self._corrected_texts[hit.record.text]
            if hit.record.created_at < corrected_at:
                return replace(hit, record=target)
        return hit

    def _current(self, hit: Hit) -> list[Hit]:
        standing = self._standing.get(self._origin(hit.record.source_id), [hit])
        for at, current in enumerate(standing):
            # Put only a few newer corrections before the hit, so that it stays within the limit.
            if current.record == hit.record:
                return [*standing[: min(at, _MAX_NEWER_SIBLINGS)], hit, *standing[at + 1 :]]
        return standing

    def _origin(self, source_id: str) -> str:
        return self._origins.get(source_id, source_id)


def _without_rivals(ends: list[Hit], origin: str, records: dict[str, Record]) -> list[Hit]:
    """Drop each correction in `ends` for which a later one changes the same fact.

    `ends` are the last corrections of all chains that start at the memory `origin`.
    """
    if len(ends) == 1:
        return ends
    siblings: defaultdict[str, list[Hit]] = defaultdict(list)
    for hit in ends:
        siblings[hit.record.supersedes or origin].append(hit)
    standing = {
        hit.record.source_id
        for parent, children in siblings.items()
        for hit in unreplaced(records[parent].text if parent in records else "", children)
    }
    ends = [hit for hit in ends if hit.record.source_id in standing]
    return list(unreplaced(records[origin].text, ends)) if origin in records else ends


def _origins(replaces: dict[str, str]) -> dict[str, str]:
    """Map each id to the start of its chain. Imported corrections can form a cycle."""
    origins: dict[str, str] = {}
    for source_id in replaces:
        chain = set()
        while source_id in replaces and source_id not in chain and source_id not in origins:
            chain.add(source_id)
            source_id = replaces[source_id]
        origins.update(dict.fromkeys(chain, origins.get(source_id, source_id)))
    return origins
