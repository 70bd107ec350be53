"""Opens a file that is exactly where its path says, and is nothing but a file."""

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


class NotPlain(OSError):
    """The path leads through a link, or to something else than a regular file."""


def open_plain(path: Path) -> FileIO:
    """Open an absolute `path` to read. It follows no link at any level, and never blocks."""
    with _parent(path) as folder:
        name = path if folder is None else path.name
        seen = os.lstat(name, dir_fd=folder)
        if is_link(seen):
            raise NotPlain("is a link")
        if not stat.S_ISREG(seen.st_mode):  # Merely opening a device can act on it.
            raise NotPlain("is not a regular file")
        file = FileIO(os.open(name, _FILE, dir_fd=folder))
    if not os.path.samestat(seen, os.fstat(file.fileno())):
        file.close()
        raise NotPlain("was swapped while it was opened")
    return file


def stamp(status: os.stat_result) -> str:
    """Sum up a version of a file. It includes the ctime, which a writer cannot put back."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_unchanged(path: Path, before: os.stat_result) -> bool:
    """Tell whether `path` still leads, plainly, to the version of the file that was opened."""
    try:
        with open_plain(path) as file:
            return stamp(os.fstat(file.fileno())) == stamp(before)
    except OSError:
        return False


@contextmanager
def _parent(path: Path) -> Iterator[int | None]:
    """Descend by descriptors where the platform can, so that no folder is swapped on the way."""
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
        raise NotPlain("lies behind a link")
