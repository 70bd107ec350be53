"""Knowing an imported memory again after its human has changed ids.

A derived `source_id` depends on the workspace and the human, and a memory keeps it when `sweep` or
`sync --adopt` moves it. So an import gives a memory the id under which the store first knew it.
Whether the move comes before or after the import, the two are then one memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Record, Scope, source_id
from dsh_honcho_sdk._store import ledger, memories, scopes, tombstones


class EarlierIds:
    """For one import. `folds` are the aliases, whose memory `sweep` may have copied from Honcho."""

    def __init__(self, folds: Mapping[str, str]) -> None:
        self._folds = folds
        self._stored: list[Scope] | None = None
        self._others: dict[Scope, list[Scope]] = {}

    def restore(
        self, db: Connection, records: tuple[Record, ...], keys: Sequence[str | None]
    ) -> tuple[Record, ...]:
        """Give one delivery as it was first known. A record without a key came with its own id."""
        scope = records[0].scope
        if not (any(keys) and (others := self._others_of(db, scope))):
            return records
        for earlier in (scope, *others):
            renamed = [
                replace(r, source_id=source_id(earlier, r.session, key, r.role)) if key else r
                for r, key in zip(records, keys, strict=True)
            ]
            delivery = scopes.rescoped(renamed, scope)
            if any(
                key and _is_known(db, r, earlier) for r, key in zip(delivery, keys, strict=True)
            ):
                return delivery
        return records

    def _others_of(self, db: Connection, scope: Scope) -> list[Scope]:
        if self._stored is None:
            self._stored = [Scope(*ids) for _, *ids in db.execute(memories.SCOPES)]
        if scope not in self._others:
            aliased = [
                replace(scope, human=a) for a, to in self._folds.items() if to == scope.human
            ]
            self._others[scope] = [
                other
                for other in dict.fromkeys([*self._stored, *aliased])
                if other.project == scope.project and other != scope
            ]
        return self._others[scope]


def _is_known(db: Connection, record: Record, earlier: Scope) -> bool:
    return (
        any(memories.has(db, scope, record.source_id) for scope in {record.scope, earlier})
        or ledger.knows(db, record.delivery_id)  # All there is with localStore = false.
        or tombstones.covers(db, record)
    )
