"""A provider that keeps everything in a list."""

import re
from dataclasses import replace

from dsh_honcho import (
    Admission,
    Corrections,
    Draft,
    Found,
    Hit,
    InputError,
    Query,
    Receipt,
    Record,
    Scope,
    Status,
)


class FakeMemory:
    """An in-memory `Memory` for tests. It ranks by shared words, and needs no file or server."""

    def __init__(self, admission: Admission | None = None) -> None:
        self._admission = admission or Admission()
        self.records: list[Record] = []
        """Everything that was written, oldest first."""

    async def prepare(self, scope: Scope) -> None:
        """Do nothing, since there is no index to load."""

    async def write(self, draft: Draft) -> Receipt:
        receipt = self._admission.admit(draft)
        known = {record.source_id: record for record in self._within(draft.scope)}
        if any(part.supersedes and part.supersedes not in known for part in draft.parts):
            raise InputError("unknown_source_id", "No memory of this project has that id.")
        self.records += [record for record in receipt.records if record.source_id not in known]
        return replace(receipt, records=tuple(known.get(r.source_id, r) for r in receipt.records))

    async def search(self, scope: Scope, query: Query) -> Found:
        words = _words(query.text)
        matches = [
            record
            for record in reversed(self._within(scope))
            if words & _words(record.text) and query.admits(record)
        ]
        matches.sort(key=lambda r: (r.role != "correction", -len(words & _words(r.text))))
        corrections = Corrections(Hit(record, record.text) for record in self._within(scope))
        hits = corrections.apply(Hit(record, record.text) for record in matches)
        return Found(tuple(hits[: query.limit]), truncated=len(hits) > query.limit)

    async def status(self, scope: Scope) -> Status:
        times = [record.created_at for record in self._within(scope)]
        return Status(memories=len(times), last_write_at=max(times, default=None))

    def _within(self, scope: Scope) -> list[Record]:
        resolved = self._admission.identity.scope(scope)
        return [record for record in self.records if record.scope == resolved]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.casefold()))
