"""Detects damage in the store, reads the rows that survive, and rebuilds the store in place."""

import asyncio
import os
import sqlite3
import sys
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dsh_honcho import HOW_TO_UPGRADE, Scope, StorageError, delivery_id, sync_file, sync_folder
from dsh_honcho_sdk._store import memories, passages, vectors
from dsh_honcho_sdk._store.database import (
    POSSIBLE_FORMATS,
    Database,
    connect,
    sibling,
    storage_errors,
    store_damaged,
    store_id,
)
from dsh_honcho_sdk._store.keys import to_micros
from dsh_honcho_sdk._store.pages import Pages
from dsh_honcho_sdk._store.salvage import copy_rows
from dsh_honcho_sdk._store.schema import MIGRATIONS

_SEGMENTS = ("segments", "segment_blocks", "segment_signs")
_RULES = ("statements", "rule_scans")
_SEARCH_INDEX = ("threads", "passages", "vectors", "removals", "progress", *_SEGMENTS, *_RULES)

_descriptors: dict[tuple[int, int, str], int] = {}
"""Open store files, by device, inode and mode. See `_open_raw`."""


class Salvage(NamedTuple):
    """What could be read of a damaged store."""

    saved: int
    """The number of memories recovered, in all projects."""
    lost: dict[str, int | None]
    """How many rows each incomplete table has lost, or None where that is not known."""
    renamed: list[str]
    """The names given to projects whose own names were lost."""

    @property
    def is_complete(self) -> bool:
        return not (self.lost or self.renamed)

    def __str__(self) -> str:
        parts = [f"memories read: {self.saved:,}"]
        if counted := [f"{count:,} of `{table}`" for table, count in self.lost.items() if count]:
            parts.append(f"rows lost: {', '.join(counted)}")
        if uncounted := [f"`{table}`" for table, count in self.lost.items() if count is None]:
            parts.append(f"an unknown number of rows may be missing from {', '.join(uncounted)}")
        if not self.lost:
            parts.append("nothing is lost")
        if self.renamed:
            parts.append(f"projects whose names are lost are called {', '.join(self.renamed)}")
        return "; ".join(parts)


def check(db: sqlite3.Connection) -> None:
    """Read the whole store, and raise `DatabaseError` if any of it is damaged."""
    if db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
        raise sqlite3.DatabaseError("it fails SQLite's integrity check")
    # SQLite's check does not look inside values. Reading a row finds text that is not UTF-8.
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        if table not in _SEARCH_INDEX:
            deque(db.execute(f'SELECT * FROM "{table}"'), maxlen=0)
    # SQLite's check also accepts a long value whose overflow page has been zeroed.
    if db.execute(
        "SELECT 1 FROM memories"
        " WHERE instr(CAST(text || coalesce(shared, item, '') AS BLOB), x'00')"
        " UNION ALL SELECT 1 FROM passages WHERE substr(postings, -8) = zeroblob(8)"
        " UNION ALL SELECT 1 FROM segments WHERE substr(terms, -1) = zeroblob(1)"
    ).fetchall():
        raise sqlite3.DatabaseError("part of it has been overwritten with zeros")


class Owner(NamedTuple):
    """The configured user and projects, from which lost rows of `scopes` are restored."""

    workspace: str
    human: str
    projects: Collection[str]


async def is_damaged(database: Database) -> bool:
    """Run `check`. A failure that is not damage, such as a lack of permission, is raised."""
    try:
        await database.read(check)
    except StorageError as error:
        if error.code != "store_damaged":
            raise
        return True
    return False


@asynccontextmanager
async def reading_around_damage(
    database: Database, owner: Owner
) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
    """Yield a function like `Database.read` that sees every row that can still be read.

    If the store is damaged, leaving the block raises an error that says what is missing.
    """
    if not await is_damaged(database):
        yield database.read
        return
    with closing(sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)) as db:

        async def read(job: Callable[..., Any], *args: object) -> Any:
            return job(db, *args)

        found = await asyncio.to_thread(_salvage, database.path, db, owner)
        yield read
    raise store_damaged(database.path, str(found))


