"""Reads the candidate exchanges for a recall, and tells from their text which may be shown."""

import functools
from collections.abc import Iterable, Iterator
from sqlite3 import Connection

import numpy as np

from dsh_honcho import Context, Hit, ReasonCode, Record, Scope
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.items import current, to_hit
from dsh_honcho_sdk._search.recall.exchanges import Exchanges
from dsh_honcho_sdk._search.word_index import WordIndex
from dsh_honcho_sdk._store import items, memories, sessions
from dsh_honcho_sdk._text import analysis, cues
from dsh_honcho_sdk._text.operations import is_chatter

_TEMPLATE_REPEATS, _TEMPLATE_CHARS = 3, 100
"""A prompt is a template if this many prompts start with the same `_TEMPLATE_CHARS` characters."""
_LONGEST_WALK = 12
_REPLY_THAT_STANDS_ALONE = 300
"""In characters. A shorter reply to a command is taken to say only that it was carried out."""


def start_alike(prompt: str, other: str) -> bool:
    """Tell whether two prompts could be uses of one template."""
    return prompt[:_TEMPLATE_CHARS] == other[:_TEMPLATE_CHARS]


class Turns:
    """The exchanges of a project, as one session may see them. A `row` is an index into `table`."""

    def __init__(
        self,
        db: Connection,
        scope: Scope,
        index: WordIndex,
        table: Exchanges,
        context: Context,
        allowed_passages: Array,
    ) -> None:
        self._db, self._scope, self._context = db, scope, context
        self.index, self.table = index, table
        self.records = functools.cache(self._read)
        """Gives the records of an exchange: a prompt and its reply, or one text."""
        thread = sessions.thread(db, scope, context.session)
        self.current: Array = np.flatnonzero((table.thread == thread) & table.is_turn)
        """The rows of the current session."""
        self.cited_by = functools.cache(self._read_cited)
        """Gives the rows of the exchanges that a digest item cites, the most important first."""
        admitted = allowed_passages[table.first] & table.is_recallable
        self.allowed_items: Array = admitted & table.is_item
        self.allowed: Array = admitted & ~table.is_item
        if all(map(self._is_in_context, self.current[:3].tolist())):
            self.allowed[self.current] = False  # The model still sees the whole current session.

    @functools.cached_property
    def seen_terms(self) -> set[int]:
        """The terms that the current session has used lately."""
        return {term for text in self._context.recent for term in analysis.terms(text)}

    def prompt(self, row: int) -> str:
        return self.records(row)[0].text

    def walk(self, row: int, step: Array) -> Iterator[int]:
        """Yield the turns before or after `row`, nearest first."""
        for _ in range(_LONGEST_WALK):
            if not self.allowed[row := int(step[row])]:
                return
            yield row

    def has_subject(self, row: int) -> bool:
        return not (cues.is_routine(self.prompt(row)) or self.is_template(row))

    def is_template(self, row: int) -> bool:
        """Tell whether a prompt was sent many times word for word, as a saved command is."""
        shapes, text = self._shapes, self.prompt(row)
        is_alike = (shapes == shapes[row]) & self.table.is_turn
        alike = np.flatnonzero(is_alike)[-_TEMPLATE_REPEATS:].tolist()
        copies = sum(start_alike(self.prompt(each), text) for each in alike)
        return copies == _TEMPLATE_REPEATS and not cues.is_mostly_pasted(text)

    def is_eligible(self, row: int) -> bool:
        return self.objection(row) is None

    def objection(self, row: int) -> ReasonCode | None:
        """Return why `row` must not be recalled, or None.

        Chatter, one-off orders and what is still in the model's context are not recalled.
        """
        first, *replies = self.records(row)
        if first.session == self._context.session and all(
            map(self._is_in_context, self.cited_by(row) if first.item else [row])
        ):
            return "seen"
        if not first.is_turn or any(len(each.text) >= _REPLY_THAT_STANDS_ALONE for each in replies):
            return None
        return "chatter" if is_chatter(first.text) else None

    def kind(self, row: int) -> str | None:
        """Return the kind of a digest item, or None for any other row."""
        item = self.records(row)[0].item
        return item.kind if item else None

    def items_citing(self, rows: Iterable[int]) -> list[int]:
        numbers = [int(n) for row in rows for n in (self.table.first[row], self.table.reply[row])]
        found = self._rows_of(items.citing(self._db, self._scope, numbers))
        return [row for row in found if self.allowed_items[row]]

    def current_item(self, row: int) -> int:
        """Return the row of the current version of the item `row`, or 0 if it may not be shown."""
        record = self.records(row)[0]
        if (successor := current(self._db, record)) != record:
            (row,) = self._rows_of(
                items.first_passages(self._db, self._scope, [successor.source_id])
            )
        return row if self.allowed_items[row] and self.is_eligible(row) else 0

    def item_hit(self, row: int) -> Hit:
        return to_hit(self._db, self.records(row)[0])

    def _read_cited(self, row: int) -> list[int]:
        item = self.records(row)[0].item
        return self._rows_of(
            items.first_passages(self._db, self._scope, item.sources if item else ())
        )

    def _rows_of(self, passages: list[int]) -> list[int]:
        return list(dict.fromkeys(self.table.of_passage[passages].tolist()))

    @functools.cached_property
    def _shapes(self) -> Array:
        shapes: Array = self.index.attributes["shape"][self.table.first]
        return shapes

    def _is_in_context(self, row: int) -> bool:
        return self._context.sees(self.prompt(row))

    def _read(self, row: int) -> list[Record]:
        numbers = [int(n) for n in (self.table.first[row], self.table.reply[row]) if n]
        return [record for record, _, _ in memories.passage_spans(self._db, self._scope, numbers)]
