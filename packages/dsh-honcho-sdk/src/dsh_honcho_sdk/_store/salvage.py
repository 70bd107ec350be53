"""Copies the readable rows from a damaged store's pages into a new database."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dsh_honcho import is_id
from dsh_honcho_sdk._store.pages import Page, Pages, RawRow
from dsh_honcho_sdk._store.passages import ROLES
from dsh_honcho_sdk._store.schema import MIGRATIONS, pending_migrations

# SQLite stores a REAL without a fraction as an integer.
_TYPES = {"INTEGER": (int,), "REAL": (float, int), "TEXT": (str,), "BLOB": (bytes,)}
_VALID_TIMES = range(-62_135_596_800 * 10**6, 253_402_300_800 * 10**6)
"""The years 1 to 9999, in microseconds since 1970."""


class _Column(NamedTuple):
    name: str
    type: str
    is_required: bool = False
    has_default: bool = False

    def accepts(self, value: object) -> bool:
        if value is None:
            return not self.is_required
        # No stored text has a NUL, so one that does was partly zeroed.
        is_zeroed = isinstance(value, str) and "\0" in value
        return isinstance(value, _TYPES.get(self.type, object)) and not is_zeroed

    @property
    def is_optional(self) -> bool:
        return self.has_default or not self.is_required


@dataclass(slots=True)
class _Tree:
    """The b-tree of a table or of an index, and the rows that have been found for it."""

    name: str
    table: str
    columns: list[_Column]
    """The columns, in the order in which SQLite stores them."""
    rowid: str | None = None
    """The name of the rowid column, or None if this tree is not keyed by rowid."""
    is_partial: bool = False
    """Whether it is an index of only some of the table's rows."""
    rows: list[RawRow] = field(default_factory=list)
    is_whole: bool = False

    def read(self, pages: Pages, root: int, visited: set[int]) -> None:
        """Collect the rows that can be reached from the page `root`."""
        self.is_whole = True
        for page in pages.tree(root, visited):
            self.rows += (rows := self.fitting(page))
            self.is_whole &= page.is_whole and len(rows) == len(page.rows)

    def fitting(self, page: Page) -> list[RawRow]:
        """Return the rows of `page` whose values have the types of this tree's columns."""
        if page.has_rowids != bool(self.rowid):
            return []
        return [row for row in page.rows if self._fits(row[:-1] if self.rowid else row)]

    def _fits(self, values: RawRow) -> bool:
        # A row written before a column was added has no value for it.
        absent = self.columns[len(values) :]
        return (
            len(values) <= len(self.columns)
            and all(column.is_optional and self.name == self.table for column in absent)
            and all(map(_Column.accepts, self.columns, values))
        )

    def row_dicts(self) -> Iterator[dict[str, Any]]:
        """Yield the rows as dictionaries, without the blank rows that forgotten memories leave."""
        names = [column.name for column in self.columns]
        for row in self.rows:
            values = dict(zip(names, row[:-1] if self.rowid else row, strict=False))
            if (values.get("scope") or 0) >= 0:
                yield values | {self.rowid: row[-1]} if self.rowid else values


def copy_rows(pages: Pages, db: sqlite3.Connection) -> dict[str, int | None]:
    """Fill the empty database `db` from `pages`, in the current format.

    Return how many rows each incomplete table has lost, or None where that is not known.
    """
    roots, known = _find_roots(pages), range(1, len(MIGRATIONS) + 1)
    versions = [version for version in known if version == pages.user_version] or known
    # If the header is gone, the format is the oldest of those that explain the most rows.
    version, trees = max(
        ((version, _read_trees(pages, version, roots)) for version in versions),
        key=lambda found: sum(len(tree.rows) for tree in found[1]),
    )
    db.executescript(f"{''.join(MIGRATIONS[:version])} PRAGMA user_version = {version};")
    by_table = defaultdict(list)
    for tree in trees:
        by_table[tree.table].append(tree)
    with db:
        db.execute("BEGIN")
        lost = {table: _copy_table(db, *table_trees) for table, table_trees in by_table.items()}
    db.executescript(pending_migrations(db))
    return {table: count for table, count in lost.items() if count != 0}


