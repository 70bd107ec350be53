"""A disposable SQLite index of one project's card files, so that no call has to read them all.

It holds ids, digests and sizes, but no text, and is rebuilt from the files if it is lost or
damaged. A card's state is `pending`, `failed` or `indexed`; `not_held` if it belongs to another
user; or the error code of a card that cannot be read.
"""

import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dsh_artifact_memory._cards import Card, Holder, is_unknown
from dsh_honcho import make_private_folder, name_key

CATALOG_SUFFIX = ".v2.sqlite3"
"""Raise the number when the schema changes: a new catalog is then built under the new name."""

_ATTEMPTS_BEFORE_FAILED = 3
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN;
CREATE TABLE IF NOT EXISTS cards (
    experiment TEXT PRIMARY KEY, stamp TEXT, state TEXT, attempts INTEGER, recorded REAL);
CREATE INDEX IF NOT EXISTS cards_by_state ON cards (state, recorded);
CREATE TABLE IF NOT EXISTS terms (
    term TEXT, recorded REAL, experiment TEXT, PRIMARY KEY (term, recorded, experiment)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS terms_by_card ON terms (experiment);
CREATE TABLE IF NOT EXISTS objects (artifact TEXT PRIMARY KEY, size INTEGER) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS objects_by_size ON objects (size);
CREATE TABLE IF NOT EXISTS properties (name TEXT PRIMARY KEY, value TEXT);
COMMIT;
"""


class Catalog:
    """The queries on the index. Use it under the project's lock, inside `with catalog.db`."""

    def __init__(self, path: Path) -> None:
        make_private_folder(path.parent)
        if not path.exists():
            path.touch(0o600)
        self.db = sqlite3.connect(path, check_same_thread=False)
        try:
            self.db.executescript(_SCHEMA)
        except BaseException:
            self.db.close()
            raise

    def get_property(self, name: str) -> str | None:
        return next(self._column("SELECT value FROM properties WHERE name = ?", name), None)

    def set_property(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO properties VALUES (?, ?)", (name, value))

    def stamps(self) -> dict[str, str]:
        return dict(self.db.execute("SELECT experiment, stamp FROM cards"))

    def card_count(self) -> int:
        return int(next(self._column("SELECT count(*) FROM cards")))

    def total_bytes(self) -> int:
        return next(self._column("SELECT sum(size) FROM objects")) or 0

    def totals(self) -> Counter[str]:
        """Return the number of cards in each state, and the size of all objects as `bytes`."""
        by_state = self.db.execute("SELECT state, count(*) FROM cards GROUP BY state")
        return Counter(dict(by_state) | {"bytes": self.total_bytes()})

    def put(self, experiment: str, stamp: str, state: str, recorded: float | None = None) -> None:
        self.remove(experiment)
        row = experiment, stamp, state, recorded
        self.db.execute("INSERT INTO cards VALUES (?, ?, ?, 0, ?)", row)

    def put_pending(self, card: Card, holder: Holder, stamp: str) -> None:
        """Add a card that has yet to be indexed, with its terms for exact-match lookup."""
        recorded = holder.recorded_at.timestamp()
        self.put(card.experiment_id, stamp, "pending", recorded)
        terms = [card.artifact_id, card.sha256, card.query_fingerprint, *card.tags]
        if not is_unknown(card.source_version):
            terms.append(card.source_version)
        rows = {(_term_key(term), recorded, card.experiment_id) for term in terms}
        self.db.executemany("INSERT INTO terms VALUES (?, ?, ?)", rows)

    def remove(self, experiment: str) -> None:
        self.db.execute("DELETE FROM cards WHERE experiment = ?", (experiment,))
        self.db.execute("DELETE FROM terms WHERE experiment = ?", (experiment,))

    def matching(self, term: str) -> Iterator[str]:
        """List the experiments that have exactly this id, digest, tag or version, newest first."""
        query = "SELECT experiment FROM terms WHERE term = ? ORDER BY recorded DESC"
        return self._column(query, _term_key(term))

    def add_objects(self, sizes: Mapping[str, int]) -> None:
        self.db.executemany("REPLACE INTO objects VALUES (?, ?)", sizes.items())

    def set_objects(self, sizes: Mapping[str, int]) -> None:
        self.db.execute("DELETE FROM objects")
        self.add_objects(sizes)

    def has_object_of(self, size: int) -> bool:
        return any(self._column("SELECT artifact FROM objects WHERE size = ? LIMIT 1", size))

    def waiting(self) -> list[str]:
        """List the experiments to index. Those that keep failing come last."""
        query = "SELECT experiment FROM cards WHERE state IN ('pending', 'failed')"
        return list(self._column(f"{query} ORDER BY attempts"))

    def oldest_and_newest_indexed(self) -> set[str]:
        query = "SELECT experiment FROM cards WHERE state = 'indexed' ORDER BY recorded"
        return {*self._column(f"{query} LIMIT 1"), *self._column(f"{query} DESC LIMIT 1")}

    def state(self, experiment: str) -> str | None:
        return next(self._column("SELECT state FROM cards WHERE experiment = ?", experiment), None)

    def record_attempt(self, experiment: str, *, succeeded: bool) -> None:
        self.db.execute(
            "UPDATE cards SET attempts = attempts + 1, state = CASE WHEN ? THEN 'indexed'"
            " WHEN attempts + 1 < ? THEN 'pending' ELSE 'failed' END"
            " WHERE experiment = ? AND state IN ('pending', 'failed')",
            (succeeded, _ATTEMPTS_BEFORE_FAILED, experiment),
        )

    def mark_all_pending(self) -> None:
        self.db.execute("UPDATE cards SET state = 'pending', attempts = 0 WHERE state = 'indexed'")

    def _column(self, query: str, *values: object) -> Iterator[Any]:
        return (row[0] for row in self.db.execute(query, values))


def _term_key(term: str) -> str:
    return name_key(unicodedata.normalize("NFC", term.strip().casefold()))[:26]
