"""Recognizes an imported memory after its user's workspace or peer id has changed.

A derived `source_id` depends on the workspace and the human, and a memory keeps it when `sweep` or
`sync --adopt` moves it. So an import gives a memory the id under which the store first knew it.
Whether the move comes before or after the import, the two are then one memory. A memory that was
moved on another machine, under ids that this store never had, is recognized by its twin: a stored
memory with the same session, role, time and text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Record, Scope, source_id
from dsh_honcho_sdk._store import ledger, memories, scopes, tombstones
from dsh_honcho_sdk._store.keys import all_scopes, is_derived
from dsh_honcho_sdk._store.twins import Twins


class EarlierIds:
    """Restores earlier ids during one import. `folds` maps each alias to its canonical peer."""

    def __init__(self, folds: Mapping[str, str]) -> None:
        self._folds = folds
        self._claimed: set[tuple[Scope, str]] = set()
        """The ids that this import has used. A row that really repeats must not reuse one."""
        self._twins = Twins()
        self._stored: list[Scope] | None = None
        self._others: dict[Scope, list[Scope]] = {}

    def restore(
        self, db: Connection, records: tuple[Record, ...], keys: Sequence[str | None]
    ) -> tuple[Record, ...]:
        """Return a delivery's records with the ids that this store first gave them.

        `keys` has the key from which each id was derived, or None for a record with its own id.
        """
        records = self._under_earlier_scope(db, records, keys)
        scope = records[0].scope
        ids = [self._id_of_twin(db, record, key) for record, key in zip(records, keys, strict=True)]
        self._claimed.update((scope, id_) for id_ in ids)
        renamed = [replace(r, source_id=id_) for r, id_ in zip(records, ids, strict=True)]
        return records if list(records) == renamed else scopes.rescoped(renamed, scope)

    def _id_of_twin(self, db: Connection, record: Record, key: str | None) -> str:
        scope, id_ = record.scope, record.source_id
        is_known = memories.has(db, scope, id_) or tombstones.has(db, scope, id_)
        if is_known or not (key or is_derived(id_)):
            return id_
        ids = (twin.source_id for twin in self._twins.take(db, record))
        return next((i for i in ids if is_derived(i) and (scope, i) not in self._claimed), id_)

    def _under_earlier_scope(
        self, db: Connection, records: tuple[Record, ...], keys: Sequence[str | None]
    ) -> tuple[Record, ...]:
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
            self._stored = list(all_scopes(db).values())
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
        # With localStore = false, only the ledger remembers it.
        or ledger.knows(db, record.delivery_id)
        or tombstones.covers(db, record)
    )
