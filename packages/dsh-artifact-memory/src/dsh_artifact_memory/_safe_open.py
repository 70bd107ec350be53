"""Opens regular files without following links, and detects changes to them."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from dsh_honcho import is_link


def _flags(*names: str) -> int:
    return os.O_RDONLY | sum(getattr(os, name, 0) for name in names)


_FILE = _flags("O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
_FOLDER = _flags("O_NOFOLLOW", "O_DIRECTORY", "O_PATH")
_HAS_DIR_FD = os.open in os.supports_dir_fd


class NotRegularFile(OSError):
    """The path leads through a link, or does not lead to a regular file."""


def open_regular_file(path: Path) -> FileIO:
    """Open an absolute `path` to read. It follows no link at any level, and never blocks."""
    with _parent(path) as folder:
        name = path if folder is None else path.name
        seen = os.lstat(name, dir_fd=folder)
        if is_link(seen):
            raise NotRegularFile("is a link")
        if not stat.S_ISREG(seen.st_mode):  # Even opening a device can have side effects.
            raise NotRegularFile("is not a regular file")
        file = FileIO(os.open(name, _FILE, dir_fd=folder))
    if not os.path.samestat(seen, os.fstat(file.fileno())):
        file.close()
        raise NotRegularFile("was swapped while it was opened")
    return file


def stamp(status: os.stat_result) -> str:
    """Identify a version of a file. The stamp includes the ctime, which a writer cannot reset."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_unchanged(path: Path, before: os.stat_result) -> bool:
    """Tell whether `path` still leads, through no link, to the file version `before`."""
    try:
        with open_regular_file(path) as file:
            return stamp(os.fstat(file.fileno())) == stamp(before)
    except OSError:
        return False


@contextmanager
def _parent(path: Path) -> Iterator[int | None]:
    """Open the parent one folder at a time, so that none can be swapped for a link meanwhile."""
    if not _HAS_DIR_FD:
        for folder in reversed(path.parents):
            _check_folder(folder.lstat())
        yield None
        return
    descriptor = os.open(path.anchor, _FOLDER)
    try:
        for name in path.parts[1:-1]:
            _check_folder(os.lstat(name, dir_fd=descriptor))
            outer, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def _check_folder(status: os.stat_result) -> None:
    if is_link(status):
        raise NotRegularFile("lies behind a link")
