"""Finds the last turns of the latest sessions, and the digest items that cite given exchanges."""

import numpy as np

from dsh_honcho_sdk._search.recall.turns import Turns

_RESUMED_SESSIONS = 2
"""A prompt that resumes work gets the digest status of this many sessions."""


def session_ends(turns: Turns, count: int) -> list[int]:
    """List the last turn of each of the `count` latest other sessions."""
    table, ends = turns.table, list[int]()
    others = turns.allowed & table.is_turn
    others[turns.current] = False
    while len(ends) < count and len(rows := np.flatnonzero(others)[::-1]):
        ends.append(int(rows[table.time[rows].argmax()]))
        others &= table.session != table.session[ends[-1]]
    return ends


def last_statuses(turns: Turns) -> list[int]:
    items = items_of(turns, session_ends(turns, _RESUMED_SESSIONS))
    return [row for row in items if turns.kind(row) == "status"]


def items_of(turns: Turns, exchanges: list[int]) -> list[int]:
    """List the items to show for some exchanges: statuses first, and then the newest."""
    rows = {turns.current_item(row) for row in turns.items_citing(exchanges)} - {0}
    return sorted(
        (row for row in rows if turns.kind(row) != "rule"),
        key=lambda row: (turns.kind(row) != "status", -turns.table.time[row], row),
    )
