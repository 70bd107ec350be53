"""Reindexes the passages that were indexed by another version of the tokenizer."""

from sqlite3 import Connection

from dsh_honcho_sdk._store import passages, progress

Reindexed = tuple[int, bytes, bytes]
"""The number of a passage, with its new attributes and postings."""


def outdated(db: Connection, scope: int) -> list[progress.Range]:
    """List the ranges of passages that need reindexing, newest first."""
    return progress.pending(db, scope, passages.TOKENIZING)


def prepare(db: Connection, scope: int, limit: int) -> list[Reindexed]:
    """Tokenize the newest outdated passages. This is the slow part, and needs no write lock."""
    return [
        (number, *passages.repack(attributes, text, is_first=start == 0))
        for number, text, start, attributes in passages.newest_in(
            db, scope, outdated(db, scope), limit
        )
    ]


def store(db: Connection, scope: int, entries: list[Reindexed]) -> None:
    update = "UPDATE passages SET facts = ?3, postings = ?4 WHERE scope = ?1 AND number = ?2"
    db.executemany(update, [(scope, *entry) for entry in entries])
    progress.mark_each(db, scope, passages.TOKENIZING, (number for number, _, _ in entries))
