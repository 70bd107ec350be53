"""The file that remembers which project a folder belongs to, wherever the folder moves."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from dsh_honcho._errors import StorageError
from dsh_honcho._files import (
    file_lock,
    make_private_folder,
    publish,
    retry_while_in_use,
    unless_disk_is_full,
)

_VERSION = 1
_LOCK_TIMEOUT = 10


@dataclass(frozen=True, slots=True)
class Binding:
    """The project of one plain folder or one repository."""

    project: str
    remote: str | None
    """The digest of the last remote that it had."""
    path: str
    """Where it was last seen."""
    author: bool = False
    """Whether it came before that remote or has pushed to it, as no copy of a template does."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """What was last at a path, for when the folder is gone."""

    project: str
    main: str | None
    """The main working tree, if the folder was a checkout."""


@dataclass(frozen=True, slots=True)
class Bindings:
    """The content of the file."""

    folders: dict[str, Binding] = field(default_factory=dict)
    """By `identity`: of the git folder for a repository, and otherwise of the folder itself."""
    remotes: dict[str, str] = field(default_factory=dict)
    """Projects, by the digest of their remote, oldest first."""
    paths: dict[str, Sighting] = field(default_factory=dict)
    unlinked: dict[str, str] = field(default_factory=dict)
    """The projects of checkouts that were unpacked or copied here, by `identity`."""
    links: dict[str, str] = field(default_factory=dict)
    """The `identity` of each accepted checkout whose `.git` leads elsewhere, by its path."""
    stamps: dict[str, int] = field(default_factory=dict)
    """The `move_stamp` of each repository in `folders`, by `identity`."""

    def copy(self) -> "Bindings":
        """Make a copy that can be changed."""
        return Bindings(*(getattr(self, each.name).copy() for each in fields(self)))


class BindingsFile:
    """Any number of processes may read and change it at once."""

    def __init__(self, state_root: Path) -> None:
        self._path = state_root / "projects.json"
        self._parsed: tuple[bytes, Bindings] | None = None

    def read(self) -> Bindings:
        """Give the bindings as they are now. They are shared: change only a copy."""
        with self._explained():
            try:
                content = retry_while_in_use(self._path.read_bytes)
            except FileNotFoundError:
                return Bindings()
        if self._parsed is None or self._parsed[0] != content:
            self._parsed = content, self._parse(content)
        return self._parsed[1]

    def decide(self, choose: Callable[[Bindings], str], *, remember: bool) -> str:
        """Run `choose` on the bindings, and keep what it changes. Only a change takes the lock."""
        stored = self.read()
        project = choose(changed := stored.copy())
        if remember and changed != stored:
            with self._explained(), unless_disk_is_full():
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
                    "Upgrade dsh-honcho.",
                )
            return Bindings(
                {key: Binding(**each) for key, each in stored["folders"].items()},
                dict(stored["remotes"]),
                {path: Sighting(**each) for path, each in stored["paths"].items()},
                *(dict(stored.get(name, ())) for name in ("unlinked", "links", "stamps")),
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StorageError(
                "projects_damaged", f"{self._path} is damaged.", "Restore it, or move it away."
            ) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                "projects_unavailable",
                f"{self._path} cannot be used: {error.strerror or 'it stays locked'}.",
                "Check the folder's permissions and free space.",
            ) from error
