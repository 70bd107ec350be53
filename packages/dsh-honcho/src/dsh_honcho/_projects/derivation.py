"""Derives a project id from a folder's git remote, or else from the folder itself."""

import json
import re
import unicodedata
from pathlib import Path

from dsh_honcho._ids import name_key
from dsh_honcho._projects.bindings import Binding, Bindings, LastSeen
from dsh_honcho._projects.copies import (
    is_copied_config,
    is_copied_link,
    is_copied_repository,
    move_stamp,
)
from dsh_honcho._projects.folder_key import birth_time, folder_key
from dsh_honcho._projects.repository import Checkout, checkout_at


def derive(known: Bindings, folder: Path, checkout: Checkout | None) -> str:
    """Return the project of a folder that no setting covers, and record the result in `known`."""
    if project := _last_seen(known, folder):
        return project
    if checkout and (project := _bind_checkout(known, checkout)):
        return project
    path = str(folder)
    if (key := folder_key(folder)) is None:
        return _new_id(folder.name, path)
    project = known.folders[key].project if key in known.folders else _new_id(folder.name, key)
    known.folders[key] = Binding(project, remote=None, path=path, author=True)
    known.paths[path] = LastSeen(project, None)
    return project


def has_foreign_link(known: Bindings, checkout: Checkout) -> bool:
    """Tell whether `.git` leads to git data that this checkout was never part of."""
    if not is_copied_link(checkout):
        return False
    # Keep trusting a known worktree, even if it has been pruned or its repository has moved.
    path, key = str(checkout.top), folder_key(checkout.top)
    seen = None if key in known.unlinked else known.paths.get(path)
    return not (seen and seen.main == str(checkout.main) and known.links.get(path, key) == key)


def claimed_project(known: Bindings, checkout: Checkout) -> tuple[Path, str] | None:
    """For a copied checkout, return the folder to pin and the project that its git files claim.

    Call `derive` with the same `known` first.
    """
    if has_foreign_link(known, checkout):
        if key := folder_key(checkout.git):
            return checkout.top, _bind_repository(known, key, checkout)
    elif folder_key(checkout.git) in known.unlinked and (remote := checkout.remote()):
        folder = checkout.main if checkout.main != checkout.git else checkout.top
        return folder, _project_of_remote(known, remote)
    return None


def _bind_checkout(known: Bindings, checkout: Checkout) -> str | None:
    """Return the project of a working tree, or None if its git data is missing."""
    path, key = str(checkout.top), folder_key(checkout.git)
    own_key = folder_key(checkout.top) or path
    if has_foreign_link(known, checkout):
        if key is None:
            return None
        project = _separate_project(known, own_key, checkout.top)
        known.paths[path] = LastSeen(project, path)
        return project
    if key is None:  # A worktree that has lost track of its repository.
        return seen.project if (seen := known.paths.get(path)) else None
    project = _bind_repository(known, key, checkout)
    known.paths[path] = LastSeen(project, str(checkout.main))
    if checkout.linked:
        known.links[path] = own_key
    return project


def _separate_project(known: Bindings, key: str, folder: Path) -> str:
    """Assign a project of its own to a folder whose git files were copied from elsewhere."""
    if key not in known.unlinked:
        plain = known.folders.pop(folder_key(folder) or "", None)
        known.unlinked[key] = plain.project if plain else _new_id(folder.name, key)
    return known.unlinked[key]


def _is_unlinked(known: Bindings, key: str, checkout: Checkout) -> bool:
    """Tell whether a repository was copied here with a remote, which therefore is not trusted."""
    if key in known.folders:
        return False
    return key in known.unlinked or (
        checkout.remote() is not None and is_copied_repository(checkout)
    )


def _follow_move(known: Bindings, key: str, checkout: Checkout) -> None:
    """Carry over the binding of a repository that was moved here from another file system."""
    if key in known.folders or key in known.unlinked:
        return
    stamp = move_stamp(checkout)
    for old, bound in known.folders.items():
        if stamp and known.stamps.get(old) == stamp:
            left = checkout_at(Path(bound.path))
            if not (left and old in _folder_keys(left)):
                known.folders[key] = bound
                del known.stamps[old]  # So a later copy is not taken for a move.
                return


