"""Finds what was derived from some memories, and is therefore forgotten with them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from sqlite3 import Connection

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._store import memories, rules
from dsh_honcho_sdk._store.keys import to_micros
from dsh_honcho_sdk._text import analysis


def everything(db: Connection, records: Sequence[Record]) -> list[tuple[Record, ...]]:
    """Read the digest items and personal-rule copies derived from `records`, in erasing order."""
    return [*((item,) for item in reversed(items(db, records))), *personal_copies(db, records)]


def items(db: Connection, records: Sequence[Record]) -> list[Record]:
    """Read the items that cite `records`, then the later items that repeat their content.

    An item that replaces another may repeat what is still true of it. It counts as doing so if both
    share a word that occurs in the forgotten turns, and in no other turn of the later item's
    session.
    """
    going = {(record.scope, record.source_id): record for record in records}

    @cache
    def said_in(scope: Scope, session: str) -> set[int]:
        turns = (each for each in memories.of_session(db, scope, session) if each.is_turn)
        return _terms(each for each in turns if (scope, each.source_id) not in going)

    successors_in = cache(partial(_successors, db))
    found = dict.fromkeys(memories.items_citing(db, records))
    sessions: defaultdict[tuple[Scope, str], list[Record]] = defaultdict(list)
    for record in records:
        sessions[record.scope, record.session] += [record] if record.is_turn else []
    for origin in list(found):
        holders, forgotten = [origin], None
        for holder in holders:
            for later in successors_in(holder.scope)[holder.source_id]:
                if later in found:
                    continue
                forgotten = forgotten or _terms(sessions[origin.scope, origin.session])
                shared = forgotten & _terms([holder]) & _terms([later])
                if shared - said_in(later.scope, later.session):
                    found[later] = None
                    holders.append(later)
    return list(found)


def _successors(db: Connection, scope: Scope) -> defaultdict[str | None, list[Record]]:
    """Map a `source_id` to the digest items that replace it."""
    found = defaultdict(list)
    for item in memories.replacing_items(db, scope):
        found[item.supersedes].append(item)
    return found


def _terms(records: Iterable[Record]) -> set[int]:
    return {term for record in records for term in analysis.terms(record.text, query=True)}


def personal_copies(db: Connection, records: Iterable[Record]) -> list[tuple[Record, ...]]:
    """Read the copies of the personal rules in `records`, which are forgotten with them."""
    copies = (
        memories.get(db, rules.personal(record.scope), id_)
        for record in records
        for id_ in personal_copy_ids([record])
    )
    return [(copy,) for copy in copies if copy]


def personal_copy_ids(records: Iterable[Record]) -> list[str]:
    """List the ids that copies of `records` would have among the personal rules."""
    return [
        rules.copy_id(each.source_id, to_micros(each.created_at))
        for each in records
        if each.role != "assistant" and each.scope.project != rules.PERSONAL_PROJECT
    ]
