"""Brings up to date the passages that another version of the tokenizer has indexed."""

from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho_sdk._store import passages, progress


class Reindexed(NamedTuple):
    """The new index entry of a passage."""

    number: int
    attributes: bytes
    postings: bytes


def outdated(db: Connection, scope: int) -> list[progress.Range]:
    """List the ranges of passages that need reindexing, newest first."""
    return progress.pending(db, scope, passages.TOKENIZING)


def prepare(db: Connection, scope: int, limit: int) -> list[Reindexed]:
    """Tokenize the newest outdated passages. This is the slow part, and needs no write lock."""
    return [
        Reindexed(number, *passages.repack(attributes, text, is_first=start == 0))
        for number, text, start, attributes in passages.newest_in(
            db, scope, outdated(db, scope), limit
        )
    ]


def store(db: Connection, scope: int, entries: list[Reindexed]) -> None:
    db.executemany(
        "UPDATE passages SET facts = ?, postings = ? WHERE scope = ? AND number = ?",
        [(entry.attributes, entry.postings, scope, entry.number) for entry in entries],
    )
    progress.mark_each(db, scope, passages.TOKENIZING, (entry.number for entry in entries))
