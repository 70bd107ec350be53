"""Derives ids from the source's own ids, never from text, so that writes are idempotent."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable

from dsh_honcho._scope import Scope

FORMAT = "deepseek-honcho/v1"


def b32(digest: bytes) -> str:
    """Encode a digest in lower-case RFC 4648 base32, without padding."""
    return base64.b32encode(digest).decode().rstrip("=").lower()


def name_key(name: str) -> str:
    """Turn any name into 52 characters that are safe in a path and in a Honcho id."""
    return b32(hashlib.sha256(name.encode()).digest())


def source_id(scope: Scope, session: str, key: str, role: str) -> str:
    """Derive a memory's id. `key` is the source's id for the turn or call that it came from."""
    return _digest(scope, "source", session, key, role)


def delivery_id(scope: Scope, source_ids: Iterable[str]) -> str:
    """Derive the id of memories that were written together. It survives export and import."""
    return _digest(scope, "delivery", *source_ids)


def short_id(id_: str) -> str:
    """Shorten an id that dsh-honcho derived. An imported id of another form is returned whole."""
    return id_[:8] if re.fullmatch("[0-9a-f]{64}", id_) else id_


def _digest(scope: Scope, *parts: str) -> str:
    fields = [FORMAT, scope.workspace, scope.human, scope.project, *parts]
    return hashlib.sha256(json.dumps(fields, separators=(",", ":")).encode()).hexdigest()
