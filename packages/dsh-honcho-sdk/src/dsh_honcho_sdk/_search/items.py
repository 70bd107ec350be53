"""How a digest item is presented: which item is the current one, and what of it is shown."""

from sqlite3 import Connection

from dsh_honcho import Hit, Record
from dsh_honcho_sdk._store import items
from dsh_honcho_sdk._text.item_questions import without_questions
from dsh_honcho_sdk._text.rules.quotes import find_quote


def current(db: Connection, record: Record) -> Record:
    """Follow an item's chain of replacements to the current item. Other memories are unchanged."""
    chain = [record]
    while record.item and (later := [e for e in items.linked(db, record) if _replaces(e, record)]):
        record = max(later, key=_age)
        if record in chain:  # Imported items can form a cycle.
            return max(chain[chain.index(record) :], key=_age)
        chain.append(record)
    return record


def replaced_by(db: Connection, record: Record) -> str | None:
    """Return the `source_id` of the current item that replaces `record`, if there is one."""
    successor = current(db, record)
    return None if successor == record else successor.source_id


def to_hit(db: Connection, record: Record) -> Hit:
    """Show an item without its questions. For a rule, show the user's own words instead."""
    if not (record.item and record.item.quote):
        return Hit(record, without_questions(record.text))
    for prompt, *_ in items.cited_exchanges(db, record):
        # The prompt may have a negation that the quote leaves out.
        if span := find_quote(record.item.quote, prompt.text):
            return Hit(record, prompt.text[slice(*span)])
    return Hit(record, record.item.quote)


def _replaces(one: Record, other: Record) -> bool:
    """Tell whether `one` replaces the linked item `other`.

    The later item wins, whichever of the two has the `supersedes` link.
    """
    if one.created_at == other.created_at:
        return one.supersedes == other.source_id
    return one.created_at > other.created_at


def _age(record: Record) -> tuple[object, ...]:
    return record.created_at, record.source_id
