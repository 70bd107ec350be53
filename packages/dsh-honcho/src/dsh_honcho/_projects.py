"""Which project a folder belongs to, if any."""

import json
import os
import re
import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dsh_honcho._bindings import Binding, Bindings, BindingsFile, Sighting
from dsh_honcho._errors import InputError
from dsh_honcho._folder_identity import born_before, identity
from dsh_honcho._ids import name_key
from dsh_honcho._repository import Checkout, checkout_at, checkouts_around, real


class Projects:
    """Maps folders to project ids. It writes to `state_root` alone, and never runs git.

    The first of these decides: `exclude`, the deepest of `pins`, `project_id`, the folder itself.
    """

    def __init__(
        self,
        state_root: Path,
        *,
        project_id: str | None = None,
        pins: Mapping[Path, str] | None = None,
        exclude: Sequence[Path] = (),
    ) -> None:
        self._file = BindingsFile(state_root)
        self._project_id = project_id
        self._pins = pins or {}
        self._exclude = exclude

    def resolve(self, folder: Path, *, remember: bool = True) -> str | None:
        """Name the project of `folder`, which need not exist any more. None: it is excluded.

        With `remember=False` the answer is the same, but nothing is written.
        """
        if "\0" in str(folder):
            raise InputError("invalid_folder", "A folder's path cannot contain NUL.")
        spelled, folder = Path(os.path.normpath(folder.absolute())), real(folder)
        checkouts = list(checkouts_around(folder))
        if self._exclude or self._pins:
            places = [folder, *self._counterparts(folder, checkouts), spelled]
            around = [key for place in places for key in _keys_upwards(place)]
            if any(key in around for excluded in self._exclude for key in _keys(excluded)):
                return None
            pinned = {key: project for pin, project in self._pins.items() for key in _keys(pin)}
            if project := next((pinned[key] for key in around if key in pinned), None):
                return project
        if self._project_id:
            return self._project_id
        checkout = next((each for each in checkouts if _speaks_for(each, folder)), None)
        return self._file.decide(lambda known: _derive(known, folder, checkout), remember=remember)

    def _counterparts(self, folder: Path, checkouts: list[Checkout]) -> list[Path]:
        """Find `folder` in the main working tree of each worktree that holds it, or once did."""
        trees = [(checkout.top, checkout.main) for checkout in checkouts]
        if identity(folder) is None:
            paths = self._file.read().paths
            trees += [(Path(top), Path(seen.main)) for top, seen in paths.items() if seen.main]
            for named in (*self._exclude, *self._pins):
                for checkout in checkouts_around(real(named)):
                    trees += [(top, checkout.main) for top in checkout.worktrees()]
        return [
            main / folder.relative_to(top)
            for top, main in trees
            if top != main and folder.is_relative_to(top)
        ]


def _keys(folder: Path) -> Iterator[Hashable]:
    """Identify a folder that a setting names, whatever links or letter case spell it."""
    yield real(folder)
    yield from _inode(folder)
    if checkout := checkout_at(real(folder)):
        yield checkout.git  # All that a worktree knows of a submodule is its git folder.


def _keys_upwards(folder: Path) -> Iterator[Hashable]:
    for each in (folder, *folder.parents):
        yield each
        yield from _inode(each)


def _inode(folder: Path) -> Iterator[Hashable]:
    with suppress(OSError):  # A folder that is gone is known by its path alone.
        status = folder.stat()
        if status.st_ino:
            yield status.st_dev, status.st_ino


def _speaks_for(checkout: Checkout, folder: Path) -> bool:
    """Tell a project's repository from one of dotfiles, which holds unrelated folders."""
    home = real(Path(os.path.expanduser("~")))  # noqa: PTH111 - `Path.home` can raise.
    return checkout.top == folder or not home.is_relative_to(checkout.top)


