"""Memories as tables."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from dsh_honcho_bundle.cli._output import say_table, short_id

if TYPE_CHECKING:
    from dsh_honcho import Record

_PREVIEW_CHARS = 300


def say_memories(shown: Iterable[tuple["Record", str]]) -> None:
    """Print memories, each with the text that stands for it."""
    say_table(("ID", "WHEN", "KIND", "TEXT"), [_row(record, text) for record, text in shown])


def say_openings(records: Iterable["Record"]) -> None:
    """Print memories, of a long one only its start."""
    say_memories((record, _opening(record.text)) for record in records)


def _row(record: "Record", text: str) -> tuple[str, ...]:
    by_agent = not record.by_human and record.role != "assistant"
    return (
        short_id(record.source_id),
        _local(record.created_at),
        f"agent {record.role}" if by_agent else record.role,
        f"(replaces {short_id(record.supersedes)}) {text}" if record.supersedes else text,
    )


def _local(time: datetime) -> str:
    with suppress(OverflowError, ValueError, OSError):  # Honcho can bring any year.
        time = time.astimezone()
    return time.replace(tzinfo=None).isoformat(" ", "minutes")


def _opening(text: str) -> str:
    return text if len(text) <= _PREVIEW_CHARS else f"{text[:_PREVIEW_CHARS]}…"
