"""The record of what a run may create in Honcho, written before any of it exists."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from dsh_honcho import InputError, Json, StorageError, make_private_folder, publish
from evaluation.live.server import Server

PREFIX = "dsh_synthetic_eval_"
EVALUATION = "live-resource-manifest.json"
ARTIFACT = "live-artifact-manifest.json"

_Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class Manifest(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    format: Literal[1] = 1
    run_id: _Id
    server: str
    """A digest of the address: on any other server the workspaces would merely seem absent."""
    workspaces: list[_Id] = Field(min_length=1)
    created_at: datetime
    seeded_at: datetime | None = None
    attempts: int = Field(default=0, ge=0, le=10_000)
    """How many were begun, so that one which crashed or was deleted still counts."""
    cleanup_required: bool = True
    cleanup_started_at: datetime | None = None
    deletion_accepted_at: datetime | None = None
    absence_verified_at: datetime | None = None

    @property
    def marks(self) -> Json:
        """The metadata by which cleanup knows a workspace of this run."""
        return {"owner": "dsh-honcho-live-evaluation", "run_id": self.run_id}

    @classmethod
    def begin(cls, file: Path, server: Server, *names: str) -> Self:
        """Write the manifest of a new run with a workspace for each of `names`."""
        if (earlier := cls.load(file, server=None)) and earlier.cleanup_required:
            raise InputError(
                "cleanup_required",
                f"{file.name} lists workspaces that have not been cleaned up.",
                "Run `nox -s cleanup-live` first.",
            )
        run_id = uuid4().hex[:16]
        workspaces = [f"{PREFIX}{run_id}_{name}" for name in names]
        server.workspace(workspaces[0])  # A wrong address or key leaves nothing to clean up.
        manifest = cls(
            run_id=run_id, server=_digest(server), workspaces=workspaces, created_at=now()
        )
        manifest.save(file)
        return manifest

    @classmethod
    def load(cls, file: Path, server: Server | None) -> Self | None:
        """Read a manifest, if there is one. Until it is cleaned up, it must be of `server`."""
        if not file.exists():
            return None
        try:
            manifest = cls.model_validate_json(file.read_text(encoding="utf-8-sig"))
        except (ValidationError, UnicodeError):
            raise StorageError(
                "invalid_manifest",
                f"{file.name} is damaged, or is not UTF-8 JSON of format 1.",
                f"Restore it, or delete it and the run's {PREFIX}* workspaces by hand.",
            ) from None
        if server and manifest.cleanup_required and manifest.server != _digest(server):
            raise InputError(
                "other_server",
                f"{file.name} was written for another server.",
                "Set HONCHO_BASE_URL as it was for that run.",
            )
        return manifest

    def save(self, file: Path) -> None:
        write_json(file, self.model_dump(mode="json", by_alias=True))


def write_json(file: Path, content: Json) -> None:
    make_private_folder(file.parent)
    publish(file, json.dumps(content, indent=2).encode() + b"\n")


def now() -> datetime:
    return datetime.now(UTC)


def _digest(server: Server) -> str:
    return hashlib.sha256(server.url.encode()).hexdigest()
