"""Tombstones as Honcho carries them: in the metadata of sessions that have no messages.

A mirror gets them with its list of sessions, and no reader can mistake them for memories.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from itertools import groupby, islice

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from dsh_honcho import Json, Scope, name_key
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.stamps import Stamp
from dsh_honcho_sdk._store.tombstones import Tombstone

FORMAT_METADATA = {"format": "deepseek-honcho/tombstones-v1"}
_BATCH = 200


class _TombstoneFields(BaseModel):
    model_config = ConfigDict(defer_build=True, str_max_length=1024)

    source_id: str = Field(min_length=1)
    trace: str = Field(pattern="^([0-9a-f]{32})?$")
    supersedes: str | None = None
    session: str | None = None
    created_at: AwareDatetime | None = None
    delivery_id: str | None = None


def batches(tombstones: Iterable[Tombstone]) -> Iterator[list[Tombstone]]:
    """Split tombstones, sorted by scope, into batches that each fit one Honcho session."""
    for _, of_scope in groupby(tombstones, key=lambda each: each.scope):
        while batch := list(islice(of_scope, _BATCH)):
            yield batch


def session_id(tombstones: Sequence[Tombstone]) -> str:
    """Derive the session id from a batch's content, so that sending it is idempotent."""
    scope = tombstones[0].scope
    names = ["tombstones", scope.human, scope.project, *(each.source_id for each in tombstones)]
    return "dsh_" + name_key("\n".join(names))


def to_session(tombstones: Sequence[Tombstone], stamp: Stamp) -> Json:
    """Return the request that creates the session of one scope's tombstones."""
    entries = [
        {
            "source_id": each.source_id,
            "trace": each.trace.hex(),
            "supersedes": each.supersedes,
            "session": each.session,
            "created_at": each.created_at and each.created_at.isoformat(),
            "delivery_id": each.delivery_id,
        }
        for each in tombstones
    ]
    metadata = FORMAT_METADATA | messages.owner(tombstones[0].scope) | stamp.metadata()
    return {"id": session_id(tombstones), "metadata": metadata | {"tombstones": entries}}


def carries_tombstones(session: Json) -> bool:
    return bool(FORMAT_METADATA.items() <= session["metadata"].items())


def to_tombstones(scope: Scope, session: Json) -> list[Tombstone]:
    """Read the tombstones of a listed session of `scope`, leaving out any that is malformed."""
    entries, found = session["metadata"].get("tombstones"), []
    for raw in entries if isinstance(entries, list) else ():
        with suppress(ValidationError, OverflowError):
            entry = _TombstoneFields.model_validate(raw)
            fields: Json = entry.model_dump() | {
                "trace": bytes.fromhex(entry.trace),
                "created_at": entry.created_at and entry.created_at.astimezone(UTC),
            }
            found.append(Tombstone(scope, **fields))
    return found
