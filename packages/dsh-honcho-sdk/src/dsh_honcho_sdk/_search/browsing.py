"""Opens a memory by its id, and lists a period. Both read the store, and need no index."""

import sys
from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import Corrections, Filter, Found, Hit, Opened, Record, Scope
from dsh_honcho_sdk._search.items import replaced_by, to_hit
from dsh_honcho_sdk._store import items, memories
from dsh_honcho_sdk._text import analysis

_NEIGHBOURS = 2
"""How many exchanges are read on each side of an opened one."""
_SOURCES = 10
"""How many exchanges are read with a digest item. If it cites more, these are the last ones."""


def open_id(db: Connection, scope: Scope, prefix: str) -> Opened:
    wanted = memories.with_prefix(db, scope, prefix)
    if wanted.role == "card":  # Only artifact memory can present a card.
        raise memories.unknown_source_id()
    records = _with_sources(db, wanted) if wanted.item else _with_neighbours(db, wanted)

    corrections = Corrections(Hit(each, each.text) for each in items.correction_history(db, scope))
    fixes: dict[Record, tuple[Hit, ...]] = {}
    for hit in (Hit(record, record.text) for record in records):
        if hit not in (current := corrections.apply([hit])):
            for fix in current:
                fixes[fix.record] = (*fixes.get(fix.record, ()), hit)
    corrected = tuple(Hit(fix, fix.text, old) for fix, old in fixes.items())
    return Opened(wanted.delivery_id, records, corrected, replaced_by(db, wanted))


def _with_neighbours(db: Connection, wanted: Record) -> tuple[Record, ...]:
    newest = memories.newest(db, wanted.scope, Filter(session=wanted.session), sys.maxsize)
    session = memories.by_delivery(record for record in newest if not record.item)
    at = list(session).index(wanted.delivery_id)
    nearby = list(session.values())[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]
    return tuple(record for exchange in reversed(nearby) for record in exchange)


def _with_sources(db: Connection, item: Record) -> tuple[Record, ...]:
    cited = sorted(items.cited_exchanges(db, item), key=lambda exchange: exchange[0].created_at)
    shown = replace(item, text=to_hit(db, item).text)
    return (*(record for exchange in cited[-_SOURCES:] for record in exchange), shown)


def list_period(db: Connection, scope: Scope, filter: Filter, limit: int) -> Found:
    """List the newest exchange first. Each hit shows the first passage of its memory."""
    # Read extra records, because the limit may separate a prompt from its reply.
    newest = memories.newest(db, scope, filter, limit + 2)
    records = [record for exchange in memories.by_delivery(newest).values() for record in exchange]
    corrections = Corrections(map(_first_passage, items.correction_history(db, scope)))
    hits = corrections.apply(
        replace(to_hit(db, each), replaced_by=replaced_by(db, each))
        if each.item
        else _first_passage(each)
        for each in records
    )
    return Found(tuple(hits[:limit]), truncated=len(records) > limit or len(hits) > limit)


def _first_passage(record: Record) -> Hit:
    return Hit(record, record.text[: analysis.passages(record.text)[0][1]])
