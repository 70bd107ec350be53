"""Honcho's input validation: what it accepts, alters silently, refuses or crashes on."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from dsh_honcho import Json
from dsh_honcho_sdk.testing._wire import Refusal, crash, invalid

MAX_ITEMS = 100
"""The most messages in a batch, items on a page, hits in a search and keys in metadata."""

_MAX_CONTENT = 25_000
_MAX_DEPTH = 5
_MAX_QUERY_TOKENS = 8192
_ID = re.compile(r"[A-Za-z0-9_-]{1,512}")
_REFUSED_TOKEN = re.compile(r"<\|endof(text|prompt)\|>")
_FATAL_TOKEN = re.compile(r"<\|fim_(prefix|middle|suffix)\|>")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def body_id(value: object, name: str = "id") -> str:
    """Validate an id from a request body. A malformed one is a schema error."""
    if not (isinstance(value, str) and _ID.fullmatch(value)):
        raise invalid(name, value)
    return value


def path_id(value: str) -> str:
    """Validate an id from the path of a write. A malformed one is a server error."""
    if not _ID.fullmatch(value):
        raise crash()
    return value


def count(name: str, value: Any, most: float = MAX_ITEMS) -> int:
    """Parse a whole number from 1 to `most`."""
    if not (str(value).isdecimal() and 1 <= int(value) <= most):
        raise invalid(name, value)
    return int(value)


def metadata(body: Json) -> Json | None:
    """Return the body's metadata as it would be stored, or None if it has none."""
    value = body.get("metadata")
    if value is None:
        return None
    if not isinstance(value, dict) or len(value) > MAX_ITEMS or _depth(value) > _MAX_DEPTH:
        raise invalid("metadata", value)
    return dict(_stored(value))


def batch(body: Json) -> list[Json]:
    """Return the messages of a write as they would be stored. One bad message fails them all."""
    messages = body.get("messages")
    if not (isinstance(messages, list) and 1 <= len(messages) <= MAX_ITEMS):
        raise invalid("messages", messages)
    now = timestamp()
    return [_message(message, now) for message in messages]


def embeddable(messages: list[Json]) -> None:
    """Fail on the special tokens that pass Honcho's schema but break its embedding tokenizer."""
    if any(_FATAL_TOKEN.search(message["content"]) for message in messages):
        raise crash()


def search_query(body: Json) -> str:
    """Validate a search query. Like Honcho, report a special token as a query that is too long."""
    query = body.get("query")
    if not isinstance(query, str):
        raise invalid("query", query)
    has_bad_text = any(bad.search(query) for bad in (_REFUSED_TOKEN, _FATAL_TOKEN, _SURROGATE))
    if has_bad_text or token_count(query) > _MAX_QUERY_TOKENS:
        raise Refusal(422, "The query has too many tokens.")
    return query


def token_count(text: str) -> int:
    """Return a lower bound: Honcho's tokenizer uses at least one token for each word."""
    return len(text.split())


def timestamp(text: str | None = None) -> str:
    """Return `text`, or the present time, in UTC. A time without a zone is taken to be UTC."""
    try:
        time = datetime.now(UTC) if text is None else datetime.fromisoformat(text)
    except (TypeError, ValueError) as error:
        raise invalid("created_at", text) from error
    return _iso(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC))


def echo(stored: Json, sent: Json) -> Json:
    """Return a message as the reply to its write shows it, with the time zone that was sent."""
    time = sent.get("created_at")
    return stored | {"created_at": _iso(datetime.fromisoformat(time))} if time else stored


def _iso(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")


def _message(message: Json, now: str) -> Json:
    content = message.get("content")
    if not isinstance(content, str) or len(content) > _MAX_CONTENT:
        raise invalid("content", content)
    content = _stored(content)
    if _REFUSED_TOKEN.search(content):
        raise invalid("messages", message)
    return {
        "content": content,
        "peer_id": body_id(message.get("peer_id"), "peer_id"),
        "metadata": metadata(message) or {},
        "created_at": timestamp(message["created_at"]) if message.get("created_at") else now,
    }


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value.values()), default=0) if isinstance(value, dict) else 0


def _stored(value: Any) -> Any:
    """Return `value` as the database stores it. A lone surrogate or a NaN is a server error."""
    try:
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode("utf-8")
    except ValueError as error:
        raise crash() from error
    return _without_nul(value)


def _without_nul(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_nul(key): _without_nul(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_nul(inner) for inner in value]
    return value.replace("\0", "") if isinstance(value, str) else value
