"""Decides which project a session belongs to, whether it is live or read from a log."""

from collections.abc import Callable, Iterable
from pathlib import Path


def session_project(
    resolve: Callable[..., str | None],
    start: str | Path | None,
    visited: Iterable[str | Path],
    explicit: str | None,
    *,
    remember: bool = True,
) -> str | None:
    """Return the `explicit` project, or else that of the folder `start`, by `Projects.resolve`.

    Return None if `start`, or a folder that the session has `visited` since, is excluded.
    """

    def project_of(folder: str | Path, *, remember: bool = False) -> str | None:
        return resolve(Path(folder).absolute(), remember=remember)

    if not all(map(project_of, visited)):
        return None
    if start is None:
        return explicit
    derived = project_of(start, remember=remember and explicit is None)
    return derived if derived is None or explicit is None else explicit