def _copy_table(db: sqlite3.Connection, table: _Tree, *indexes: _Tree) -> int | None:
    """Insert a table's rows, and count those that are lost."""
    db.execute(f"DELETE FROM {table.name}")  # A migration may have inserted rows already.
    if table.rowid:  # Appending in order leaves no stale copy of a text for `forget` to miss.
        table.rows.sort(key=lambda row: row[-1])
    # Rows that the table has lost are restored from any index that has all required columns.
    for tree in (table,) if table.is_whole else (table, *indexes):
        for row in tree.row_dicts():
            if tree is not table or _is_valid(table.name, row):
                columns, marks = ", ".join(row), ", ".join("?" * len(row))
                insert = f"INSERT OR IGNORE INTO {table.name} ({columns}) VALUES ({marks})"
                db.execute(insert, [*row.values()])
    (saved,) = db.execute(f"SELECT count(*) FROM {table.name}").fetchone()
    counted = [tree for tree in (table, *indexes) if tree.is_whole and not tree.is_partial]
    totals = [sum(1 for _ in tree.row_dicts()) for tree in counted]
    return max(0, max(totals) - int(saved)) if totals else None


def _is_valid(table: str, row: dict[str, Any]) -> bool:
    """Return whether a row, whose values have the right types, could make a record or a scope."""
    if table == "memories":
        return row["role"] in ROLES and row["created_at"] in _VALID_TIMES
    return table != "scopes" or all(is_id(row[key]) for key in ("workspace", "human", "project"))


def _read_trees(pages: Pages, version: int, roots: dict[str, int]) -> list[_Tree]:
    """Find the rows of each table and index of the format `version`."""
    trees, visited = _describe(version), set[int]()
    for tree in trees:
        if tree.name in roots:
            tree.read(pages, roots[tree.name], visited)
    _adopt_orphans(pages, trees, visited)
    return trees


def _find_roots(pages: Pages) -> dict[str, int]:
    """Read from the file's schema the first page of each table and index."""
    types = {"type": "TEXT", "name": "TEXT", "table": "TEXT", "root": "INTEGER"}
    columns = [_Column(name, type_, is_required=True) for name, type_ in types.items()]
    schema = _Tree("schema", "schema", [*columns, _Column("sql", "TEXT")], "rowid")
    schema.read(pages, 1, visited := set[int]())
    if not schema.is_whole:
        _adopt_orphans(pages, [schema], visited)
    return {row["name"]: row["root"] for row in schema.row_dicts()}


def _adopt_orphans(pages: Pages, trees: list[_Tree], visited: set[int]) -> None:
    """Assign each page that has lost its parent to the one tree whose columns it fits.

    Free pages are not mistaken for such pages, because `secure_delete` has zeroed them.
    """
    for page in (pages.page(number) for number in pages.numbers if number not in visited):
        fitting = [tree for tree in trees if tree.fitting(page)]
        # A tree can seem whole when one of its pages was overwritten with another valid page.
        owners = [tree for tree in fitting if not tree.is_whole] or fitting
        if len(owners) == 1:
            owners[0].rows += owners[0].fitting(page)
            owners[0].is_whole = False


def _describe(version: int) -> list[_Tree]:
    """List the b-trees of a store in the format `version`, each table before its indexes."""
    trees = []
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("".join(MIGRATIONS[:version]))
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            info = db.execute(f"PRAGMA table_info({table})").fetchall()
            columns = {
                name: _Column(name, type_, bool(not_null), default is not None)
                for _, name, type_, not_null, default, _ in info
            }
            keys = [(name, type_) for _, name, type_, _, _, in_key in info if in_key]
            rowid = keys[0][0] if [type_ for _, type_ in keys] == ["INTEGER"] else "rowid"
            stored = {**columns, None: _Column(rowid, "INTEGER", is_required=True)}
            if order := _stored_order(db, table):  # Only a WITHOUT ROWID table has one.
                trees.append(_Tree(table, table, [stored[name] for name in order]))
            else:
                trees.append(_Tree(table, table, [*columns.values()], rowid))
            for _, index, _, origin, is_partial in db.execute(f"PRAGMA index_list({table})"):
                if not (order and origin == "pk"):  # That one is the table itself.
                    held = [stored[name] for name in _stored_order(db, index)]
                    trees.append(_Tree(index, table, held, is_partial=is_partial))
    return trees


def _stored_order(db: sqlite3.Connection, index: str) -> list[str | None]:
    """Name the columns in the records of an index. The rowid has no name."""
    return [name for _, _, name, *_ in db.execute(f"PRAGMA index_xinfo({index})")]
