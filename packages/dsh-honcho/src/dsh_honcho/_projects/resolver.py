"""Resolves a folder to its project, from the settings first and then from the folder itself."""

import json
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dsh_honcho._errors import InputError
from dsh_honcho._projects.bindings import BindingsFile
from dsh_honcho._projects.derivation import claimed_project, derive, has_foreign_link
from dsh_honcho._projects.folder_key import folder_key
from dsh_honcho._projects.repository import Checkout, checkout_at, checkouts_around, real_path


class Projects:
    """Maps folders to project ids. It writes only under `state_root`, and never runs git.

    In order of precedence: `exclude`, the deepest of `pins`, `project_id`, the folder itself.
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
        """Return the project id of `folder`, or None if it is excluded. The folder need not exist.

        With `remember=False` the answer is the same, but nothing is written.
        """
        if "\0" in str(folder):
            raise InputError("invalid_folder", "A folder's path cannot contain NUL.")
        if self._is_excluded(folder):
            return None
        if project := self._configured(folder):
            return project
        folder = real_path(folder)
        checkout = _checkout_of(folder)
        return self._file.decide(lambda known: derive(known, folder, checkout), remember=remember)

    def of_session(
        self,
        start: str | Path | None,
        visited: Iterable[str | Path],
        explicit: str | None,
        *,
        remember: bool = True,
    ) -> str | None:
        """Return the `explicit` project of a session, or else that of the folder `start`.

        Return None if `start`, or a folder that the session has `visited` since, is excluded.
        """
        if not all(self.resolve(Path(each).absolute(), remember=False) for each in visited):
            return None
        if start is None:
            return explicit
        derived = self.resolve(Path(start).absolute(), remember=remember and explicit is None)
        return derived if derived is None or explicit is None else explicit

    def known_ids(self) -> set[str]:
        """Return the ids of all projects that folders on this machine have belonged to."""
        known = self._file.read()
        return {seen.project for seen in known.paths.values()} | {*known.remotes.values()}

    def folders_of(self, project: str) -> list[Path]:
        """List the folders that are pinned to `project`, then those last seen belonging to it.

        A folder in the list may since have been deleted, excluded or pinned to another project.
        """
        pinned = [folder for folder, id_ in self._pins.items() if id_ == project]
        seen = [Path(at) for at, last in self._file.read().paths.items() if last.project == project]
        return list(dict.fromkeys([*pinned, *seen]))

    def link_notice(self, folder: Path) -> str | None:
        """If `folder` is a copied checkout, explain how to link it to its repository's project."""
        checkout = _checkout_of(real_path(folder))
        if checkout is None or self._is_excluded(folder) or self._configured(folder):
            return None
        known = self._file.read().copy()
        own = derive(known, real_path(folder), checkout)
        claim = claimed_project(known, checkout)
        if claim is None or claim[1] == own:
            return None
        top, project = claim
        return (
            "This folder's .git was unpacked or copied here, so the folder has a memory of its "
            "own. If you trust it, link it to its repository's memory with this line under "
            f"[projects] in the configuration: {json.dumps(str(top), ensure_ascii=False)} = "
            f'"{project}"'
        )

    def _is_excluded(self, folder: Path) -> bool:
        if not self._exclude:
            return False
        around = self._keys_around(folder, list(checkouts_around(real_path(folder))))
        return any(key in around for excluded in self._exclude for key in _keys(excluded))

    def _configured(self, folder: Path) -> str | None:
        """Return the project that a pin, or else `project_id`, chooses for `folder`."""
        if not self._pins:
            return self._project_id
        checkouts = [
            each
            for each in checkouts_around(real_path(folder))
            if not (each.linked and has_foreign_link(self._file.read(), each))
        ]
        pinned = {key: project for pin, project in self._pins.items() for key in _keys(pin)}
        around = self._keys_around(folder, checkouts)
        return next((pinned[key] for key in around if key in pinned), self._project_id)

    def _keys_around(self, folder: Path, checkouts: list[Checkout]) -> list[Hashable]:
        """Return the paths and inodes of `folder` and of all its ancestors, innermost first."""
        spelled, folder = Path(os.path.normpath(folder.absolute())), real_path(folder)
        places = [folder, *self._counterparts(folder, checkouts), spelled]
        return [key for place in places for key in _keys_upwards(place)]

    def _counterparts(self, folder: Path, checkouts: list[Checkout]) -> list[Path]:
        """If `folder` is or was in a linked worktree, return the same path in the main tree."""
        trees = [(checkout.top, checkout.main) for checkout in checkouts]
        if folder_key(folder) is None:
            paths = self._file.read().paths
            trees += [(Path(top), Path(seen.main)) for top, seen in paths.items() if seen.main]
            for named in (*self._exclude, *self._pins):
                for checkout in checkouts_around(real_path(named)):
                    trees += [(top, checkout.main) for top in checkout.worktrees()]
        return [
            main / folder.relative_to(top)
            for top, main in trees
            if top != main and folder.is_relative_to(top)
        ]


def _keys(folder: Path) -> Iterator[Hashable]:
    """Yield keys that match a configured folder, through any symlink and in any letter case."""
    yield real_path(folder)
    yield from _inode(folder)
    if checkout := checkout_at(real_path(folder)):
        yield checkout.git  # A submodule's worktree refers only to its git folder.


def _keys_upwards(folder: Path) -> Iterator[Hashable]:
    for each in (folder, *folder.parents):
        yield each
        yield from _inode(each)


def _inode(folder: Path) -> Iterator[Hashable]:
    with suppress(OSError):  # A deleted folder is matched by its path alone.
        status = folder.stat()
        if status.st_ino:
            yield status.st_dev, status.st_ino


def _checkout_of(folder: Path) -> Checkout | None:
    """Find the checkout that holds `folder`, ignoring a dotfiles repository in the home folder."""
    home = real_path(Path(os.path.expanduser("~")))  # noqa: PTH111 - `Path.home` can raise.
    around = checkouts_around(folder)
    return next((c for c in around if c.top == folder or not home.is_relative_to(c.top)), None)
