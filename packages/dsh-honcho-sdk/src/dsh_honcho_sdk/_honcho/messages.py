"""Converts records to Honcho's messages, and back."""

import hashlib
import re
from dataclasses import asdict
from datetime import UTC
from typing import Literal

import orjson
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from dsh_honcho import FORMAT, DigestItem, Id, Json, Record, Role, Scope, is_id, name_key

# Honcho's tokenizer fails on these special tokens. A space after `<` makes one harmless.
_TOKEN = r"( *\|(?:endoftext|endofprompt|fim_prefix|fim_middle|fim_suffix)\|>)"
_SPECIAL_TOKEN, _DEFUSED = re.compile(f"<{_TOKEN}"), re.compile(f"< {_TOKEN}")
_MAX_CONTENT = 25_000
_LOOKALIKE = "\u2039"
"""Takes the place of `<` where the added spaces would make a message too long."""


def defuse(text: str) -> str:
    return _SPECIAL_TOKEN.sub(r"< \1", text)


def _encode(text: str) -> tuple[str, Json]:
    """Return a message's content, and any metadata that is needed to restore `text` from it."""
    if len(content := defuse(text)) <= _MAX_CONTENT:
        return content, {}
    offsets = [token.start() for token in _SPECIAL_TOKEN.finditer(text)]
    return _SPECIAL_TOKEN.sub(rf"{_LOOKALIKE}\1", text), {"defused_at": offsets}


def _decode(content: str, defused_at: list[int] | None) -> str:
    if defused_at is None:
        return _DEFUSED.sub(r"<\1", content)
    offsets = set(defused_at)
    return re.sub(_LOOKALIKE, lambda mark: "<" if mark.start() in offsets else mark[0], content)


def fingerprint(record: Record) -> str:
    """Hash the content of a record, to tell a copy from another record with the same id."""
    said = [record.source_id, record.role, record.created_by_peer, record.supersedes, record.text]
    return hashlib.sha256(orjson.dumps([*said, record.item] if record.item else said)).hexdigest()


def owner(scope: Scope) -> Json:
    """Return the metadata that marks a session or a message as belonging to `scope`."""
    return {"human_peer_id": scope.human, "project_id": scope.project}


def owned_by(scope: Scope, item: Json) -> bool:
    return all(item["metadata"].get(key) == value for key, value in owner(scope).items())


def scope_name(scope: Scope) -> str:
    """Name the Honcho scope that limits the profile of the user to one project."""
    return scope.project if len(scope.project) <= 90 else name_key(scope.project)


def to_message(record: Record, *, observe_assistant: bool) -> Json:
    """Return the Honcho message that carries `record`."""
    content, encoding = _encode(record.text)
    message: Json = {
        "peer_id": record.created_by_peer,
        "content": content,
        "created_at": record.created_at.isoformat(),
        "metadata": {
            "format": FORMAT,
            **owner(record.scope),
            "dsh_session_id": record.session,
            "role": record.role,
            "observer": record.observer,
            "source_id": record.source_id,
            "delivery_id": record.delivery_id,
            "fingerprint": fingerprint(record),
            **({"supersedes": record.supersedes} if record.supersedes else {}),
            **({"item": asdict(record.item)} if record.item else {}),
            **encoding,
        },
    }
    return message | reasoning(record, observe_assistant)


def reasoning(record: Record, observe_assistant: bool) -> Json:
    """Return the message fields that stop Honcho from deriving facts from the agent's words."""
    observed = record.by_human or (record.role == "assistant" and observe_assistant)
    return {} if observed else {"configuration": {"reasoning": {"enabled": False}}}


class _Metadata(BaseModel):
    model_config = ConfigDict(defer_build=True, str_min_length=1, str_max_length=1024)

    format: Literal["deepseek-honcho/v1"]
    dsh_session_id: str
    role: Role
    observer: Id
    source_id: str
    delivery_id: str = Field(pattern="^[0-9a-f]{64}$")
    supersedes: str | None = None
    defused_at: list[int] | None = None
    item: DigestItem | None = None


class _Message(BaseModel):
    model_config = ConfigDict(defer_build=True)

    peer_id: Id
    content: str
    created_at: AwareDatetime
    metadata: _Metadata


def scope_of(workspace: str, item: Json) -> Scope | None:
    """Return the scope that a session or a message says it belongs to, if it names one."""
    match item["metadata"]:
        case {"human_peer_id": str(human), "project_id": str(project)}:
            return Scope(workspace, human, project) if is_id(human) and is_id(project) else None
        case _:
            return None


def to_own_record(workspace: str, item: Json) -> Record | None:
    """Read a message of any scope, unless another tool wrote it."""
    scope = scope_of(workspace, item)
    return to_record(scope, item) if scope else None


def to_record(scope: Scope, item: Json) -> Record | None:
    """Convert a message to a record, or return None unless we wrote it for `scope`.

    The scope is checked here because the server's filters cannot be relied on.
    """
    if not owned_by(scope, item) or item.get("workspace_id", scope.workspace) != scope.workspace:
        return None
    try:
        message = _Message.model_validate(item)
        created_at = message.created_at.astimezone(UTC)
    except (ValidationError, OverflowError):
        return None
    metadata = message.metadata
    if (metadata.role == "digest") != bool(metadata.item and metadata.item.sources):
        return None
    return Record(
        scope=scope,
        session=metadata.dsh_session_id,
        source_id=metadata.source_id,
        delivery_id=metadata.delivery_id,
        role=metadata.role,
        text=_decode(message.content, metadata.defused_at),
        created_at=created_at,
        created_by_peer=message.peer_id,
        observer=metadata.observer,
        supersedes=metadata.supersedes,
        item=metadata.item,
    )
