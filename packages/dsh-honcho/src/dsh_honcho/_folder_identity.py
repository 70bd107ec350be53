"""What stays the same of a folder when it moves, and differs for a new one in its place."""

import os
import struct
import sys
from pathlib import Path


def identity(folder: Path) -> str | None:
    """Name a folder so that a move keeps the name and no later folder gets it. None: it is gone.

    Inode numbers are reused at once, so the time of birth is part of the name. A file system that
    keeps no such time gets the path instead, and there a move is not followed.
    """
    try:
        status = folder.stat()
    except OSError:
        return None
    return f"{status.st_ino}@{_birth(folder, status) or folder}"


def born_before(folder: Path, seconds: int) -> bool:
    """Tell whether `folder` is known to be older than a Unix time."""
    return 0 < birth_time(folder) < seconds * 10**9


def birth_time(path: Path) -> int:
    """Give the Unix time in nanoseconds at which `path` was created, or 0 if that is unknown."""
    try:
        return _birth(path, path.stat())
    except OSError:
        return 0


if sys.platform == "linux":
    import ctypes

    _LIBC = ctypes.CDLL(None)
    _AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80

    def _birth(folder: Path, status: os.stat_result) -> int:
        """Ask `statx`, since `os.stat` has no time of birth on Linux."""
        answer = ctypes.create_string_buffer(_STATX_SIZE)  # It stays zero if there is none.
        if statx := getattr(_LIBC, "statx", None):
            statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, answer)
        seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
        return int(seconds * 10**9 + nanoseconds)

else:

    def _birth(folder: Path, status: os.stat_result) -> int:
        # Before Python 3.12, Windows gives the time of birth as `st_ctime`.
        return int(getattr(status, "st_birthtime", status.st_ctime) * 1000) * 10**6
