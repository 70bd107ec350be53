"""Identifies a folder by its inode and birth time, which both survive a rename."""

import os
import struct
import sys
from pathlib import Path


def folder_key(folder: Path) -> str | None:
    """Return a key that survives a move and is never reused, or None if the folder is gone.

    Inode numbers are reused at once, so the key includes the birth time. On a file system without
    birth times it includes the path instead, and a move changes the key.
    """
    try:
        status = folder.stat()
    except OSError:
        return None
    return f"{status.st_ino}@{_birth(folder, status) or folder}"


def birth_time(path: Path) -> int:
    """Return the Unix time in nanoseconds at which `path` was created, or 0 if that is unknown."""
    try:
        return _birth(path, path.stat())
    except OSError:
        return 0


if sys.platform == "linux":
    import ctypes

    _LIBC = ctypes.CDLL(None)
    _AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80

    def _birth(folder: Path, status: os.stat_result) -> int:
        """Ask `statx`, since `os.stat` has no birth time on Linux."""
        answer = ctypes.create_string_buffer(_STATX_SIZE)  # Stays zero without a birth time.
        if statx := getattr(_LIBC, "statx", None):
            statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, answer)
        seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
        return int(seconds * 10**9 + nanoseconds)

else:

    def _birth(folder: Path, status: os.stat_result) -> int:
        # Before Python 3.12, Windows gives the birth time as `st_ctime`.
        return int(getattr(status, "st_birthtime", status.st_ctime) * 1000) * 10**6
