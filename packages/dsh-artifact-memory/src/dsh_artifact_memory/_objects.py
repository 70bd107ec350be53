"""One project's artifacts, as immutable files (objects) that are named by their SHA-256."""

import hashlib
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import FileIO
from itertools import cycle
from pathlib import Path
from typing import IO, Literal, NamedTuple

from dsh_artifact_memory._cards import ARTIFACT_ID, artifact_id
from dsh_artifact_memory._safe_open import is_unchanged, open_regular_file, stamp
from dsh_artifact_memory._threads import raise_if_cancelled
from dsh_honcho import (
    ConfigError,
    StorageError,
    check_root,
    make_private_folder,
    retry_while_in_use,
    sync_file,
    sync_folder,
)

Condition = Literal["intact", "missing", "damaged"]

_CHUNK = 1024 * 1024
_BUFFERS = 4
_SECOND_NS = 10**9
_TICK_NS = 20_000_000


class Staged(NamedTuple):
    """A complete temporary copy of an export, ready to be committed as an object."""

    artifact: str
    size: int
    path: Path
    is_duplicate: bool
    """Whether an intact object had these bytes already."""


class Objects:
    """The content-addressed file store of one project."""

    def __init__(self, project_folder: Path) -> None:
        self._folder, self._tmp = project_folder / "objects", project_folder / "tmp"
        self._verified: dict[str, str] = {}

    def path(self, artifact: str) -> Path:
        return self._folder / artifact.removeprefix("art_")[:2] / artifact

    def is_here(self, artifact: str, size: int) -> bool:
        """Tell whether the object exists and has this size. Its content is not read."""
        with suppress(OSError), open_regular_file(self.path(artifact)) as file:
            return os.fstat(file.fileno()).st_size == size
        return False

    def sizes(self) -> dict[str, int]:
        return {
            path.name: path.lstat().st_size
            for path in self._folder.glob("*/art_*")
            if ARTIFACT_ID.fullmatch(path.name)
        }

    def unfinished(self) -> list[str]:
        """List the copies that are under way, or that a crash has left."""
        return sorted(path.name for path in self._tmp.glob("*"))

    @contextmanager
    def stage(self, source: FileIO, size: int) -> Iterator[Staged]:
        """Copy and hash `source` in one pass. The copy is removed unless it is committed."""
        make_safe_folder(self._tmp)
        descriptor, name = tempfile.mkstemp(dir=self._tmp, suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as copy:
                artifact = _copy(source, size, copy)
                is_duplicate = self.verify(artifact, size) == "intact"
                if not is_duplicate:
                    copy.flush()
                    sync_file(descriptor)
            yield Staged(artifact, size, Path(name), is_duplicate)
        finally:
            Path(name).unlink(missing_ok=True)

    def commit(self, staged: Staged) -> None:
        """Move a staged copy into place, replacing a damaged object if there is one."""
        path = self.path(staged.artifact)
        make_safe_folder(path.parent)
        retry_while_in_use(lambda: staged.path.replace(path))
        sync_folder(path.parent)

    def verify(
        self,
        artifact: str,
        size: int,
        *,
        always: bool = False,
        on_read: Callable[[int], None] = lambda _: None,
    ) -> Condition:
        """Check the path, size and digest. Unless `always`, skip rehashing an unchanged file."""
        path = self.path(artifact)
        try:
            with open_regular_file(path) as file:
                now, status = time.time_ns(), os.fstat(file.fileno())
                if status.st_size != size:
                    return "damaged"
                if not always and self._verified.get(artifact) == stamp(status):
                    return "intact"
                self._verified.pop(artifact, None)
                digest = hashlib.sha256()
                for chunk in _chunks(file, size, buffers=1):
                    digest.update(chunk)
                    on_read(len(chunk))
        except FileNotFoundError:
            return "missing"
        except OSError:
            return "damaged"
        if artifact_id(digest.digest()) != artifact or not is_unchanged(path, status):
            return "damaged"
        if _is_ctime_reliable(status, now):
            self._verified[artifact] = stamp(status)
        return "intact"


def make_safe_folder(folder: Path) -> None:
    """Create a private folder, and refuse it if its path passes through a link."""
    try:
        check_root("A folder of artifactRoot", folder)
    except ConfigError as error:
        raise StorageError(error.code, error.cause, "Put a real folder in its place.") from None
    make_private_folder(folder)


def _is_ctime_reliable(status: os.stat_result, now: int) -> bool:
    """Tell whether a write from now on would change the file's ctime.

    It might not within the clock tick of the last change. Windows has no ctime.
    """
    tick = _TICK_NS if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    return os.name != "nt" and now - status.st_ctime_ns > tick


def _copy(source: FileIO, size: int, target: IO[bytes]) -> str:
    """Hash each chunk while a second thread writes it, and return the artifact id."""
    digest = hashlib.sha256()
    writes: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1, "dsh-artifact-write") as writer:
        for chunk in _chunks(source, size, _BUFFERS):
            writes.append(writer.submit(_write, target, chunk))
            digest.update(chunk)
            if len(writes) == _BUFFERS:
                writes.popleft().result()  # Wait, since its buffer is reused next.
        for write in writes:
            write.result()
    return artifact_id(digest.digest())


def _write(target: IO[bytes], chunk: memoryview) -> None:
    start = target.tell()
    target.write(chunk)
    if sys.platform == "linux":
        # This starts the write-back now, so that the final fsync has little left to do.
        os.posix_fadvise(target.fileno(), start, len(chunk), os.POSIX_FADV_DONTNEED)


def _chunks(file: FileIO, size: int, buffers: int) -> Iterator[memoryview]:
    """Read up to `size` bytes into a ring of buffers, however much the file grows meanwhile."""
    for buffer in cycle(memoryview(bytearray(min(size, _CHUNK))) for _ in range(buffers)):
        raise_if_cancelled()
        if not (count := file.readinto(buffer[:size])):
            return
        size -= count
        yield buffer[:count]
