"""File primitives for private, crash-safe state."""

import os
import stat
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_honcho._errors import ConfigError

if TYPE_CHECKING:
    from filelock import BaseFileLock


def is_link(status: os.stat_result) -> bool:
    """Tell whether an `lstat` result is a symlink, a junction or any other reparse point."""
    attributes = getattr(status, "st_file_attributes", 0)
    return stat.S_ISLNK(status.st_mode) or bool(attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT)


def check_root(setting: str, root: Path) -> None:
    """Refuse a folder whose real place is not what its path says. It need not exist yet."""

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
    """Create `folder` and its missing parents, durably and for their owner alone."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def publish(path: Path, content: bytes) -> None:
    """Write an owner-only file that, even after a crash, is either whole or as it was."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a change to the names in `folder` durable. Windows has no call for that."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def file_lock(path: Path) -> "BaseFileLock":
    """Make a lock that the OS releases when its process dies. Each contender needs its own."""
    from filelock import FileLock  # Slow to import, and most commands take no lock.

    return FileLock(path, mode=0o600, thread_local=False)
