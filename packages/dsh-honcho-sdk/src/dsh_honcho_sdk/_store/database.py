"""Transactions on the store, off the event loop."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from dsh_honcho import StorageError, file_lock, make_private_folder, sync_folder
from dsh_honcho_sdk._store.schema import pending_migrations

P = ParamSpec("P")
T = TypeVar("T")

_BUSY_SECONDS = 30
_IDLE_LOG_BYTES = 2**23


class Database:
    """One reader and one writer, so that a search never waits for a write.

    The first write creates the file. Until then, reads see an empty store.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.read = _Connection(path, writes=False)
        """`await read(job, ...)` runs `job(db, ...)` on one snapshot."""
        self.write = _Connection(path, writes=True)
        """`await write(job, ...)` runs `job(db, ...)` in one transaction, durable on return."""

    async def scrub(self) -> None:
        """Leave no byte of what has been deleted in the store's files, whoever has them open."""
        await asyncio.to_thread(_scrub, self.path)

    async def close(self) -> None:
        # One after the other: only a connection that knows itself the last clears the log away.
        try:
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
        """Disconnect after the jobs already given, even if nobody stays to wait for that."""
        if self._closing is None:
            self._closing = self._thread.submit(self._disconnect)
            self._thread.shutdown(wait=False)
        return asyncio.shield(asyncio.wrap_future(self._closing))

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        if (file := _file_id(self._path)) != self._file:
            self._disconnect()  # It was deleted or replaced, and a write to it would be lost.
        if file is None and not self._writes:
            with scratch_store() as empty:
                yield empty
            return
        if self._db is None:
            self._db = _open(self._path)
            self._file = _file_id(self._path)
        with self._db as db:
            db.execute("BEGIN IMMEDIATE" if self._writes else "BEGIN")
            yield db


@contextmanager
def scratch_store() -> Iterator[sqlite3.Connection]:
    """Give an empty store that never touches the disk."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"PRAGMA temp_store = MEMORY; {pending_migrations(db)}")
        yield db


def _file_id(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _open(path: Path) -> sqlite3.Connection:
    make_private_folder(path.parent)
    with suppress(FileExistsError):  # SQLite gives its log files the mode of this one.
        path.touch(mode=0o600, exist_ok=False)
    db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
    try:
        # Otherwise SQLite spills sorts and statement journals into the system's temporary folder.
        db.execute("PRAGMA temp_store = MEMORY")
        if pending_migrations(db):
            # SQLite does not wait for a rival that is changing the journal mode.
            with file_lock(path.with_suffix(".lock")).acquire(_BUSY_SECONDS):
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(pending_migrations(db))
                sync_folder(path.parent)
        db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
        db.execute(f"PRAGMA journal_size_limit = {_IDLE_LOG_BYTES}")
    except BaseException:
        db.close()
        raise
    return db


def _scrub(path: Path) -> None:
    with storage_errors(path), closing(_open(path)) as db:
        try:
            # `secure_delete` misses the stale copies that SQLite leaves when it moves rows about.
            db.execute("VACUUM")
        finally:
            _empty_log(db)


def _empty_log(db: sqlite3.Connection) -> None:
    # Writers are locked out while this waits for readers, so it waits in short spells.
    db.execute("PRAGMA busy_timeout = 100")
    deadline = time.monotonic() + _BUSY_SECONDS
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise sqlite3.OperationalError("another process is still reading it")
        time.sleep(0.15)


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Translate the failures of SQLite and of the file system at `path`."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise StorageError(
            "storage_failed",
            f"{path} cannot be used: {getattr(error, 'strerror', None) or error}.",
            "Check its permissions and the free disk space, then try again.",
        ) from error
    except sqlite3.DatabaseError as error:
        raise StorageError(
            "store_damaged",
            f"{path} is damaged: {error}.",
            "Stop DSH, then restore the file from a backup or move it aside.",
        ) from error
