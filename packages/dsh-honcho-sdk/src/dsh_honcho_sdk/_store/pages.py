"""Reads the pages of a damaged SQLite file, as https://sqlite.org/fileformat2.html defines them.

SQLite stops at the first bad page, and cannot open a file whose first page is bad. Its recovery
extension is not part of the library that Python uses.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

RawRow = list[Any]

_MAGIC = b"SQLite format 3\0"
_FILE_HEADER_BYTES, _LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 100, 32, 24
_PAGE_SIZES = [2**n for n in range(9, 16)]
_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_FIXED_VALUE_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)
_UNREADABLE = (ValueError, IndexError, struct.error)


@dataclass(slots=True)
class Page:
    """What can be read of one page of a b-tree."""

    has_rowids: bool = False
    rows: list[RawRow] = field(default_factory=list)
    """The values of each record, followed by its rowid if it has one."""
    children: list[int] = field(default_factory=list)
    is_whole: bool = True


class Pages:
    """The content of a database file, with the commits of its write-ahead log applied."""

    def __init__(self, content: bytearray, log: bytes) -> None:
        self.content = content
        size = int.from_bytes(content[16:18])
        self.size = size if content.startswith(_MAGIC) and size in _PAGE_SIZES else 4096
        for number, page in _committed_pages(log, self.size).items():
            start = (number - 1) * self.size
            content.extend(bytes(max(0, start - len(content))))
            content[start : start + self.size] = page
        self.numbers = range(1, -(-len(content) // self.size) + 1)

    @property
    def user_version(self) -> int | None:
        return int.from_bytes(self.content[60:64]) if self.content.startswith(_MAGIC) else None

    def tree(self, root: int, visited: set[int]) -> Iterator[Page]:
        """Yield the pages that can be reached from `root`, and add their numbers to `visited`."""
        waiting = [root]
        while waiting:
            number = waiting.pop()
            page = Page(is_whole=False) if number in visited else self.page(number)
            visited.add(number)
            waiting += page.children
            yield page

    def page(self, number: int) -> Page:
        """Read a b-tree page. A page of any other kind has no rows and is not whole."""
        data, start = self._bytes(number), _FILE_HEADER_BYTES if number == 1 else 0
        try:
            kind, _, count = struct.unpack_from(">BHH", data, start)
            if kind not in (_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF):
                return Page(is_whole=False)
            is_leaf = kind in (_INDEX_LEAF, _TABLE_LEAF)
            children = [] if is_leaf else [*struct.unpack_from(">I", data, start + 8)]
            cells = struct.unpack_from(f">{count}H", data, start + (8 if is_leaf else 12))
        except struct.error:
            return Page(is_whole=False)
        page = Page(kind in (_TABLE_INTERIOR, _TABLE_LEAF), children=children)
        for cell in cells:
            try:
                if not is_leaf:
                    children += struct.unpack_from(">I", data, cell)
                if kind != _TABLE_INTERIOR:
                    page.rows.append(
                        self._row(data, cell if is_leaf else cell + 4, page.has_rowids)
                    )
            except _UNREADABLE:
                page.is_whole = False
        return page

    def _bytes(self, number: int) -> bytes:
        return bytes(self.content[(number - 1) * self.size : number * self.size])

    def _row(self, data: bytes, offset: int, has_rowid: bool) -> RawRow:
        size, offset = _varint(data, offset)
        if not has_rowid:
            max_local = (self.size - 12) * 64 // 255 - 23
            return _values(self._payload(data, offset, size, max_local))
        rowid, offset = _varint(data, offset)
        return [*_values(self._payload(data, offset, size, self.size - 35)), rowid]

    def _payload(self, data: bytes, offset: int, size: int, max_local: int) -> bytes:
        """Join the part of a record that is in its own page to those in overflow pages."""
        if size <= max_local:
            return data[offset : offset + size]
        if size > len(self.content):
            raise ValueError("the record is longer than the file")
        min_local = (self.size - 12) * 32 // 255 - 23
        local = min_local + (size - min_local) % (self.size - 4)
        end = offset + (local if local <= max_local else min_local)
        payload, next_page = bytearray(data[offset:end]), data[end : end + 4]
        while len(payload) < size:
            overflow = self._bytes(int.from_bytes(next_page))
            if not any(overflow[4:]):
                raise ValueError("an overflow page is missing or zeroed")
            payload += overflow[4:]
            next_page = overflow[:4]
        return bytes(payload[:size])


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """Read a variable-length integer, and the offset after it. Ours all fit in 8 bytes."""
    value = 0
    for end in range(offset, offset + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError("the integer is too long")


def _values(record: bytes) -> RawRow:
    header_end, offset = _varint(record, 0)
    values: RawRow = []
    start = header_end
    while offset < header_end:
        kind, offset = _varint(record, offset)
        size = (kind - 12) // 2 if kind >= 12 else _FIXED_VALUE_BYTES[kind]
        data, start = record[start : start + size], start + size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values += struct.unpack(">d", data)
        else:
            values.append(int.from_bytes(data, signed=True) + (kind == 9) if kind else None)
    if start != len(record):
        raise ValueError("the values do not fill the record")
    return values


def _committed_pages(log: bytes, page_size: int) -> dict[int, bytes]:
    """Return the last committed content of each page in a write-ahead log."""
    committed: dict[int, bytes] = {}
    pending: dict[int, bytes] = {}
    with suppress(*_UNREADABLE):  # The log ends where a frame is cut short.
        order = ">" if log[3] & 1 else "<"
        checksum = _checksum(log[:24], order, (0, 0))
        for start in range(_LOG_HEADER_BYTES, len(log), _FRAME_HEADER_BYTES + page_size):
            number, is_commit, salt, *expected = struct.unpack_from(">II8sII", log, start)
            page = log[start + _FRAME_HEADER_BYTES : start + _FRAME_HEADER_BYTES + page_size]
            checksum = _checksum(log[start : start + 8] + page, order, checksum)
            if salt != log[16:24] or [*checksum] != expected:
                break
            pending[number] = page
            if is_commit:
                committed |= pending
                pending.clear()
    return committed


def _checksum(data: bytes, order: str, previous: tuple[int, int]) -> tuple[int, int]:
    first, second = previous
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second
