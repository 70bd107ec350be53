"""What the store needs of the SQLite library that Python was built with."""

import sqlite3
from contextlib import closing

from dsh_honcho import ConfigError


def check_sqlite() -> None:
    """Refuse a library that lacks `RETURNING` or the JSON functions."""
    if sqlite3.sqlite_version_info < (3, 35):
        raise _unsupported("and memory needs 3.35 or later")
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute("SELECT value FROM json_each('[]')")
        except sqlite3.OperationalError:
            raise _unsupported("built without the JSON functions that memory needs") from None


def _unsupported(problem: str) -> ConfigError:
    return ConfigError(
        "sqlite_unsupported",
        f"This Python uses SQLite {sqlite3.sqlite_version}, {problem}.",
        "Move to a Python with a newer SQLite: `uv tool upgrade --python PYTHON dsh-honcho-bundle`,"
        " or `uv sync --managed-python` if you run dsh-honcho inside its clone.",
    )
