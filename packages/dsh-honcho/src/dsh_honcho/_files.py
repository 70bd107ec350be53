"""File primitives for private, crash-safe state."""

import io
import os
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dsh_honcho._errors import ConfigError

if TYPE_CHECKING:
    from filelock import BaseFileLock

if sys.platform != "win32":
    import fcntl

T = TypeVar("T")

_RETRY_PAUSES = (0.001, 0.002, 0.005, 0.01, 0.02, *[0.05] * 40)
"""Seconds between attempts to use a file that is in use: about two seconds in all."""


def read_lines(file: io.BufferedReader, limit: int) -> Iterator[bytes]:
    """Yield each line of `file` with an LF end, in parts of at most `limit` bytes, and close it."""
    with io.TextIOWrapper(file, encoding="latin-1") as text:  # Latin-1 changes no other byte.
        while line := text.readline(limit):
            yield line.encode("latin-1")


def is_link(status: os.stat_result) -> bool:
    """Tell whether an `lstat` result is a symlink, a junction or any other reparse point."""
    attributes = getattr(status, "st_file_attributes", 0)
    return stat.S_ISLNK(status.st_mode) or bool(attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT)


def check_root(setting: str, root: Path) -> None:
    """Refuse a root folder whose path is relative or has a link in it. It need not exist yet."""

    def refusal(why: str, next_step: str = "Choose a folder of its own.") -> ConfigError:
        return ConfigError("unsafe_root", f"{setting} ({root}) {why}.", next_step)

    if not root.is_absolute() or ".." in root.parts:
        raise refusal("must be an absolute path without '..'")
    if root == root.parent:
        raise refusal("is a filesystem root")
    for component in (*reversed(root.parents), root):
        try:
            status = component.lstat()
        except FileNotFoundError:
            return
        except OSError as error:
            raise refusal(f"cannot be reached: {error.strerror}") from error
        if is_link(status):
            real = os.path.realpath(root)
            raise refusal(f"passes through the link {component}", f"Use the real path, {real}.")
        if not stat.S_ISDIR(status.st_mode):
            raise refusal(f"passes through {component}, which is not a folder")


def make_private_folder(folder: Path) -> None:
    """Create `folder` and its missing parents, durably and with owner-only permissions."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def publish(path: Path, content: bytes) -> None:
    """Write an owner-only file atomically: after a crash it is either complete or unchanged."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            sync_file(descriptor)
        retry_while_in_use(lambda: draft.replace(path))
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def retry_while_in_use(operation: Callable[[], T]) -> T:
    """Run a file operation, and on Windows repeat it for a short time while access is denied.

    Windows refuses to replace a file that another process has open, and to open a file that is
    being replaced. It reports both in the same way as a real lack of permission.
    """
    if sys.platform == "win32":
        for pause in _RETRY_PAUSES:
            with suppress(PermissionError):
                return operation()
            time.sleep(pause)
    return operation()


def sync_file(descriptor: int) -> None:
    """Make what was written to an open file survive a power loss."""
    if sys.platform == "darwin":
        # On macOS, fsync leaves the data in the drive's cache. It is still the best there is on
        # file systems that refuse F_FULLFSYNC, such as network shares.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make a change to the names in `folder` durable. Windows has no call for that."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def file_lock(path: Path) -> "BaseFileLock":
    """Make a lock that the OS releases if its process dies. Do not share one between tasks."""
    from filelock import FileLock  # Slow to import, and most commands take no lock.

    return FileLock(path, mode=0o600, thread_local=False)
