"""Segments: sorted copies of the index rows, from which a query reads only what its terms need.

Passage numbers are divided into shards of a fixed size. A shard has at most one segment, which
covers its passages up to some number, and is replaced as the shard fills. The rows of `passages`
remain the original. `segment_format` describes the content.
"""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho_sdk._store import progress

SHARD_PASSAGES = 2**15
UNMERGED_PASSAGES = 2**11
"""A shard's segment is rebuilt once this many of the shard's passages are not in it."""
BLOCK_BYTES = 4000
"""Postings are stored in blocks that each fill one page of the store."""

_BLOCK_BITS = 16
"""The row id of a block is its segment's id, followed by this many bits of its position."""


class Segment(NamedTuple):
    """The passages that a stored segment covers."""

    id: int
    first: int
    last: int
    version: int
    """The tokenizer's version, or 0 if some of the passages were outdated."""


class Content(NamedTuple):
    """What a new segment holds."""

    first: int
    last: int
    version: int
    attributes: bytes
    terms: bytes
    postings: bytes


def shards(last: int) -> list[progress.Range]:
    """Divide the passage numbers up to `last` into shards."""
    firsts = range(1, last + 1, SHARD_PASSAGES)
    return [(first, min(last, first + SHARD_PASSAGES - 1)) for first in firsts]


def of_scope(db: Connection, scope: int) -> dict[int, Segment]:
    """Return the scope's segments by their first passage number."""
    rows = db.execute("SELECT id, first, last, version FROM segments WHERE scope = ?", (scope,))
    return {segment.first: segment for segment in map(Segment._make, rows)}


def add(db: Connection, scope: int, content: Content) -> None:
    """Store a segment in place of the one that its shard has."""
    *columns, postings = content
    # The id differs from that of the replaced segment, which other processes may have loaded.
    (id_,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM segments").fetchone()
    db.execute("DELETE FROM segments WHERE scope = ? AND first = ?", (scope, content.first))
    db.execute("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", (id_, scope, *columns))
    starts = enumerate(range(0, len(postings), BLOCK_BYTES), id_ << _BLOCK_BITS)
    db.executemany(
        "INSERT INTO segment_blocks VALUES (?, ?)",
        ((row, postings[start : start + BLOCK_BYTES]) for row, start in starts),
    )


def attributes_and_terms(db: Connection, segment: Segment) -> tuple[bytes, bytes]:
    select = "SELECT attributes, terms FROM segments WHERE id = ?"
    attributes, terms = db.execute(select, (segment.id,)).fetchone()
    return attributes, terms


def blocks(db: Connection, segment: Segment, positions: Sequence[int]) -> list[tuple[int, bytes]]:
    """Read some blocks of postings, each with its position."""
    return db.execute(
        "SELECT value, postings FROM json_each(?) CROSS JOIN segment_blocks b ON b.id = ? + value",
        (json.dumps(positions), segment.id << _BLOCK_BITS),
    ).fetchall()


def overwrite(
    db: Connection,
    segment: Segment,
    attributes: bytes,
    terms: bytes,
    changed_blocks: Iterable[tuple[int, bytes]],
) -> None:
    update = "UPDATE segments SET attributes = ?, terms = ? WHERE id = ?"
    db.execute(update, (attributes, terms, segment.id))
    db.executemany(
        "UPDATE segment_blocks SET postings = ? WHERE id = ?",
        ((block, segment.id << _BLOCK_BITS | position) for position, block in changed_blocks),
    )


def with_signs(db: Connection, model: int) -> set[int]:
    """Return the ids of the segments that hold the signs of their passages' vectors."""
    rows = db.execute("SELECT segment FROM segment_signs WHERE model = ?", (model,))
    return {id_ for (id_,) in rows}


def signs(db: Connection, segment: Segment, model: int | None = None) -> dict[int, bytes]:
    """Read a segment's signs for one model or for all, by model."""
    select = (
        "SELECT model, signs FROM segment_signs WHERE segment = ? AND model = coalesce(?, model)"
    )
    return dict(db.execute(select, (segment.id, model)))


def set_signs(db: Connection, segment: Segment, model: int, packed: bytes) -> None:
    """Store a segment's signs, unless the segment has been replaced."""
    db.execute(
        "REPLACE INTO segment_signs SELECT id, ?, ? FROM segments"
        " WHERE (id, first, last, version) = (?, ?, ?, ?)",
        (model, packed, *segment),
    )
