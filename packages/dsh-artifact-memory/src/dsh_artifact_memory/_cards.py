"""The experiment card: a JSON file that describes an artifact and how it was computed."""

import base64
import json
import re
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from dsh_artifact_memory._safe_open import open_regular_file
from dsh_honcho import HOW_TO_UPGRADE, Json, Scope, StorageError, b32, name_key

ARTIFACT_ID = re.compile(r"art_[a-z2-7]{52}")
EXPERIMENT_ID = re.compile(r"exp_[a-z2-7]{52}")
SCHEMA_VERSION = 1
DISPLAY_FIELDS = {
    "title": "Experiment card",
    "summary": "Summary",
    "source": "Source",
    "source_version": "Source version",
    "media_type": "Media type",
    "tags": "Tags",
    "shape": "Shape",
    "columns": "Columns",
}
"""The fields that describe a card to the model, and the label of each in the card's text."""

_MAX_CARD_BYTES = 1024 * 1024

Flaw = Literal["damaged_card", "unknown_format", "foreign_card"]
_FLAWS: dict[Flaw, tuple[str, str]] = {
    "damaged_card": ("is damaged", "Record the result again, or restore the card from a backup."),
    "unknown_format": ("has a format that this version does not know", HOW_TO_UPGRADE),
    "foreign_card": ("belongs to another project", "Move it back to that project's folder."),
}


class BadCard(StorageError):
    """A card file that cannot be trusted."""

    def __init__(self, flaw: Flaw, detail: str = "") -> None:
        why, next_step = _FLAWS[flaw]
        super().__init__(flaw, f"The experiment's card {why}{detail}.", next_step)


class _Stored(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True
    )


class Holder(_Stored):
    """A user for whom the experiment was recorded. Only its holders can find or resolve it."""

    workspace: str
    human: str
    session: str
    recorded_at: AwareDatetime
    shared: bool
    """Whether Honcho was on when it was recorded. If not, only the user can upload the card."""


class Card(_Stored):
    """The description of one experiment, which names its artifact by digest."""

    schema_version: int = SCHEMA_VERSION
    experiment_id: str
    project_id: str
    artifact_id: str = Field(pattern=rf"^{ARTIFACT_ID.pattern}$")
    size: int = Field(alias="bytes", ge=0)
    query_fingerprint: str
    title: str
    summary: str
    source: str
    source_version: str
    media_type: str | None = None
    tags: list[str] = []
    shape: str | list[int] | dict[str, int] | None = None
    columns: list[str] = []
    holders: tuple[Holder, ...] = Field(min_length=1)

    @property
    def sha256(self) -> str:
        return base64.b32decode(self.artifact_id.removeprefix("art_").upper() + "====").hex()

    def description(self) -> Json:
        """Return the `DISPLAY_FIELDS` that have a value."""
        fields = self.model_dump(include=set(DISPLAY_FIELDS))
        return {name: value for name, value in fields.items() if value}

    def holder(self, scope: Scope) -> Holder | None:
        who = scope.workspace, scope.human
        return next((h for h in self.holders if (h.workspace, h.human) == who), None)

    def replacing(self, old: Self, scope: Scope) -> Self:
        """Return the card to store in place of `old`, or `old` itself if nothing is new."""
        (new,), earlier = self.holders, old.holder(scope)
        is_same = (self.description(), self.size) == (old.description(), old.size)
        if is_same and earlier and (earlier.shared or not new.shared):
            return old
        others = [holder for holder in old.holders if holder is not earlier]
        return self.model_copy(update={"holders": (*others, new)})

    def to_bytes(self) -> bytes:
        return f"{self.model_dump_json(by_alias=True, indent=2)}\n".encode()


def artifact_id(digest: bytes) -> str:
    return f"art_{b32(digest)}"


def experiment_id(project: str, artifact: str, fingerprint: str, source_version: str) -> str:
    identity = {
        "artifactId": artifact,
        "projectId": project,
        "queryFingerprint": fingerprint,
        "schemaVersion": SCHEMA_VERSION,
        "sourceVersion": source_version,
    }
    compact = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"exp_{name_key(compact)}"


def is_unknown(version: str) -> bool:
    return version.strip().casefold() == "unknown"


def read_card(path: Path, project: str) -> Card | None:
    """Read a card of `project`, if there is one. Its file name must match its content."""
    try:
        with open_regular_file(path) as file:
            fields = json.loads(file.read(_MAX_CARD_BYTES))
        version = fields["schemaVersion"]
        if isinstance(version, int) and version != SCHEMA_VERSION:
            raise BadCard("unknown_format", f" (schemaVersion {version})")
        card = Card.model_validate(fields)
        identity = card.project_id, card.artifact_id, card.query_fingerprint, card.source_version
        is_consistent = path.stem == card.experiment_id == experiment_id(*identity)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        raise BadCard("damaged_card") from None
    if card.project_id != project:
        raise BadCard("foreign_card")
    if not is_consistent or card.schema_version != SCHEMA_VERSION:
        raise BadCard("damaged_card")
    return card
