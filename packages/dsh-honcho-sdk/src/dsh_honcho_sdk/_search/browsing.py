"""Opens a memory by its id, and lists a period. Both read the store, and need no index."""

import sys
from sqlite3 import Connection

from dsh_honcho import Corrections, Filter, Found, Hit, Opened, Record, Scope
from dsh_honcho_sdk._store import memories
from dsh_honcho_sdk._text import analysis

_NEIGHBOURS = 2
"""How many exchanges are read on each side of an opened one."""


def open_id(db: Connection, scope: Scope, prefix: str) -> Opened:
    wanted = memories.with_prefix(db, scope, prefix)
    if wanted.role == "card":  # Only artifact memory can present a card.
        raise memories.unknown_source_id()
    session = memories.by_delivery(
        memories.newest(db, scope, Filter(session=wanted.session), sys.maxsize)
    )
    at = list(session).index(wanted.delivery_id)
    nearby = list(session.values())[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]
    records = tuple(record for exchange in reversed(nearby) for record in exchange)

    corrections = Corrections(Hit(each, each.text) for each in memories.corrections(db, scope))
    fixes: dict[Record, tuple[Hit, ...]] = {}
    for hit in (Hit(record, record.text) for record in records):
        if hit not in (current := corrections.apply([hit])):
            for fix in current:
                fixes[fix.record] = (*fixes.get(fix.record, ()), hit)
    return Opened(
        wanted.delivery_id, records, tuple(Hit(fix, fix.text, old) for fix, old in fixes.items())
    )


def list_period(db: Connection, scope: Scope, filter: Filter, limit: int) -> Found:
    """List the newest exchange first. Each hit shows the first passage of its memory."""
    # Read extra records, because the limit may separate a prompt from its reply.
    newest = memories.newest(db, scope, filter, limit + 2)
    records = [record for exchange in memories.by_delivery(newest).values() for record in exchange]
    corrections = Corrections(map(_first_passage, memories.corrections(db, scope)))
    hits = corrections.apply(map(_first_passage, records))
    return Found(tuple(hits[:limit]), truncated=len(records) > limit or len(hits) > limit)


def _first_passage(record: Record) -> Hit:
    return Hit(record, record.text[: analysis.passages(record.text)[0][1]])