def _derive(known: Bindings, folder: Path, checkout: Checkout | None) -> str:
    """Name the project of a folder that no setting names, and note in `known` what was learned."""
    if project := _last_seen(known, folder):
        return project
    if checkout and (key := identity(checkout.git)):
        project = _bind_repository(known, key, checkout)
        known.paths[str(checkout.top)] = Sighting(project, str(checkout.main))
        return project
    if checkout and (seen := known.paths.get(str(checkout.top))):
        return seen.project  # A worktree that has lost track of its repository.
    path = str(folder)
    if (key := identity(folder)) is None:
        return _new_id(folder.name, path)
    project = known.folders[key].project if key in known.folders else _new_id(folder.name, key)
    known.folders[key] = Binding(project, remote=None, path=path, author=True)
    known.paths[path] = Sighting(project, None)
    return project


def _last_seen(known: Bindings, folder: Path) -> str | None:
    """Recall the project of a folder that is gone, or of the vanished checkout that held it."""
    for each in (folder, *folder.parents):
        if identity(each):
            break
        seen = known.paths.get(str(each))
        if seen and (seen.main or each == folder):
            return seen.project
    return None


def _bind_repository(known: Bindings, key: str, checkout: Checkout) -> str:
    remote = checkout.remote()
    digest = _digest(remote)
    # A repository made in a plain folder takes over that folder's binding.
    bound = known.folders.get(key) or known.folders.pop(identity(checkout.main) or "", None)
    if bound and (digest is None or bound.remote in (None, digest)):
        project, digest = bound.project, digest or bound.remote
    elif bound and digest not in known.remotes and _leads(known, bound):
        project = bound.project  # The remote was renamed or moved.
    elif remote:
        project = _project_of_remote(known, remote)
    else:
        project = _new_id(checkout.main.name, key)
    if digest:
        known.remotes.setdefault(digest, project)
    if bound and bound.project == project and bound.author:
        author = True
    else:  # A push counts only if it is this folder's: a copy has its original's in its log.
        author = digest is None or born_before(checkout.git, checkout.last_push())
    known.folders[key] = Binding(project, digest, str(checkout.main), author=author)
    return project


def _leads(known: Bindings, bound: Binding) -> bool:
    """Tell whether a folder takes its project along to the next remote that it is given.

    Only an author at the project's latest remote does, so a project never branches into two.
    """
    remotes = [digest for digest, project in known.remotes.items() if project == bound.project]
    return bound.remote is None or (bound.author and remotes[-1:] in ([], [bound.remote]))


def _project_of_remote(known: Bindings, remote: str | Path) -> str:
    if project := known.remotes.get(_digest(remote) or ""):
        return project
    # A folder here may have been given this remote since it was last seen.
    for key, bound in known.folders.items():
        source = checkout_at(Path(bound.path)) if _leads(known, bound) else None
        if source and source.remote() == remote and key in _identities(source):
            return bound.project
    if isinstance(remote, str):
        return _new_id(remote.rpartition("/")[2], remote)
    # A clone of a local working tree joins the project that the working tree has, or will get.
    if source := checkout_at(remote):
        keys = _identities(source)
        if project := next((known.folders[k].project for k in keys if k in known.folders), None):
            return project
        if isinstance(upstream := source.remote(), str):
            return _project_of_remote(known, upstream)
        if keys and upstream is None:
            return _new_id(source.main.name, keys[0])
    return _new_id(remote.name, str(remote))


def _identities(checkout: Checkout) -> list[str]:
    return [key for folder in (checkout.git, checkout.main) if (key := identity(folder))]


def _digest(remote: str | Path | None) -> str | None:
    return None if remote is None else _hash(str(remote))


def _new_id(name: str, origin: str) -> str:
    """Make an id that a person can recognize and that only `origin` gets."""
    letters = unicodedata.normalize("NFKD", name.removesuffix(".git")).encode("ascii", "ignore")
    readable = "-".join(re.findall(r"\w+", letters.decode().lower()))[:40] or "project"
    return f"{readable}-{_hash(origin)[:16]}"


def _hash(name: str) -> str:
    return name_key(json.dumps(name))  # Escaped, since not every file name is valid Unicode.
