"""Distinguishes git data that git created on this machine from data that was unpacked or copied.

An archive controls its files' contents and modification times. It cannot control their birth and
change times, which the file system sets, so the checks rely on those.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dsh_honcho._projects.folder_key import birth_time
from dsh_honcho._projects.repository import Checkout

_SECOND = 10**9
_SLACK = 2 * _SECOND
"""The longest expected gap, in nanoseconds, between two files written by one git command."""
_SAMPLE = 16
"""How many entries of a folder are examined."""

_NEVER_BACKDATED = ("config", "HEAD", "description", "refs/tags", "objects/info", "objects/pack")
"""Git never backdates these files, so a backdated one shows that the folder was copied."""
_HISTORY = ("index", "packed-refs", "logs", "refs/*/*", "objects/??")


def is_copied_repository(checkout: Checkout) -> bool:
    """Tell whether the git folder of `checkout` was unpacked or copied, not made here by git."""
    git = checkout.git
    folders = git / "objects", git / "refs"
    if not all(map(Path.is_dir, folders)) or is_copied_config(checkout):
        return True
    if not (initialized := max(map(birth_time, folders))):
        return False
    if any(_is_backdated(git / name) for name in _NEVER_BACKDATED):
        return True
    # Git creates `objects` and `refs` before it writes a remote or any history. A copy fills one
    # folder before it creates the next, so some of that content is older than one of them.
    history = min(_history_times(git), default=None)
    if _last_change(git / "config") < initialized or (history and history < initialized):
        return True
    templates_came_first = birth_time(git / "description") <= initialized
    if history is None:
        return not templates_came_first or _got_its_remote_at_once(git)
    if templates_came_first and initialized < history:
        return False
    # The order is inconclusive: the clock is too coarse, or a copy created all folders first. Fall
    # back on the dates inside the files. They are the last resort, because GIT_COMMITTER_DATE can
    # put any date in a reflog.
    created = min(birth_time(git), birth_time(checkout.main))
    logged, indexed = checkout.first_reflog_time(), checkout.first_index_time()
    if logged is None and indexed is None:
        return True
    return (logged is not None and logged < created // _SECOND) or 0 < (indexed or 0) < created


def is_copied_config(checkout: Checkout) -> bool:
    """Tell whether the file that names the remote was put there by something other than git."""
    config = checkout.git / "config"
    return config.is_symlink() or _is_backdated(config)


def is_copied_link(checkout: Checkout) -> bool:
    """Tell whether `.git` is a file or a symbolic link that leads to another folder's git data."""
    link, target = checkout.top / ".git", checkout.linked
    if target is None:
        return False
    if target != checkout.git and target.parent != checkout.git / "worktrees":
        return True  # Git writes `commondir` only in a worktree's folder under `worktrees`.
    owner = checkout.registered_top()
    if owner == checkout.top:
        return False
    if target.name == ".git" or (owner and (owner / ".git").exists()) or _is_backdated(link):
        return True
    if target.parent == checkout.top:
        return False
    # What remains is a moved worktree or `--separate-git-dir`. If git made the link, it created
    # `written_next` right afterwards.
    written_next = target / ("objects" if target == checkout.git else "commondir")
    born = birth_time(link)
    return not born or not 0 <= birth_time(written_next) - born < _SLACK


def move_stamp(checkout: Checkout) -> int | None:
    """Return a value that identifies a repository after a move to another file system.

    It is the modification time of git's config. If that time is so coarse that an archive's author
    could guess it, the result is None.
    """
    with suppress(OSError):
        modified = (checkout.git / "config").stat().st_mtime_ns
        return modified if modified % 10**6 else None
    return None


def _is_backdated(path: Path) -> bool:
    """Tell whether a program set the modification time of `path`, as tar, unzip and `cp -a` do."""
    try:
        status = path.lstat()
    except OSError:
        return False
    modified, changed, born = status.st_mtime_ns, status.st_ctime_ns, birth_time(path)
    if sys.platform == "win32":  # Its `st_ctime` is the birth time.
        return modified < born - _SLACK
    # The birth time is unusable here: it is missing, or (on macOS) backdating moves it too. The
    # change time is weaker evidence, since `chmod` updates it, so it is used only for the two files
    # that determine the project.
    if not born or sys.platform == "darwin":
        return path.name in ("config", ".git") and abs(changed - modified) > _SLACK
    return modified != changed and not born <= modified <= changed


def _got_its_remote_at_once(git: Path) -> bool:
    """Tell whether the remote appeared too soon after `git init` for a user to have added it."""
    # The test needs a fine clock. Distinct birth times on git's sample hooks show that it is one.
    hooks = set(map(birth_time, islice(git.glob("hooks/*"), _SAMPLE)))
    pause = _last_change(git / "config") - birth_time(git / "refs")
    return len(hooks) > _SAMPLE // 4 and pause < _SECOND // 1000


def _history_times(git: Path) -> Iterator[int]:
    """Yield the times at which a sample of the refs and objects entered the repository."""
    for pattern in _HISTORY:
        yield from filter(None, map(birth_time, islice(git.glob(pattern), _SAMPLE)))
    # A local clone hard-links its packs, so they keep their old birth times. Use change times.
    yield from filter(None, map(_last_change, islice(git.glob("objects/pack/*"), _SAMPLE)))


def _last_change(path: Path) -> int:
    try:
        status = path.lstat()
    except OSError:
        return 0
    return max(status.st_ctime_ns, status.st_mtime_ns)
