"""An index of one project's card files, so that no call has to read them all.

It holds ids, digests and counts, and no text. The files are the authority: it is made anew
whenever it is lost or damaged.

A card's state is `pending`, `failed` or `indexed`; `not_held` if it is another human's; or else
the code of its flaw.
"""

import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from dsh_artifact_memory._cards import Card, Holder, is_unknown
from dsh_honcho import make_private_folder, name_key

_ATTEMPTS_BEFORE_FAILED = 3

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN;
CREATE TABLE IF NOT EXISTS cards (
    experiment TEXT PRIMARY KEY, stamp TEXT, state TEXT, attempts INTEGER DEFAULT 0);
CREATE INDEX IF NOT EXISTS cards_by_state ON cards (state);
CREATE TABLE IF NOT EXISTS terms (
    term TEXT, recorded REAL, experiment TEXT, PRIMARY KEY (term, recorded, experiment)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS terms_by_card ON terms (experiment);
CREATE TABLE IF NOT EXISTS objects (artifact TEXT PRIMARY KEY, size INTEGER) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS objects_by_size ON objects (size);
CREATE TABLE IF NOT EXISTS folder (id INTEGER PRIMARY KEY, stamp TEXT);

CREATE TABLE IF NOT EXISTS totals (name TEXT PRIMARY KEY, total INTEGER) WITHOUT ROWID;
CREATE VIEW IF NOT EXISTS tally (name, change) AS SELECT NULL, NULL;
CREATE TRIGGER IF NOT EXISTS tallied INSTEAD OF INSERT ON tally BEGIN
    INSERT INTO totals VALUES (new.name, new.change)
    ON CONFLICT (name) DO UPDATE SET total = total + new.change; END;
CREATE TRIGGER IF NOT EXISTS card_added AFTER INSERT ON cards BEGIN
    INSERT INTO tally VALUES ('cards', 1), (new.state, 1); END;
CREATE TRIGGER IF NOT EXISTS card_moved AFTER UPDATE OF state ON cards BEGIN
    INSERT INTO tally VALUES (old.state, -1), (new.state, 1); END;
CREATE TRIGGER IF NOT EXISTS card_removed AFTER DELETE ON cards BEGIN
    INSERT INTO tally VALUES ('cards', -1), (old.state, -1);
    DELETE FROM terms WHERE experiment = old.experiment; END;
CREATE TRIGGER IF NOT EXISTS object_added AFTER INSERT ON objects BEGIN
    INSERT INTO tally VALUES ('bytes', new.size); END;
CREATE TRIGGER IF NOT EXISTS object_removed AFTER DELETE ON objects BEGIN
    INSERT INTO tally VALUES ('bytes', -old.size); END;
COMMIT;
"""


class Catalog:
    """Use it only under the project's lock, and within `with catalog.db`."""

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

    def folder_stamp(self) -> str | None:
        """Give the version of the cards folder that the catalog describes."""
        return next(self._column("SELECT stamp FROM folder"), None)

    def set_folder_stamp(self, stamp: str) -> None:
        self.db.execute("REPLACE INTO folder VALUES (1, ?)", (stamp,))

    def stamps(self) -> dict[str, str]:
        return dict(self.db.execute("SELECT experiment, stamp FROM cards"))

    def totals(self) -> Counter[str]:
        """Count `cards`, `bytes`, and the cards in each state."""
        return Counter(dict(self.db.execute("SELECT name, total FROM totals")))

    def put(self, experiment: str, stamp: str, state: str) -> None:
        self.remove(experiment)
        self.db.execute("INSERT INTO cards VALUES (?, ?, ?, 0)", (experiment, stamp, state))

    def remove(self, experiment: str) -> None:
        self.db.execute("DELETE FROM cards WHERE experiment = ?", (experiment,))

    def add_terms(self, card: Card, holder: Holder) -> None:
        terms = [card.artifact_id, card.sha256, card.query_fingerprint, *card.tags]
        if not is_unknown(card.source_version):
            terms.append(card.source_version)
        row = holder.recorded_at.timestamp(), card.experiment_id
        keys = set(map(_key, terms))
        self.db.executemany("INSERT INTO terms VALUES (?, ?, ?)", [(key, *row) for key in keys])

    def matching(self, term: str) -> Iterator[str]:
        """List the experiments that have exactly this id, digest, tag or version, newest first."""
        return self._column(
            "SELECT experiment FROM terms WHERE term = ? ORDER BY recorded DESC", _key(term)
        )

    def add_objects(self, sizes: Mapping[str, int]) -> None:
        self.db.executemany(
            "INSERT INTO objects VALUES (?, ?) ON CONFLICT DO NOTHING", sizes.items()
        )

    def set_objects(self, sizes: Mapping[str, int]) -> None:
        known = set(self.db.execute("SELECT artifact, size FROM objects"))
        self.db.executemany(
            "DELETE FROM objects WHERE artifact = ? AND size = ?", known - sizes.items()
        )
        self.add_objects(dict(sizes.items() - known))

    def has_object_of(self, size: int) -> bool:
        return any(self._column("SELECT artifact FROM objects WHERE size = ? LIMIT 1", size))

    def waiting(self) -> list[str]:
        """List the experiments to index. Those that keep failing come last."""
        query = (
            "SELECT experiment FROM cards WHERE state IN ('pending', 'failed') ORDER BY attempts"
        )
        return list(self._column(query))

    def oldest_indexed(self) -> str | None:
        query = "SELECT experiment FROM cards WHERE state = 'indexed' ORDER BY rowid LIMIT 1"
        return next(self._column(query), None)

    def state(self, experiment: str) -> str | None:
        return next(self._column("SELECT state FROM cards WHERE experiment = ?", experiment), None)

    def note_attempt(self, experiment: str, *, admitted: bool) -> None:
        self.db.execute(
            "UPDATE cards SET attempts = attempts + 1, state = CASE WHEN ? THEN 'indexed'"
            " WHEN attempts + 1 < ? THEN 'pending' ELSE 'failed' END"
            " WHERE experiment = ? AND state IN ('pending', 'failed')",
            (admitted, _ATTEMPTS_BEFORE_FAILED, experiment),
        )

    def unindex_all(self) -> None:
        self.db.execute("UPDATE cards SET state = 'pending', attempts = 0 WHERE state = 'indexed'")

    def _column(self, query: str, *values: object) -> Iterator[str]:
        return (row[0] for row in self.db.execute(query, values))


def _key(term: str) -> str:
    return name_key(unicodedata.normalize("NFC", term.strip().casefold()))[:26]