def _last_seen(known: Bindings, folder: Path) -> str | None:
    """Return the project that a deleted folder, or the deleted checkout around it, last had."""
    for each in (folder, *folder.parents):
        if folder_key(each):
            break
        seen = known.paths.get(str(each))
        if seen and (seen.main or each == folder):
            return seen.project
    return None


def _bind_repository(known: Bindings, key: str, checkout: Checkout) -> str:
    _follow_move(known, key, checkout)
    if _is_unlinked(known, key, checkout):
        return _separate_project(known, key, checkout.main)
    remote = checkout.remote()
    # A repository made in a plain folder takes over that folder's binding.
    bound = known.folders.get(key) or known.folders.pop(folder_key(checkout.main) or "", None)
    if bound and bound.remote != _digest(remote) and is_copied_config(checkout):
        remote = None  # An archive overwrote the config; distrust its remote.
    digest = _digest(remote)
    if bound and (digest is None or bound.remote in (None, digest)):
        project, digest = bound.project, digest or bound.remote
    elif bound and digest not in known.remotes and _keeps_project(known, bound):
        project = bound.project  # The remote was renamed or moved.
    elif remote:
        project = _project_of_remote(known, remote)
    else:
        project = _new_id(checkout.main.name, key)
    if digest:
        known.remotes.setdefault(digest, project)
    if bound and bound.project == project and bound.author:
        author = True
    else:  # A copy inherits the original's reflog, so only pushes since its creation count.
        author = digest is None or 0 < birth_time(checkout.git) < checkout.last_push() * 10**9
    known.folders[key] = Binding(project, digest, str(checkout.main), author=author)
    if stamp := move_stamp(checkout):
        known.stamps[key] = stamp
    return project


def _keeps_project(known: Bindings, bound: Binding) -> bool:
    """Tell whether a folder keeps its project when its remote changes.

    It does if it had no remote, or if its binding has `author` set and its old remote was the
    project's latest. This keeps one project from splitting into two.
    """
    remotes = [digest for digest, project in known.remotes.items() if project == bound.project]
    return bound.remote is None or (bound.author and remotes[-1:] in ([], [bound.remote]))


def _project_of_remote(known: Bindings, remote: str | Path) -> str:
    if project := known.remotes.get(_digest(remote) or ""):
        return project
    # A folder here may have been given this remote since it was last seen.
    for key, bound in known.folders.items():
        source = checkout_at(Path(bound.path)) if _keeps_project(known, bound) else None
        if (
            source
            and source.remote() == remote
            and key in _folder_keys(source)
            and not (is_copied_config(source) or _unlinked_project(known, source))
        ):
            return bound.project
    if isinstance(remote, str):
        return _new_id(remote.rpartition("/")[2], remote)
    # A clone of a local working tree joins the project that the working tree has, or will get.
    if source := checkout_at(remote):
        if project := _unlinked_project(known, source):
            return project
        keys = _folder_keys(source)
        if project := next((known.folders[k].project for k in keys if k in known.folders), None):
            return project
        if isinstance(upstream := source.remote(), str):
            return _project_of_remote(known, upstream)
        if keys and upstream is None:
            return _new_id(source.main.name, keys[0])
    return _new_id(remote.name, str(remote))


def _unlinked_project(known: Bindings, checkout: Checkout) -> str | None:
    """Return the separate project of `checkout`, if its git files were copied from elsewhere."""
    if has_foreign_link(known, checkout):
        return _separate_project(known.copy(), folder_key(checkout.top) or "", checkout.top)
    key = folder_key(checkout.git)
    if key and _is_unlinked(known, key, checkout):
        return _separate_project(known.copy(), key, checkout.main)
    return None


def _folder_keys(checkout: Checkout) -> list[str]:
    return [key for folder in (checkout.git, checkout.main) if (key := folder_key(folder))]


def _digest(remote: str | Path | None) -> str | None:
    return None if remote is None else _hash(str(remote))


def _new_id(name: str, origin: str) -> str:
    """Build a project id from a readable `name` and a hash of `origin`, which makes it unique."""
    letters = unicodedata.normalize("NFKD", name.removesuffix(".git")).encode("ascii", "ignore")
    readable = "-".join(re.findall(r"\w+", letters.decode().lower()))[:40] or "project"
    return f"{readable}-{_hash(origin)[:16]}"


def _hash(name: str) -> str:
    return name_key(json.dumps(name))  # Escaped, since not every file name is valid Unicode.
