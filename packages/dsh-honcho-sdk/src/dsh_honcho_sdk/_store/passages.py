"""The stored search index: one row per passage, written in the same transaction as its memory.

Rows are packed so that a search can load a whole project into arrays with no work per word.
"""

import json
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from sqlite3 import Connection

from dsh_honcho import Record
from dsh_honcho_sdk._text import analysis

ROLES = ("user", "assistant", "note", "correction", "card")

ATTRIBUTES = {
    "number": "I",  # From 1 within the scope. Passage 0 stands for none.
    "previous": "I",  # The passage before this one in its conversation.
    "thread": "I",  # The first passage of that conversation.
    "time": "q",
    "digest": "I",  # Equal for passages with the same text.
    "shape": "I",  # Equal for passages that differ only in numbers and in stop words.
    "length": "H",  # The number of terms.
    "role": "B",
    "traits": "B",
}
"""The attributes of a passage that ranking uses, each with its `struct` format code."""

NUMBER_BITS, COUNT_BITS = 24, 4
TERM_SHIFT = NUMBER_BITS + COUNT_BITS
"""A posting is 64 bits: term, passage number, count. Sorting postings inverts the index."""

_ATTRIBUTES = struct.Struct("<" + "".join(ATTRIBUTES.values()))
_BATCH_ROWS = 4096
_MAX_COUNT = 2**COUNT_BITS - 1


def add(db: Connection, scope: int, memory: int, record: Record, micros: int) -> None:
    spans = analysis.passages(record.text)
    (last,) = db.execute(
        "UPDATE scopes SET passages = passages + ? WHERE id = ? RETURNING passages",
        (len(spans), scope),
    ).fetchone()
    if last >> NUMBER_BITS:
        raise OSError(0, f"a project holds at most {2**NUMBER_BITS - 1:,} passages")
    first = last - len(spans) + 1
    # A note is its own thread, because the turns around it are not its context.
    thread, previous = (
        _extend_thread(db, scope, record, first, last) if record.is_turn else (first, 0)
    )
    for number, (start, stop) in enumerate(spans, first):
        passage = record.text[start:stop]
        terms = analysis.terms(passage)
        counts = Counter(terms + analysis.label(passage))
        postings = [
            term << TERM_SHIFT | number << COUNT_BITS | min(count, _MAX_COUNT)
            for term, count in counts.items()
        ]
        packed = struct.pack(f"<{len(postings)}Q", *postings)
        digests = zlib.crc32(passage.encode()), analysis.shape(passage, terms)
        role, traits = ROLES.index(record.role), analysis.traits(passage)
        traits |= analysis.Trait.FIRST if number == first else 0
        attributes = _ATTRIBUTES.pack(
            number, previous, thread, micros, *digests, len(terms), role, traits
        )
        db.execute(
            "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)",
            (scope, number, memory, start, stop, attributes, packed),
        )
        previous = number


def remove(db: Connection, scope: int, memories: Sequence[int]) -> None:
    """Remove the passages and vectors of memories. Their numbers are never used again."""
    select = "SELECT number FROM json_each(?) CROSS JOIN passages ON memory = value"
    numbers = json.dumps([number for (number,) in db.execute(select, (json.dumps(memories),))])
    listed = "number IN (SELECT value FROM json_each(:numbers))"
    values = {"scope": scope, "numbers": numbers, "model": -1}
    db.execute(f"DELETE FROM passages WHERE scope = :scope AND {listed}", values)
    # One model at a time, so that SQLite can use the whole primary key.
    next_model = "SELECT min(model) FROM vectors WHERE scope = :scope AND model > :model"
    while (model := db.execute(next_model, values).fetchone()[0]) is not None:
        values["model"] = model
        db.execute(
            f"DELETE FROM vectors WHERE scope = :scope AND model = :model AND {listed}", values
        )
    db.execute("UPDATE scopes SET removals = removals + 1 WHERE id = :scope", values)
    db.execute(
        "INSERT INTO removals SELECT id, removals, :numbers FROM scopes WHERE id = :scope", values
    )


def counters(db: Connection, scope: int) -> tuple[int, int]:
    """Return the scope's last passage number, and how many removals it has had."""
    row = db.execute("SELECT passages, removals FROM scopes WHERE id = ?", (scope,)).fetchone()
    return (row[0], row[1]) if row else (0, 0)


def removed_between(db: Connection, scope: int, known: int, current: int) -> list[int] | None:
    """List the passages removed after removal `known`, or None if the index must be reloaded."""
    select = "SELECT passages FROM removals WHERE scope = ? AND serial > ?"
    rows = db.execute(select, (scope, known)).fetchall()
    if len(rows) != current - known:
        return None
    return [number for (numbers,) in rows for number in json.loads(numbers)]


def of_session(db: Connection, scope: int, session: str) -> list[int]:
    """List the numbers of a session's passages."""
    rows = db.execute(
        "SELECT number FROM passages p JOIN memories m ON m.id = p.memory"
        " WHERE p.scope = ? AND m.session = ?",
        (scope, session),
    )
    return [number for (number,) in rows]


def packed_from(db: Connection, scope: int, first: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield the packed attributes and postings of the passages from `first` on, in batches."""
    select = "SELECT facts, postings FROM passages WHERE scope = ? AND number >= ? ORDER BY number"
    cursor = db.execute(select, (scope, first))
    while rows := cursor.fetchmany(_BATCH_ROWS):
        attributes, postings = zip(*rows, strict=True)
        yield b"".join(attributes), b"".join(postings)


def packed_postings(db: Connection, scope: int, first: int, stop: int) -> bytes:
    """Return the concatenated postings of the passages from number `first` up to `stop`."""
    (packed,) = db.execute(
        "SELECT CAST(group_concat(postings, '') AS BLOB) FROM passages"
        " WHERE scope = ? AND number >= ? AND number < ?",
        (scope, first, stop),
    ).fetchone()
    return packed or b""


def packed_postings_of(db: Connection, scope: int, source_ids: Sequence[str]) -> bytes:
    """Return the concatenated postings of some memories."""
    rows = db.execute(
        "SELECT postings FROM json_each(?) CROSS JOIN memories m ON m.scope = ?"
        " AND source_id = value CROSS JOIN passages ON memory = m.id",
        (json.dumps(source_ids), scope),
    )
    return b"".join(postings for (postings,) in rows)


def _extend_thread(
    db: Connection, scope: int, record: Record, first: int, last: int
) -> tuple[int, int]:
    """Extend a session's thread. Return its first passage, and what was its last until now."""
    thread, previous = db.execute(
        "SELECT first_passage, last_passage FROM threads WHERE scope = ? AND session = ?",
        (scope, record.session),
    ).fetchone() or (first, 0)
    db.execute("REPLACE INTO threads VALUES (?, ?, ?, ?)", (scope, record.session, thread, last))
    return thread, previous
