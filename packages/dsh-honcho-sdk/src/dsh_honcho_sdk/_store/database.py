"""Opens the store, and runs its transactions off the event loop."""

import asyncio
import atexit
import functools
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar
from urllib.parse import quote

from dsh_honcho import StorageError, file_lock, make_private_folder, retry_while_in_use, sync_folder
from dsh_honcho_sdk._store.requirements import check_sqlite
from dsh_honcho_sdk._store.schema import pending_migrations

P = ParamSpec("P")
T = TypeVar("T")
_Stamp = list[tuple[int, int]]

POSSIBLE_FORMATS = range(1, 1000)
"""The format numbers that a release could write. Any other number means a damaged header."""

WRITER_PAUSE_SECONDS = 0.11
"""Bulk work pauses this long between transactions, so that other writers get the lock."""

_BUSY_SECONDS = 30
_SMALLEST_PAGE_BYTES = 512
_IDLE_LOG_BYTES = 2**23
_EMPTY_STORE_LOCK = threading.Lock()


class Database:
    """Runs transactions on the store. A search never waits for a write: each has a connection.

    The first write creates the file. Until then, reads see an empty store.
    """

    def __init__(self, path: Path) -> None:
        check_sqlite()
        self.path = path
        self.read = _Connection(path, writes=False)
        """`await read(job, ...)` runs `job(db, ...)` on one snapshot."""
        self.read_briefly = _Connection(path, writes=False)
        """Like `read`, for short jobs that must not wait while an index is being loaded."""
        self.read_slowly = _Connection(path, writes=False)
        """Like `read`, for long jobs that a search must not wait for."""
        self.write = _Connection(path, writes=True)
        """`await write(job, ...)` runs `job(db, ...)` in one transaction, durable on return."""

    async def scrub(self) -> None:
        """Empty the write-ahead log, which still holds the pages as they were before an erasure."""
        await asyncio.to_thread(_scrub, self.path)

    async def close(self) -> None:
        # Close in sequence: SQLite removes the log only if it knows a connection is the last.
        try:
            await self.read_briefly.close()
            await self.read_slowly.close()
            await self.read.close()
        finally:
            await self.write.close()


