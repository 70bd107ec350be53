"""Reads git's files directly. Git is never run, because a repository could make it run code."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

_MAX_FILE_BYTES = 1 << 20

_SECTION = re.compile(r'\s*\[\s*(?:remote\s+"(?P<remote>[^"]*)"\s*\])?', re.IGNORECASE)
_URL_SETTING = re.compile(r'\s*url\s*=\s*(?:"([^"]+)"|([^#;]+))', re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^\]/]*\]|[^/:]+)(?::\d*)?(/[^?#]*)", re.I)
# One letter before the colon is a Windows drive.
_SCP = re.compile(r"(?:[^/@]*@)?(\[[^\]/]*\]|[^/\\:]{2,}):(.*)")
_PUSH = re.compile(r"> (\d{1,12}) [+-]\d{4}\tupdate by push$", re.MULTILINE)
_REFLOG_TIME = re.compile(r"> (\d{1,12}) [+-]\d{4}")
_WORKTREE_SETTING = re.compile(r'^\s*worktree\s*=\s*"?([^"\n]+)', re.IGNORECASE | re.MULTILINE)
_INDEX_START = struct.Struct(">12xII")  # The header, then the first entry's change time.
_SERVICE_PREFIX = re.compile(r"^(?:www|ssh|altssh)\.")


class Checkout(NamedTuple):
    """One working tree of a repository."""

    top: Path
    git: Path
    """The git folder that all the repository's worktrees share."""
    linked: Path | None = None
    """Where `.git` leads, if it is a file or a symbolic link."""

    @property
    def main(self) -> Path:
        """The main working tree, or the git folder if that is not inside a working tree."""
        return self.git.parent if self.git.name == ".git" else self.git

    def remote(self) -> str | Path | None:
        """Return `origin`, or else the first remote, as `host/path` or as a local folder."""
        urls: dict[str, str] = {}
        remote = None
        for line in _read(self.git / "config").splitlines():
            if section := _SECTION.match(line):
                remote = section["remote"]
            elif remote and (setting := _URL_SETTING.match(line)):
                urls.setdefault(remote, (setting[1] or setting[2]).strip().replace("\\\\", "\\"))
        url = urls.get("origin") or next(iter(urls.values()), None)
        return _address(url, self.main) if url else None

    def last_push(self) -> int:
        """Return the Unix time at which the current branch was last pushed to `origin`, or 0."""
        branch = _read(self.git / "HEAD").removeprefix("ref: refs/heads/")
        log = _read(self.git / "logs/refs/remotes/origin" / branch)
        return max(map(int, _PUSH.findall(log)), default=0)

    def first_reflog_time(self) -> int | None:
        """Return the Unix time of the oldest entry in the reflog of `HEAD`, if there is one."""
        entry = _REFLOG_TIME.search(_read(self.git / "logs/HEAD"))
        return int(entry[1]) if entry else None

    def first_index_time(self) -> int | None:
        """Return the change time, in nanoseconds, that the index records for its first file."""
        index = self.git / "index"
        with suppress(OSError, struct.error):
            if index.is_file():
                with index.open("rb") as file:
                    seconds, nanoseconds = _INDEX_START.unpack(file.read(_INDEX_START.size))
                return int(seconds * 10**9 + nanoseconds)
        return None

    def registered_top(self) -> Path | None:
        """Return the working tree that the linked git folder names as its own, if it names one."""
        if self.linked is None:
            return None
        if self.linked != self.git:
            link = _read(self.linked / "gitdir")
            return real_path((self.linked / link).parent) if link else None
        setting = _WORKTREE_SETTING.search(_read(self.git / "config"))
        return real_path(self.git / setting[1].strip()) if setting else None

    def worktrees(self) -> list[Path]:
        """List the linked worktrees, with those that were deleted but not yet pruned."""
        links = self.git.glob("worktrees/*/gitdir")
        return [real_path(link.parent / _read(link)).parent for link in links]


def checkout_at(top: Path) -> Checkout | None:
    """Find the working tree whose top is exactly `top`."""
    git = top / ".git"
    if (pointer := _read(git)).startswith("gitdir:"):
        git = real_path(top / pointer.removeprefix("gitdir:").strip())
        # A pruned worktree has no `commondir`, but its `gitdir:` path still shows the repository.
        common = _read(git / "commondir") or ("../.." if git.parent.name == "worktrees" else ".")
        return Checkout(top, real_path(git / common), git)
    if not _read(git / "HEAD"):
        return None
    target = real_path(git)
    return Checkout(top, target, None if target == git else target)


def checkouts_around(folder: Path) -> Iterator[Checkout]:
    """Find the working trees that hold `folder`, innermost first."""
    return filter(None, map(checkout_at, (folder, *folder.parents)))


def real_path(path: Path) -> Path:
    """Follow every link in `path`, which need not exist."""
    return Path(os.path.realpath(path))


def _address(url: str, base: Path) -> str | Path:
    """Normalize a remote's URL: drop its scheme, credentials and port, and use lower case."""
    if url.startswith("file://"):
        url = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(url.removeprefix("file://")))
    elif match := _URL.match(url) or _SCP.match(url):
        host, path = match[1].lower(), unquote(match[2]).lower()
        return f"{_SERVICE_PREFIX.sub('', host)}/{path.strip('/').removesuffix('.git')}"
    folder = real_path(base / url)
    return folder.parent if folder.name == ".git" else folder


def _read(file: Path) -> str:
    """Read one of git's small files. Return "" if it is missing, unreadable or not a file."""
    try:
        if not file.is_file():
            return ""
        with file.open(encoding="utf-8-sig", errors="surrogateescape") as text:
            return text.read(_MAX_FILE_BYTES).replace("\0", "").strip()
    except OSError:
        return ""
