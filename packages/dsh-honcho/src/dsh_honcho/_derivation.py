"""The project of a folder that no setting names."""

import json
import re
import unicodedata
from pathlib import Path

from dsh_honcho._arrival import config_arrived, link_arrived, move_stamp, repository_arrived
from dsh_honcho._bindings import Binding, Bindings, Sighting
from dsh_honcho._folder_identity import born_before, identity
from dsh_honcho._ids import name_key
from dsh_honcho._repository import Checkout, checkout_at


def derive(known: Bindings, folder: Path, checkout: Checkout | None) -> str:
    """Name the project of a folder that no setting names, and note in `known` what was learned."""
    if project := _last_seen(known, folder):
        return project
    if checkout and (project := _bind_checkout(known, checkout)):
        return project
    path = str(folder)
    if (key := identity(folder)) is None:
        return _new_id(folder.name, path)
    project = known.folders[key].project if key in known.folders else _new_id(folder.name, key)
    known.folders[key] = Binding(project, remote=None, path=path, author=True)
    known.paths[path] = Sighting(project, None)
    return project


def has_foreign_link(known: Bindings, checkout: Checkout) -> bool:
    """Tell whether `.git` leads to git data that this checkout was never part of."""
    if not link_arrived(checkout):
        return False
    # A worktree that was accepted before may have been pruned, or its repository moved.
    path, key = str(checkout.top), identity(checkout.top)
    seen = None if key in known.unlinked else known.paths.get(path)
    return not (seen and seen.main == str(checkout.main) and known.links.get(path, key) == key)


def claimed_project(known: Bindings, checkout: Checkout) -> tuple[Path, str] | None:
    """Give the folder to pin and the project that its git files name, if it is kept out of that.

    `known` must already hold what `derive` learned of `checkout`.
    """
    if has_foreign_link(known, checkout):
        if key := identity(checkout.git):
            return checkout.top, _bind_repository(known, key, checkout)
    elif identity(checkout.git) in known.unlinked and (remote := checkout.remote()):
        folder = checkout.main if checkout.main != checkout.git else checkout.top
        return folder, _project_of_remote(known, remote)
    return None


def _bind_checkout(known: Bindings, checkout: Checkout) -> str | None:
    """Name the project of a working tree. None: it has no git data, and is a plain folder."""
    path, key = str(checkout.top), identity(checkout.git)
    own_key = identity(checkout.top) or path
    if has_foreign_link(known, checkout):
        if key is None:
            return None
        project = _keep_apart(known, own_key, checkout.top)
        known.paths[path] = Sighting(project, path)
        return project
    if key is None:  # A worktree that has lost track of its repository.
        return seen.project if (seen := known.paths.get(path)) else None
    project = _bind_repository(known, key, checkout)
    known.paths[path] = Sighting(project, str(checkout.main))
    if checkout.linked:
        known.links[path] = own_key
    return project


def _keep_apart(known: Bindings, key: str, folder: Path) -> str:
    """Give a folder whose git files came from elsewhere a project that no remote leads to."""
    if key not in known.unlinked:
        plain = known.folders.pop(identity(folder) or "", None)
        known.unlinked[key] = plain.project if plain else _new_id(folder.name, key)
    return known.unlinked[key]


def _is_unlinked(known: Bindings, key: str, checkout: Checkout) -> bool:
    """Tell whether a repository came from elsewhere with a remote, which then proves nothing."""
    if key in known.folders:
        return False
    return key in known.unlinked or (checkout.remote() is not None and repository_arrived(checkout))


def _follow_move(known: Bindings, key: str, checkout: Checkout) -> None:
    """Carry over the binding of a repository that was moved here from another file system."""
    if key in known.folders or key in known.unlinked:
        return
    stamp = move_stamp(checkout)
    for old, bound in known.folders.items():
        if stamp and known.stamps.get(old) == stamp:
            left = checkout_at(Path(bound.path))
            if not (left and old in _identities(left)):
                known.folders[key] = bound
                del known.stamps[old]  # Later copies are not that move.
                return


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
    _follow_move(known, key, checkout)
    if _is_unlinked(known, key, checkout):
        return _keep_apart(known, key, checkout.main)
    remote = checkout.remote()
    # A repository made in a plain folder takes over that folder's binding.
    bound = known.folders.get(key) or known.folders.pop(identity(checkout.main) or "", None)
    if bound and bound.remote != _digest(remote) and config_arrived(checkout):
        remote = None  # An archive was unpacked over the repository.
    digest = _digest(remote)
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
    if stamp := move_stamp(checkout):
        known.stamps[key] = stamp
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
        if (
            source
            and source.remote() == remote
            and key in _identities(source)
            and not (config_arrived(source) or _unlinked_project(known, source))
        ):
            return bound.project
    if isinstance(remote, str):
        return _new_id(remote.rpartition("/")[2], remote)
    # A clone of a local working tree joins the project that the working tree has, or will get.
    if source := checkout_at(remote):
        if project := _unlinked_project(known, source):
            return project
        keys = _identities(source)
        if project := next((known.folders[k].project for k in keys if k in known.folders), None):
            return project
        if isinstance(upstream := source.remote(), str):
            return _project_of_remote(known, upstream)
        if keys and upstream is None:
            return _new_id(source.main.name, keys[0])
    return _new_id(remote.name, str(remote))


def _unlinked_project(known: Bindings, checkout: Checkout) -> str | None:
    """Name the project of `checkout` if its git files came from elsewhere."""
    if has_foreign_link(known, checkout):
        return _keep_apart(known.copy(), identity(checkout.top) or "", checkout.top)
    key = identity(checkout.git)
    if key and _is_unlinked(known, key, checkout):
        return _keep_apart(known.copy(), key, checkout.main)
    return None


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