def _salvage(path: Path, db: sqlite3.Connection, owner: Owner) -> Salvage:
    """Fill the empty database `db` with what can be read at `path`, which is left as it is."""
    db.executescript("PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;")
    with storage_errors(path):
        lost = copy_rows(_read_pages(path), db)
    with db:
        db.execute("BEGIN")
        unnamed = db.execute(
            "SELECT scope FROM memories UNION SELECT scope FROM forgotten"
            " EXCEPT SELECT id FROM scopes"
        ).fetchall()
        renamed = [name for (key,) in unnamed if (name := _restore_scope(db, key, owner))]
        for table in {table for table, *_ in db.execute("PRAGMA foreign_key_check")}:
            db.execute(f"DELETE FROM {table} WHERE scope NOT IN (SELECT id FROM scopes)")
    (saved,) = db.execute("SELECT count(*) FROM memories").fetchone()
    lost = {table: count for table, count in lost.items() if table not in (*_SEARCH_INDEX, "store")}
    return Salvage(saved, lost, renamed)


def _restore_scope(db: sqlite3.Connection, key: int, owner: Owner) -> str | None:
    """Restore a lost row of `scopes`. If the project's name is lost, return its new name."""
    # A delivery id is a digest of the scope and of the source ids, so it confirms a guess.
    deliveries = defaultdict(list)
    for id_, source_id in db.execute(
        "SELECT delivery_id, source_id FROM memories WHERE scope = ? ORDER BY id LIMIT 10", (key,)
    ):
        deliveries[id_].append(source_id)
    insert = "INSERT OR IGNORE INTO scopes (id, workspace, human, project) VALUES (?, ?, ?, ?)"
    for project in owner.projects:
        guess = Scope(owner.workspace, owner.human, project)
        is_right = any(delivery_id(guess, sources) == id_ for id_, sources in deliveries.items())
        if is_right and db.execute(insert, (key, owner.workspace, owner.human, project)).rowcount:
            return None
    db.execute(insert, (key, owner.workspace, owner.human, name := f"recovered-{key}"))
    return name


def rebuild(path: Path, owner: Owner) -> Salvage:
    """Replace the store's content with the rows that can be read, keeping a copy of the old file.

    SQLite's backup writes the new content in one ordinary transaction. So a crash changes nothing,
    and other processes wait for it and then go on with the connections that they have.
    """
    results: list[Salvage] = []

    def fill_once_locked(status: int, _remaining: int, _total: int) -> None:
        # The first step of a backup takes the write lock, so no write can come between this
        # reading and the commit. Changing the source makes the backup start again from page 1.
        if status == sqlite3.SQLITE_BUSY:
            raise sqlite3.OperationalError("another process is still writing to it")
        if not results:
            rebuilt.execute("DROP TABLE placeholder")
            results.append(_salvage(path, rebuilt, owner))
            with rebuilt:
                rebuilt.execute("BEGIN")
                _rebuild_search_index(rebuilt)
                if not results[0].is_complete:
                    rebuilt.execute("DELETE FROM cursors")  # The mirror fetches it all again.
                if not (results[0].is_complete and store_id(rebuilt)):
                    rebuilt.execute("DELETE FROM store")
                    rebuilt.execute("INSERT INTO store VALUES (hex(randomblob(16)))")

    with (
        storage_errors(path),
        closing(sqlite3.connect(":memory:", isolation_level=None)) as rebuilt,
    ):
        pages = _read_pages(path)
        _keep_copy(path, pages.content)
        page_size = pages.size
        del pages
        # A second page keeps the backup from ending with its first step.
        rebuilt.executescript(f"PRAGMA page_size = {page_size}; CREATE TABLE placeholder (x);")
        with closing(_open_damaged(path, page_size)) as store:
            rebuilt.backup(store, pages=1, progress=fill_once_locked)
            store.execute("PRAGMA journal_mode = WAL")
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return results[0]