class _Connection:
    """A connection and the one thread that uses it."""

    def __init__(self, path: Path, *, writes: bool) -> None:
        self._path, self._writes = path, writes
        self._thread = ThreadPoolExecutor(1, "dsh-honcho-store")
        self._db: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._copied: _Stamp | None = None
        """If `_db` is an in-memory copy, the state of the store's files when it was made."""
        self._closing: Future[None] | None = None

    async def __call__(
        self,
        job: Callable[Concatenate[sqlite3.Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        def run() -> T:
            with storage_errors(self._path), self._transaction() as db:
                return job(db, *args, **kwargs)

        if self._closing:
            raise StorageError("store_closed", "Memory has been closed.", "Open it again.")
        return await asyncio.wrap_future(self._thread.submit(run))

    def close(self) -> "asyncio.Future[None]":
        """Disconnect after the pending jobs, even if the caller is cancelled."""
        if self._closing is None:
            self._closing = self._thread.submit(self._disconnect)
            self._thread.shutdown(wait=False)
        return asyncio.shield(asyncio.wrap_future(self._closing))

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = self._copied = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        if (file := _file_id(self._path)) != self._file:
            self._disconnect()  # It was deleted or replaced, and a write to it would be lost.
        if self._copied and self._copied != _stamp(self._path):
            self._disconnect()
        if file is None and not self._writes:
            with scratch_store() as empty:
                yield empty
            return
        if self._db is None:
            self._db = self._connect()
            self._file = _file_id(self._path)
        try:
            with self._db as db:
                db.execute("BEGIN IMMEDIATE" if self._writes else "BEGIN")
                yield db
        except sqlite3.OperationalError:
            if self._writes:
                # A writer opened while a reader copied the store gets read-only shared memory.
                self._disconnect()
            raise

    def _connect(self) -> sqlite3.Connection:
        try:
            return _open(self._path)
        except (OSError, sqlite3.OperationalError):
            if self._writes:
                raise
            # Opening needs disk space for shared memory and migrations. Reading a copy does not.
            stamp = _stamp(self._path)
            copy = _copy_to_memory(self._path)
            self._copied = stamp
            return copy


@contextmanager
def scratch_store() -> Iterator[sqlite3.Connection]:
    """Yield an empty store that exists only in memory."""
    with closing(sqlite3.connect(":memory:")) as db:
        with _EMPTY_STORE_LOCK:
            _empty_store().backup(db)
        db.execute("PRAGMA temp_store = MEMORY")
        yield db


@functools.cache
def _empty_store() -> sqlite3.Connection:
    """Return a store to copy, which is much quicker than running the migrations again."""
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.executescript(f"PRAGMA temp_store = MEMORY; {pending_migrations(db)} DELETE FROM store;")
    atexit.register(db.close)
    return db


def store_id(db: sqlite3.Connection) -> str | None:
    """Return the random id that the store got when it was created, or None if there is no store.

    A repair that loses rows assigns a new id, so callers know to write their records again.
    """
    return db.execute("SELECT max(id) FROM store").fetchone()[0] or None


def sibling(path: Path, suffix: str) -> Path:
    """Return the path of the store's write-ahead log (`-wal`) or shared memory (`-shm`)."""
    return path.with_name(path.name + suffix)


def _file_id(path: Path) -> tuple[int, int] | None:
    """Return the store's device and inode, or None if it is missing. Raise if it is truncated."""
    with suppress(FileNotFoundError):
        status = path.stat()
        if status.st_size < _SMALLEST_PAGE_BYTES:
            # SQLite would take it for a new database, and delete its write-ahead log.
            raise sqlite3.DatabaseError(f"it is only {status.st_size} bytes long")
        return status.st_dev, status.st_ino
    return None


def _stamp(path: Path) -> _Stamp:
    """Return a value that changes with each write to the store."""
    stamp = []
    for file in (path, sibling(path, "-wal")):
        with suppress(FileNotFoundError):
            if (status := file.stat()).st_size:
                stamp.append((status.st_size, status.st_mtime_ns))
    return stamp


def connect(path: Path, options: str = "mode=rw") -> sqlite3.Connection:
    """Connect to an existing file with SQLite's URI `options`, without reading it yet."""
    uri = f"file:{quote(os.fsencode(path), safe='')}?{options}"
    db = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
    # Otherwise SQLite spills sorts and statement journals into the system's temporary folder.
    db.execute("PRAGMA temp_store = MEMORY")
    # On macOS, a plain fsync leaves the data in the drive's cache. Other systems ignore these.
    db.executescript("PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;")
    return db


def _open(path: Path) -> sqlite3.Connection:
    if _file_id(path) is None:
        _create(path)
    db = connect(path)
    try:
        db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
        _check_header(db)
        if pending_migrations(db):
            with file_lock(path.with_suffix(".lock")).acquire(_BUSY_SECONDS):
                # SQLite does not wait for another process that is changing the journal mode.
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(pending_migrations(db))
        db.execute(f"PRAGMA journal_size_limit = {_IDLE_LOG_BYTES}")
    except BaseException:
        db.close()
        raise
    return db


def _check_header(db: sqlite3.Connection) -> None:
    """Refuse a format number that no release can have written, which SQLite does not check."""
    select = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
    version, tables = db.execute(select).fetchone()
    if (version or tables) and version not in POSSIBLE_FORMATS:
        raise sqlite3.DatabaseError("its header has been overwritten")


def _create(path: Path) -> None:
    """Create the store under a temporary name, so that a short file always means damage."""
    make_private_folder(path.parent)
    with file_lock(path.with_suffix(".lock")).acquire(_BUSY_SECONDS):
        if path.exists():
            return
        draft = path.with_name(f".{path.name}.tmp")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)  # SQLite gives its log files the mode of this one.
        with closing(connect(draft)) as db:
            db.execute("PRAGMA journal_mode = MEMORY")
            db.executescript(pending_migrations(db))
            db.execute("PRAGMA journal_mode = WAL")
        for suffix in ("-wal", "-shm"):  # A deleted store's files would corrupt this one.
            sibling(path, suffix).unlink(missing_ok=True)
        retry_while_in_use(lambda: draft.replace(path))
        sync_folder(path.parent)


def _copy_to_memory(path: Path) -> sqlite3.Connection:
    """Return an up-to-date, migrated copy of the store without writing a byte to the disk."""
    # With read-only shared memory, SQLite indexes the log on the heap. Both files must exist.
    has_log = len(_stamp(path)) > 1 or sibling(path, "-shm").exists()
    options = "mode=ro&readonly_shm=1" if has_log else "mode=ro&immutable=1"
    copy = sqlite3.connect(":memory:", isolation_level=None)
    try:
        with closing(connect(path, options)) as db:
            db.execute("BEGIN")
            _check_header(db)
            migrations = pending_migrations(db)
            db.backup(copy)
        copy.executescript(f"PRAGMA temp_store = MEMORY; {migrations}")
    except BaseException:
        copy.close()
        raise
    return copy


def _scrub(path: Path) -> None:
    with storage_errors(path), closing(_open(path)) as db:
        # A checkpoint blocks writers while it waits for readers, so each attempt is short.
        db.execute("PRAGMA busy_timeout = 100")
        deadline = time.monotonic() + _BUSY_SECONDS
        while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("another process is still reading it")
            time.sleep(0.15)


def store_damaged(path: Path, details: str) -> StorageError:
    return StorageError(
        "store_damaged",
        f"{path} is damaged: {details}.",
        "Run `dsh-honcho doctor --repair` to rebuild it from what can be read.",
    )


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Translate the failures of SQLite and of the file system at `path`."""
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        if str(error).startswith("Could not decode"):  # That message goes on to quote the text.
            raise store_damaged(path, "it holds text that is not UTF-8") from None
        is_environmental = isinstance(error, OSError | sqlite3.OperationalError)
        if not is_environmental or str(error) == "unsupported file format":
            raise store_damaged(path, str(error)) from error
        raise StorageError(
            "storage_failed",
            f"{path} cannot be used: {getattr(error, 'strerror', None) or error}.",
            "Check its permissions and the free disk space, then try again.",
        ) from error
