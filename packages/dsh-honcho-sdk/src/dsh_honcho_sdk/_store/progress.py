"""Records which passages a job, such as embedding, has done, as ranges of passage numbers.

A passage that no range covers is pending, whichever release wrote it.
"""

from collections.abc import Iterable
from itertools import groupby
from sqlite3 import Connection

Range = tuple[int, int]
"""The first and the last passage number."""

_OF_JOB = "scope = :scope AND job = :job"


def done(db: Connection, scope: int, job: str) -> list[Range]:
    """List the ranges that `job` has done, oldest first. They may include removed passages."""
    select = "SELECT first, last FROM progress WHERE scope = ? AND job = ? ORDER BY first"
    return db.execute(select, (scope, job)).fetchall()


def pending(db: Connection, scope: int, job: str) -> list[Range]:
    """List the ranges of passages that `job` has yet to do, newest first."""
    # Each gap is narrowed to the passages that exist.
    select = (
        "SELECT * FROM"
        " (SELECT min(number) FROM passages WHERE scope = ?1 AND number > ?2 AND number < ?3),"
        " (SELECT max(number) FROM passages WHERE scope = ?1 AND number > ?2 AND number < ?3)"
    )
    bounds = [0, *(bound for bounds in done(db, scope, job) for bound in bounds), 2**32]
    gaps = list(zip(bounds[::2], bounds[1::2], strict=True))[::-1]
    found = (db.execute(select, (scope, *gap)).fetchone() for gap in gaps if gap[1] > gap[0] + 1)
    return [(first, last) for first, last in found if first]


def size(ranges: Iterable[Range]) -> int:
    """Count the numbers in `ranges`."""
    return sum(last - first + 1 for first, last in ranges)


def overlaps(ranges: Iterable[Range], first: int, last: int) -> bool:
    return any(start <= last and first <= end for start, end in ranges)


def mark(db: Connection, scope: int, job: str, first: int, last: int) -> None:
    """Record that `job` has done the passages from `first` to `last`."""
    values = {"scope": scope, "job": job, "first": first, "last": last}
    # Extend the range over adjacent removed passages, so that they leave no gaps.
    values["first"], values["last"] = db.execute(
        "SELECT"
        " (SELECT coalesce(max(number), 0) + 1 FROM passages"
        "  WHERE scope = :scope AND number < :first),"
        " (SELECT coalesce(min(number) - 1, s.passages) FROM passages"
        "  WHERE scope = :scope AND number > :last)"
        " FROM scopes s WHERE id = :scope",
        values,
    ).fetchone()
    touching = f"{_OF_JOB} AND first <= :last + 1 AND last >= :first - 1"
    joined = db.execute(f"DELETE FROM progress WHERE {touching} RETURNING first, last", values)
    firsts, lasts = zip((values["first"], values["last"]), *joined, strict=True)
    db.execute("INSERT INTO progress VALUES (?, ?, ?, ?)", (scope, job, min(firsts), max(lasts)))


def mark_each(db: Connection, scope: int, job: str, numbers: Iterable[int]) -> None:
    """Record that `job` has done the passages with `numbers`."""
    for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        consecutive = [number for _, number in run]
        mark(db, scope, job, consecutive[0], consecutive[-1])
