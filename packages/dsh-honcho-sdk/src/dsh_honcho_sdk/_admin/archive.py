"""Bulk import and export."""

from collections.abc import AsyncIterator

from dsh_honcho import ArtifactAdmin, ConfigError, Draft, Record
from dsh_honcho_sdk._admin.intake import Intake, Report
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._store import memories, tombstones
from dsh_honcho_sdk._store.repair import Owner, reading_around_damage
from dsh_honcho_sdk._store.tombstones import Tombstone

_PAGE = 500


class Archive:
    """Starts imports, and reads all of a project's memories for export."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def intake(
        self,
        report: Report,
        *,
        dry_run: bool = False,
        upload: bool = False,
        artifacts: ArtifactAdmin | None = None,
    ) -> Intake:
        """Start an import. It queues nothing for Honcho without `upload`."""
        parts = self._parts
        destination = parts.honcho().endpoint.destination if upload else None
        if not (parts.retention.has_local_copy or upload):
            raise ConfigError(
                "upload_needed",
                "With localStore = false, imported memories can be kept only in Honcho.",
                "Add --upload to send them there.",
            )
        return Intake(parts, report, artifacts, destination, dry_run)

    async def has_seen(self, draft: Draft) -> bool:
        """Return whether any of `draft` was stored before, even if it is now moved or forgotten."""
        trial = self.intake(lambda *_: None, dry_run=True, upload=self._parts.remote is not None)
        await trial.add(draft)
        await trial.flush()
        return any(counts["known"] or counts["forgotten"] for counts in trial.counts.values())

    async def export(self, workspace: str, project: str) -> AsyncIterator[Record | Tombstone]:
        """Yield a project's memories, in order of insertion, and then its tombstones.

        It covers all peers, and leaves out cards. A damaged store yields what can be read, and then
        raises `StorageError`.
        """
        owner = Owner(workspace, self._parts.admission.identity.user, [project])
        async with reading_around_damage(self._parts.local.database, owner) as read:
            ids = await read(memories.project_row_ids, workspace, project)
            for start in range(0, len(ids), _PAGE):
                page = ids[start : start + _PAGE]
                for record in await read(memories.project_rows, workspace, project, page):
                    yield record
            for tombstone in await read(tombstones.of_project, workspace, project):
                yield tombstone
