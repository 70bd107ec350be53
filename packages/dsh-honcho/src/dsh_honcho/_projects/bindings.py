"""Reads and writes `projects.json`, which binds folders and git remotes to projects."""

import errno
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from dsh_honcho._errors import HOW_TO_UPGRADE, StorageError
from dsh_honcho._files import file_lock, make_private_folder, publish, retry_while_in_use

_VERSION = 1
_LOCK_TIMEOUT = 10
_DISK_FULL_OR_READ_ONLY = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
"""These errors are ignored when saving a binding, so that memory can still be read."""


@dataclass(frozen=True, slots=True)
class Binding:
    """The project of one plain folder or one repository."""

    project: str
    remote: str | None
    """The digest of the folder's last known remote."""
    path: str
    """The path at which the folder was last seen."""
    author: bool = False
    """Whether the user works on the remote: the folder predates it, or has pushed to it."""


@dataclass(frozen=True, slots=True)
class LastSeen:
    """The project that was last seen at a path. It is used once the folder has been deleted."""

    project: str
    main: str | None
    """The main working tree, if the folder was a checkout."""


@dataclass(frozen=True, slots=True)
class Bindings:
    """The content of `projects.json`."""

    folders: dict[str, Binding] = field(default_factory=dict)
    """Bindings by `folder_key`. A repository's key is that of its git folder."""
    remotes: dict[str, str] = field(default_factory=dict)
    """Projects, by the digest of their remote, oldest first."""
    paths: dict[str, LastSeen] = field(default_factory=dict)
    unlinked: dict[str, str] = field(default_factory=dict)
    """The projects of checkouts that were unpacked or copied here, by `folder_key`."""
    links: dict[str, str] = field(default_factory=dict)
    """For each trusted checkout whose `.git` is a link: its `folder_key`, by its path."""
    stamps: dict[str, int] = field(default_factory=dict)
    """The `move_stamp` of each repository in `folders`, by `folder_key`."""

    def copy(self) -> "Bindings":
        """Make a copy that can be changed."""
        return Bindings(*(getattr(self, each.name).copy() for each in fields(self)))


class BindingsFile:
    """Access to `projects.json`. Any number of processes may read and change it at once."""

    def __init__(self, state_root: Path) -> None:
        self._path = state_root / "projects.json"
        self._parsed: tuple[bytes, Bindings] | None = None

    def read(self) -> Bindings:
        """Return the current bindings. The result is cached, so change only a copy of it."""
        with self._storage_errors():
            try:
                content = retry_while_in_use(self._path.read_bytes)
            except FileNotFoundError:
                return Bindings()
        if self._parsed is None or self._parsed[0] != content:
            self._parsed = content, self._parse(content)
        return self._parsed[1]

    def decide(self, choose: Callable[[Bindings], str], *, remember: bool) -> str:
        """Run `choose` on the bindings, and save what it changes. Only a change takes the lock."""
        stored = self.read()
        project = choose(changed := stored.copy())
        if remember and changed != stored:
            with self._storage_errors(ignore=_DISK_FULL_OR_READ_ONLY):
                make_private_folder(self._path.parent)
                with file_lock(self._path.with_suffix(".lock")).acquire(timeout=_LOCK_TIMEOUT):
                    project = choose(changed := self.read().copy())
                    content = json.dumps({"version": _VERSION, **asdict(changed)}, indent=1)
                    publish(self._path, content.encode())
        return project

    def _parse(self, content: bytes) -> Bindings:
        try:
            stored = json.loads(content)
            if stored["version"] != _VERSION:
                raise StorageError(
                    "unknown_format",
                    f"{self._path} has the unknown format version {stored['version']!r:.20}.",
                    HOW_TO_UPGRADE,
                )
            return Bindings(
                {key: Binding(**each) for key, each in stored["folders"].items()},
                dict(stored["remotes"]),
                {path: LastSeen(**each) for path, each in stored["paths"].items()},
                *(dict(stored.get(name, ())) for name in ("unlinked", "links", "stamps")),
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StorageError(
                "projects_damaged", f"{self._path} is damaged.", "Restore it, or move it away."
            ) from None

    @contextmanager
    def _storage_errors(self, ignore: tuple[int, ...] = ()) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in ignore:
                return
            raise StorageError(
                "projects_unavailable",
                f"{self._path} cannot be used: {error.strerror or 'it stays locked'}.",
                "Check the folder's permissions and free space.",
            ) from error
