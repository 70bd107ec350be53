"""Completes a half-typed word from the newest memories, since the index holds only hashes."""

import re
from collections import Counter
from sqlite3 import Connection

from dsh_honcho import Scope
from dsh_honcho_sdk._store.keys import scope_key

_MEMORIES_READ, _MEMORIES_COUNTED = 2000, 30


def complete(db: Connection, scope: Scope, start: str) -> str | None:
    """Return the most frequent longer word that begins with the letters `start`, if any does."""
    rows = db.execute(
        "SELECT text FROM (SELECT id FROM memories INDEXED BY memories_by_time WHERE scope = ?"
        " ORDER BY created_at DESC LIMIT ?) CROSS JOIN memories USING (id)"
        " WHERE text LIKE ? LIMIT ?",
        (scope_key(db, scope), _MEMORIES_READ, f"%{start}%", _MEMORIES_COUNTED),
    )
    word = re.compile(rf"\b{re.escape(start.lower())}[^\W\d_\u3040-\u9fff]+")
    counts = Counter(found for (text,) in rows for found in word.findall(text.lower()))
    return max(counts, key=counts.__getitem__, default=None)
