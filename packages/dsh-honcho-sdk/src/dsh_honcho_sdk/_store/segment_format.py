"""Packs index rows into a segment, and erases passages from one. It imports numpy, which is slow.

- `attributes` has one record for each passage number. That of a removed passage is all zeros.
- The postings are sorted by term and then by passage, and keep only their low 32 bits.
- Each entry of `terms` has a term in its high bits and the offset of its first posting in its low
  bits. The entries are sorted, and followed by an end mark.
- The signs have one row for each passage number, with one bit for each dimension of its vector.

Erasing a passage overwrites its postings with zeros, so offsets never change, and a process that
has read `terms` can go on using them.
"""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dsh_honcho_sdk._store import passages, segments, vectors
from dsh_honcho_sdk._store.passages import ATTRIBUTES, COUNT_BITS, NUMBER_BITS, TERM_SHIFT
from dsh_honcho_sdk._store.segments import BLOCK_BYTES, Content, Segment
from dsh_honcho_sdk._text.analysis import Trait

Array = NDArray[Any]

RECORD = np.dtype([(name, "<" + code) for name, code in ATTRIBUTES.items()])
BLOCK_POSTINGS = BLOCK_BYTES // 4
BELOW_TERM = np.uint64(2**TERM_SHIFT - 1)
"""Selects the offset from an entry of `terms`, or the passage and count from a posting."""


def read_rows(db: Connection, scope: int, first: int, last: int) -> tuple[Array, Array]:
    """Read the attributes and the sorted 64-bit postings of a range of passages from their rows."""
    packed, postings, opening = passages.packed_range(db, scope, first, last)
    rows, records = np.frombuffer(packed, RECORD), np.zeros(last - first + 1, RECORD)
    records[rows["number"] - first] = rows
    # Outdated passages may lack this trait, without which recall sees no exchange.
    records["traits"][np.array(opening, np.intp) - first] |= Trait.FIRST.value
    return records, np.sort(np.frombuffer(postings, "<u8"))


def pack(db: Connection, scope: int, first: int, last: int, version: int) -> Content:
    records, postings = read_rows(db, scope, first, last)
    terms = postings & ~BELOW_TERM
    is_new = np.ones(len(terms), np.bool_)
    is_new[1:] = terms[1:] != terms[:-1]
    starts = np.flatnonzero(is_new).astype(np.uint64)
    entries = np.append(terms[is_new] | starts, ~BELOW_TERM | np.uint64(len(postings)))
    short = (postings & BELOW_TERM).astype("<u4")
    return Content(first, last, version, *map(np.ndarray.tobytes, (records, entries, short)))


def pack_signs(db: Connection, scope: int, model: int, segment: Segment) -> bytes:
    numbers, signs = read_signs(db, scope, model, range(segment.first, segment.last + 1))
    packed = np.zeros((segment.last - segment.first + 1, signs.shape[1]), "<u8")
    packed[numbers - segment.first] = signs
    return packed.tobytes()


def unpack_signs(packed: bytes, segment: Segment) -> Array:
    count = segment.last - segment.first + 1
    return np.frombuffer(packed, "<u8").reshape(count, len(packed) // 8 // count)


def read_signs(
    db: Connection, scope: int, model: int, numbers: Sequence[int]
) -> tuple[Array, Array]:
    """Return those of `numbers` that have a vector, and the signs of each vector."""
    found, matrix = read_vectors(db, scope, model, numbers)
    return found, sign_bits(matrix)


def read_vectors(
    db: Connection, scope: int, model: int, numbers: Sequence[int]
) -> tuple[Array, Array]:
    """Return those of `numbers` that have a vector, and a matrix of the vectors."""
    found, packed = vectors.of_passages(db, model, scope, list(numbers))
    matrix = np.frombuffer(packed, np.int8).reshape(len(found), -1 if found else 0)
    return np.array(found, np.intp), matrix


def sign_bits(matrix: Array) -> Array:
    """Pack the signs of each row into 64-bit integers, dropping any dimensions left over."""
    dimensions = matrix.shape[1] // 64 * 64
    return np.packbits(matrix[:, :dimensions] > 0, axis=1).view("<u8")


def read_blocks(db: Connection, segment: Segment, positions: Array, into: Array) -> None:
    """Copy the blocks at `positions` to their places in the segment's postings."""
    buffer = into.data.cast("B")
    for position, block in segments.blocks(db, segment, positions.tolist()):
        buffer[position * BLOCK_BYTES : position * BLOCK_BYTES + len(block)] = block


def belong_to(postings: Array, numbers: Array) -> Array:
    """Tell for each posting whether its passage is in `numbers`, which must not be empty."""
    is_listed = np.zeros(numbers.max() + 2, np.bool_)
    is_listed[numbers] = True
    owners = (postings >> COUNT_BITS & 2**NUMBER_BITS - 1).astype(np.intp)
    listed: Array = is_listed.take(owners, mode="clip")
    return listed


def erase(db: Connection, segment: Segment, removed: Sequence[int]) -> None:
    """Erase the attributes, postings and signs of the `removed` passages from a segment."""
    numbers = np.array(removed, np.intp)
    attributes, terms = segments.attributes_and_terms(db, segment)
    records, entries = np.frombuffer(attributes, RECORD).copy(), np.frombuffer(terms, "<u8")
    records[numbers - segment.first] = 0
    offsets = (entries & BELOW_TERM).astype(np.intp)
    postings = np.zeros(offsets[-1], "<u4")
    read_blocks(db, segment, np.arange(-(-len(postings) // BLOCK_POSTINGS)), postings)
    erased = np.flatnonzero(belong_to(postings, numbers))
    postings[erased] = 0
    is_in_use = np.append(np.maximum.reduceat(postings, offsets[:-1]) > 0, True)
    changed = [
        (position, postings[position * BLOCK_POSTINGS :][:BLOCK_POSTINGS].tobytes())
        for position in set((erased // BLOCK_POSTINGS).tolist())
    ]
    segments.overwrite(db, segment, records.tobytes(), entries[is_in_use].tobytes(), changed)
    for model, packed in segments.signs(db, segment).items():
        signs = unpack_signs(packed, segment).copy()
        signs[numbers - segment.first] = 0
        segments.set_signs(db, segment, model, signs.tobytes())
