"""The stored search index: one row per passage, written in the same transaction as its memory.

Rows are packed so that a search can load a whole project into arrays with no work per word.
"""

import json
import struct
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from dsh_honcho import Record
from dsh_honcho_sdk._store import progress, segments
from dsh_honcho_sdk._text import analysis

ROLES = ("user", "assistant", "note", "correction", "card", "digest")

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

TOKENIZING = f"terms {analysis.VERSION}"
"""The name under which `progress` records the passages indexed by this tokenizer version."""

_ATTRIBUTES = struct.Struct("<" + "".join(ATTRIBUTES.values()))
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
        place, role = (number, previous, thread, micros), ROLES.index(record.role)
        packed = _pack(record.text[start:stop], place, role, is_first=start == 0)
        db.execute(
            "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)",
            (scope, number, memory, start, stop, *packed),
        )
        previous = number
    progress.mark(db, scope, TOKENIZING, first, last)


def repack(attributes: bytes, passage: str, *, is_first: bool) -> tuple[bytes, bytes]:
    """Tokenize a stored passage again, and return its new attributes and postings."""
    number, previous, thread, micros, *_, role, _ = _ATTRIBUTES.unpack(attributes)
    return _pack(passage, (number, previous, thread, micros), role, is_first=is_first)


def _pack(
    passage: str, place: tuple[int, int, int, int], role: int, *, is_first: bool
) -> tuple[bytes, bytes]:
    """Return a passage's attributes and postings. `place` is its first four attributes."""
    terms, number = analysis.terms(passage), place[0]
    counts = Counter(terms + analysis.label(passage))
    postings = [
        term << TERM_SHIFT | number << COUNT_BITS | min(count, _MAX_COUNT)
        for term, count in counts.items()
    ]
    digests = zlib.crc32(passage.encode()), analysis.shape(passage, terms)
    traits = analysis.traits(passage) | (analysis.Trait.FIRST if is_first else 0)
    attributes = _ATTRIBUTES.pack(*place, *digests, len(terms), role, traits)
    return attributes, struct.pack(f"<{len(postings)}Q", *postings)


def remove(db: Connection, scope: int, memories: Sequence[int]) -> None:
    """Remove the passages and vectors of memories. Their numbers are never used again."""
    select = "SELECT number FROM json_each(?) CROSS JOIN passages ON memory = value"
    numbers = [number for (number,) in db.execute(select, (json.dumps(memories),))]
    for segment in segments.of_scope(db, scope).values():
        if covered := [number for number in numbers if segment.first <= number <= segment.last]:
            from dsh_honcho_sdk._store.segment_format import erase  # Imports numpy, which is slow.

            erase(db, segment, covered)
    listed = "number IN (SELECT value FROM json_each(:numbers))"
    values = {"scope": scope, "numbers": json.dumps(numbers), "model": -1}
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
    """List the passages removed since the removal count was `known`.

    Return None if that is not on record, in which case the index must be reloaded.
    """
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


def newest_in(
    db: Connection, scope: int, ranges: Iterable[progress.Range], limit: int
) -> list[tuple[int, str, int, bytes]]:
    """Read the number, text, start and attributes of the last passages in descending `ranges`.

    A `limit` of -1 means all of them.
    """
    rows: list[tuple[int, str, int, bytes]] = []
    for first, last in ranges:
        if len(rows) == limit:
            break
        rows += db.execute(
            "SELECT number, substr(m.text, start + 1, stop - start), start, facts"
            " FROM passages p CROSS JOIN memories m ON m.id = p.memory"
            " WHERE p.scope = ? AND number BETWEEN ? AND ? ORDER BY number DESC LIMIT ?",
            (scope, first, last, limit - len(rows)),
        )
    return rows


def packed_range(
    db: Connection, scope: int, first: int, last: int
) -> tuple[bytes, bytes, list[int]]:
    """Return a range's concatenated attributes and postings, and which passages start a memory."""
    attributes, postings, opening = db.execute(
        "SELECT CAST(group_concat(facts, '') AS BLOB), CAST(group_concat(postings, '') AS BLOB),"
        " json_group_array(number) FILTER (WHERE start = 0)"
        " FROM passages WHERE scope = ? AND number BETWEEN ? AND ?",
        (scope, first, last),
    ).fetchone()
    return attributes or b"", postings or b"", json.loads(opening)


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
    """Append passages to a session. Return its first passage and its previous last passage."""
    thread, previous = db.execute(
        "SELECT first_passage, last_passage FROM threads WHERE scope = ? AND session = ?",
        (scope, record.session),
    ).fetchone() or (first, 0)
    db.execute("REPLACE INTO threads VALUES (?, ?, ?, ?)", (scope, record.session, thread, last))
    return thread, previous
