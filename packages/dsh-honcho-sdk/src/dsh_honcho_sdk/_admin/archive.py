"""History in bulk: many drafts in, and all of a project's records out."""

from collections.abc import AsyncIterator
from dataclasses import replace

from dsh_honcho import (
    ConfigError,
    EventLog,
    Record,
)
from dsh_honcho_sdk._admin.earlier import EarlierIds
from dsh_honcho_sdk._admin.intake import BatchWriter, Intake, Report
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._store import memories, tombstones
from dsh_honcho_sdk._store.repair import Owner, reading_around_damage
from dsh_honcho_sdk._store.tombstones import Tombstone

_PAGE = 500


class Archive:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._admission, self._database = parts, parts.admission, parts.local.database

    def intake(self, report: Report, *, dry_run: bool = False, upload: bool = False) -> Intake:
        """Start an import. It queues nothing for Honcho without `upload`."""
        parts = self._parts
        destination = parts.honcho().endpoint.destination if upload else None
        if not (parts.retention.mirrors or upload):
            raise ConfigError(
                "upload_needed",
                "With localStore = false, imported memories can be kept only in Honcho.",
                "Add --upload to send them there.",
            )
        admission = replace(self._admission, events=EventLog()) if dry_run else self._admission
        writer = BatchWriter(parts, EarlierIds(admission.identity.folds()), destination, dry_run)
        return Intake(admission, parts.local, writer, report)

    async def records(self, workspace: str, project: str) -> AsyncIterator[Record]:
        """Give the memories of `export`, without its tombstones."""
        async for row in self.export(workspace, project):
            if isinstance(row, Record):
                yield row

    async def export(self, workspace: str, project: str) -> AsyncIterator[Record | Tombstone]:
        """Give a project's memories, in order of insertion, and then its tombstones.

        It covers all peers, and leaves out cards. A damaged store gives what can be read, and then
        raises `StorageError`.
        """
        owner = Owner(workspace, self._admission.identity.user, [project])
        async with reading_around_damage(self._database, owner) as read:
            ids = await read(memories.project_row_ids, workspace, project)
            for start in range(0, len(ids), _PAGE):
                page = ids[start : start + _PAGE]
                for record in await read(memories.project_rows, workspace, project, page):
                    yield record
            for tombstone in await read(tombstones.of_project, workspace, project):
                yield tombstone
