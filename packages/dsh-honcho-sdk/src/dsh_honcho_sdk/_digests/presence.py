"""Tells which workers are still running. Each holds a lock, which the OS releases if it dies."""

import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from dsh_honcho import file_lock, make_private_folder


class Presence:
    """One process's lock file in `folder`. If locking fails, a digest merely starts early."""

    def __init__(self, folder: Path) -> None:
        self.id = uuid.uuid4().hex
        self._folder, self._path = folder, folder / f"{self.id}.lock"
        self._held: ExitStack | None = None

    def announce(self) -> None:
        """Take this process's lock, unless it already has it."""
        if self._held is None:
            with suppress(OSError), ExitStack() as stack:
                make_private_folder(self._folder)
                stack.callback(self._path.unlink, missing_ok=True)
                stack.enter_context(file_lock(self._path).acquire(blocking=False))
                self._held = stack.pop_all()

    def withdraw(self) -> None:
        if self._held:
            with suppress(OSError):
                self._held.close()

    def running(self) -> set[str]:
        """Return the ids of the running processes, and delete the locks of those that died."""
        found = {self.id}
        for path in set(self._folder.glob("*.lock")) - {self._path}:
            try:
                with file_lock(path).acquire(blocking=False):
                    pass
                path.unlink(missing_ok=True)
            except OSError:  # A held lock raises `TimeoutError`, which is an `OSError`.
                found.add(path.stem)
        return found
