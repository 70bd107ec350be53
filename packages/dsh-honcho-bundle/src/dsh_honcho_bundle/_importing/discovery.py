"""Finds the histories of agents on this machine, and the logs in a folder. It writes nothing."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from zstandard import ZstdError

from dsh_agent_memory import SessionLog, find_logs, is_root
from dsh_honcho import InputError
from dsh_honcho_bundle._config import Config, load_config, projects_of
from dsh_honcho_bundle._importing.formats import CLAUDE_CODE, CODEX, SPECSTORY, reader_of
from dsh_honcho_bundle._importing.source import HEAD_BYTES, Source
from dsh_honcho_bundle._importing.turns import absolute_folder

_HOMES = {
    "DSH": ("DSH_HOME", ".dsh"),
    "Claude Code": ("CLAUDE_CONFIG_DIR", ".claude"),
    "Codex": ("CODEX_HOME", ".codex"),
}
_SESSION_FOLDERS = ("projects", "sessions", "archived_sessions", ".specstory")
_SIGNS_OF_A_HOME = ("history.jsonl", "settings.json", "config.toml")
_SKIPPED_FOLDERS = {".git", ".venv", "node_modules", "subagents"}


class PastSession(NamedTuple):
    id: str
    project: str
    log: Path


@dataclass(frozen=True, slots=True)
class History:
    """An agent's past sessions that have a completed turn, and did not run in excluded folders."""

    agent: str
    """The agent's name, such as "Claude Code"."""
    folder: Path
    """The path to import."""
    sessions: list[PastSession]


def find_histories(environ: Mapping[str, str], config: Config | None = None) -> list[History]:
    """List the agents that have sessions on this machine. A log is read up to its first turn."""
    projects = projects_of(config or load_config(None))
    project_of = cache(partial(projects.of_session, visited=(), explicit=None, remember=False))
    histories = []
    for agent, home in agent_homes(environ).items():
        sessions = []
        for path in find_sessions(home, lambda _: None):
            # `import` reports the logs that cannot be read.
            with suppress(OSError, ValueError, ZstdError, InputError):
                id_, folder = _id_and_folder(path)
                if folder and (project := project_of(absolute_folder(folder))):
                    sessions.append(PastSession(id_, project, path))
        if sessions:
            histories.append(History(agent, home, sessions))
    return histories


def agent_homes(environ: Mapping[str, str]) -> dict[str, Path]:
    """Return the home folder of each agent, whether or not it exists."""
    user = environ.get("USERPROFILE" if os.name == "nt" else "HOME") or "~"
    folders = {
        agent: environ.get(variable, "").strip() or Path(user, default)
        for agent, (variable, default) in _HOMES.items()
    }
    # `Path.expanduser` can raise.
    return {agent: Path(os.path.expanduser(each)) for agent, each in folders.items()}  # noqa: PTH111


def find_sessions(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Find the session logs and SpecStory histories in `folder`, and leave out its other files."""
    dsh_logs = dict.fromkeys(find_logs(folder, on_error))
    yield from dsh_logs
    for path in _candidates(folder, on_error):
        try:
            with _opened(path) as source:
                if path not in dsh_logs and reader_of(source) in (CLAUDE_CODE, CODEX, SPECSTORY):
                    yield path
        except (OSError, ZstdError):
            yield path  # Reading it will report the problem.


def repository_of(path: Path) -> Path | None:
    """Return the repository that holds a file, other than a dotfiles repository in the home."""
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    folders = (each for each in path.parents if not home.is_relative_to(each))
    return next((each for each in folders if os.path.lexists(each / ".git")), None)


def _candidates(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """List the files that may be sessions. In an agent's home, plugins and the like are skipped."""
    names = (default for _, default in _HOMES.values())
    is_home = folder.name in names or any(os.path.lexists(folder / n) for n in _SIGNS_OF_A_HOME)
    tops = [folder / name for name in _SESSION_FOLDERS if os.path.lexists(folder / name)]
    for top in tops if is_home and tops else [folder]:
        for parent, children, files in os.walk(top, onerror=on_error):
            children[:] = sorted(set(children) - _SKIPPED_FOLDERS)
            paths = (Path(parent, n) for n in files if n.endswith((".jsonl", ".jsonl.zst", ".md")))
            yield from sorted(filter(os.path.isfile, paths), key=_reading_order)


def _reading_order(path: Path) -> tuple[float, str]:
    """Return a sort key that puts the best copy of a duplicated turn first.

    Logs sort oldest first, since forks copy earlier logs. SpecStory histories sort longest first,
    since a shorter one may have been saved in the middle of a reply.
    """
    try:
        status = path.stat()
    except OSError:
        return 0, path.name
    return -status.st_size if path.suffix == ".md" else status.st_mtime, path.name


def _id_and_folder(path: Path) -> tuple[str, str | None]:
    """Return a session's id and starting folder, which is None if there is no turn to import."""
    with _opened(path) as source:
        if reader := reader_of(source):
            first = next(reader.read(source), None)
            return (first.session, first.folder) if first else ("", None)
        log = SessionLog(source.file, source.size, source.report)
        if log.header and is_root(log.header) and any(log.turns()):
            return log.header["id"], log.header.get("cwd")
        return "", None


@contextmanager
def _opened(path: Path) -> Iterator[Source]:
    with io.BufferedReader(io.FileIO(path), HEAD_BYTES) as file:
        yield Source(file, path.stat().st_size, lambda *_: None, path).decompressed()
