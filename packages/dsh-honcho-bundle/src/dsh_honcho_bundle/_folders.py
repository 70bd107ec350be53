"""Which project a session belongs to, live or in a log."""

from collections.abc import Callable, Iterable
from pathlib import Path


def session_project(
    resolve: Callable[..., str | None],
    start: str | Path | None,
    visited: Iterable[str | Path],
    named: str | None,
    *,
    remember: bool = True,
) -> str | None:
    """Give the project that is `named`, or else that of `start`, by `Projects.resolve`.

    None: `start`, or a folder that the session has `visited` since, is excluded.
    """

    def project_of(folder: str | Path, *, remember: bool = False) -> str | None:
        return resolve(Path(folder).absolute(), remember=remember)

    if not all(map(project_of, visited)):
        return None
    if start is None:
        return named
    derived = project_of(start, remember=remember and named is None)
    return derived if derived is None or named is None else named
