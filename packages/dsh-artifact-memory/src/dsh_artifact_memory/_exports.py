"""Opens a file for recording. A session may record only files in its own `exports` folder."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from dsh_artifact_memory._safe_open import NotRegularFile, is_unchanged, open_regular_file
from dsh_honcho import InputError

_RLM_SESSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")


class Export(NamedTuple):
    """An open file that may be recorded."""

    folder: Path
    path: Path
    file: FileIO
    status: os.stat_result
    refusal: Callable[[str, str], InputError]
    """Makes the error for a code and a reason."""

    def check_unchanged(self) -> None:
        """Raise if the file has been written to, linked or replaced since it was opened."""
        if self.file.tell() != self.status.st_size or not is_unchanged(self.path, self.status):
            raise self.refusal("source_changed", "changed while it was read")


@contextmanager
def open_export(rlm_root: Path, session: str, source_path: str) -> Iterator[Export]:
    """Open `source_path`, which is absolute or relative to the session's exports folder."""
    if not _RLM_SESSION.fullmatch(session):
        raise InputError(
            "no_exports_folder",
            "This session has no exports folder, since RLM does not accept its id.",
            "Use a session id of up to 200 ASCII letters, digits, '.', '_' or '-'.",
        )
    folder = rlm_root / "sessions" / session / "exports"
    path = folder / source_path
    if ".." in path.parts or not path.is_relative_to(folder):
        raise _refusal(folder, "source_outside_exports", "is outside the folder, or uses '..'")
    if os.name == "nt" and ":" in str(path.relative_to(folder)):
        raise _refusal(folder, "unsafe_source", "is an alternate data stream")
    try:
        file = open_regular_file(path)
    except NotRegularFile as error:
        raise _refusal(folder, "unsafe_source", str(error)) from None
    except (FileNotFoundError, NotADirectoryError, ValueError):  # ValueError: an illegal name.
        raise _refusal(folder, "source_not_found", "does not exist") from None
    except OSError as error:
        raise _refusal(folder, "source_unreadable", f"cannot be read: {error.strerror}") from None
    with file:
        status = os.fstat(file.fileno())
        if status.st_nlink > 1:
            raise _refusal(folder, "unsafe_source", "has another hard link")
        yield Export(folder, path, file, status, partial(_refusal, folder))


def _refusal(folder: Path, code: str, why: str) -> InputError:
    return InputError(
        code,
        f"source_path {why}.",
        f"Write a regular file in this session's exports folder, {folder}, and close it. "
        "Then give its absolute path, or its path relative to that folder.",
    )
