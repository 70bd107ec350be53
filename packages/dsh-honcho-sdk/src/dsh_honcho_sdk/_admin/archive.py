"""History in bulk: many drafts in, and all of a project's records out."""

from collections.abc import AsyncIterator
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import (
    ConfigError,
    EventLog,
    Record,
    Scope,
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
            ids = await read(_ids, workspace, project)
            for start in range(0, len(ids), _PAGE):
                for record in await read(_page, workspace, project, ids[start : start + _PAGE]):
                    yield record
            for tombstone in await read(tombstones.of_project, workspace, project):
                yield tombstone


_OF_PROJECT = "m.scope = s.id AND s.workspace = ? AND s.project = ? AND m.role != 'card'"


def _ids(db: Connection, workspace: str, project: str) -> list[int]:
    select = f"SELECT m.id FROM scopes s CROSS JOIN memories m ON {_OF_PROJECT} ORDER BY m.id"
    return [id_ for (id_,) in db.execute(select, (workspace, project))]


def _page(db: Connection, workspace: str, project: str, ids: list[int]) -> list[Record]:
    rows = db.execute(
        f"SELECT s.human, {memories.COLUMNS} FROM json_each(?) wanted"
        " CROSS JOIN memories m ON m.id = wanted.value"
        f" CROSS JOIN scopes s ON {_OF_PROJECT} ORDER BY wanted.key",
        (str(ids), workspace, project),
    )
    return [memories.to_record(Scope(workspace, human, project), row) for human, *row in rows]