def damaged_copies(path: Path) -> list[Path]:
    """List the files that repairs have kept. They hold text, even if it is forgotten later."""
    return sorted(path.parent.glob(f"{path.stem}.damaged-*{path.suffix}"))


def _keep_copy(path: Path, content: bytearray) -> None:
    # It has its final name from the start, so that a crash leaves no text in a hidden file.
    copy = path.with_stem(f"{path.stem}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}")
    with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        try:
            file.write(content)
            file.flush()
            sync_file(file.fileno())
        except OSError:
            copy.unlink()
            raise
    sync_folder(path.parent)


def _open_damaged(path: Path, page_size: int) -> sqlite3.Connection:
    """Connect for writing. The file first gets a new header if SQLite would refuse its own."""
    # The magic string, the page size, write-ahead logging, and the constants of the format.
    header = b"SQLite format 3\0" + page_size.to_bytes(2) + bytes([2, 2, 0, 64, 32, 32])
    with _open_raw(path, "r+") as file:
        first_page = file.read(page_size)
        has_auto_vacuum = any(first_page[52:56])
        if len(first_page) < page_size or not first_page.startswith(header) or has_auto_vacuum:
            # The rest of the page is zeroed, so the store still counts as damaged after a crash.
            file.seek(0)
            file.write(header.ljust(page_size, b"\0"))
            sync_file(file.fileno())
    db = connect(path)
    db.execute("PRAGMA writable_schema = ON")  # This makes SQLite accept a truncated file.
    return db


def _read_pages(path: Path) -> Pages:
    # The log is read first. A checkpoint in between only copies the same pages to the main file.
    log = b""
    with suppress(FileNotFoundError):
        log = sibling(path, "-wal").read_bytes()
    with _open_raw(path, "r") as file:
        pages = Pages(bytearray(file.readall()), log)
    if pages.user_version in POSSIBLE_FORMATS[len(MIGRATIONS) :]:
        raise StorageError(
            "unknown_format",
            f"{path} is damaged, and has the later format {pages.user_version}.",
            f"The store has not been changed. {HOW_TO_UPGRADE} Then repair it.",
        )
    return pages


def _open_raw(path: Path, mode: Literal["r", "r+"]) -> FileIO:
    """Open the store's file without SQLite.

    On POSIX, closing any descriptor of a file releases all the locks that the process has on it,
    including SQLite's. So there each file is opened once, and stays open.
    """
    if sys.platform == "win32":
        return FileIO(path, mode)
    status = path.stat()
    if (key := (status.st_dev, status.st_ino, mode)) not in _descriptors:
        _descriptors[key] = os.open(path, os.O_RDONLY if mode == "r" else os.O_RDWR)
    file = FileIO(_descriptors[key], mode, closefd=False)
    file.seek(0)
    return file


def _rebuild_search_index(db: sqlite3.Connection) -> None:
    """Index every memory again, and keep the vectors of unchanged passages."""
    db.execute(
        "CREATE TEMP TABLE kept AS SELECT memory, start, stop, model, vector"
        " FROM passages JOIN vectors USING (scope, number)"
    )
    for table in _SEARCH_INDEX:
        db.execute(f"DELETE FROM {table}")
    # Running processes reload their index when `removals` changes. Its old value may be lost.
    db.execute("UPDATE scopes SET passages = 0, removals = ?", (time.time_ns(),))
    for memory, key, record in memories.every_row(db):
        passages.add(db, key, memory, record, to_micros(record.created_at))
    db.execute(
        "INSERT OR IGNORE INTO vectors"
        " SELECT scope, model, number, vector FROM passages JOIN kept USING (memory, start, stop)"
    )
    vectors.mark_stored(db)
    db.execute("DROP TABLE kept")
