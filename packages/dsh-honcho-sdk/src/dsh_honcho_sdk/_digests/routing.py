"""Chooses a session's next part, and the model that may be shown it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho_sdk._digests.request import Turn, parts_of, undigested_exchanges
from dsh_honcho_sdk._honcho.delivery.erasure import Exchange
from dsh_honcho_sdk._store import digests, origins
from dsh_honcho_sdk._store.origins import Origin

IsExcluded = Callable[[str, Sequence[str]], bool]
"""Called with a turn's project and folders. A turn of unknown origin has no folders."""

_UNKNOWN = Origin(digests.DEFAULT_PROVIDER, "")


class Routed(NamedTuple):
    """A part, with the provider and model to ask. Both are empty for DSH's default model."""

    turns: tuple[Turn, ...]
    provider: str
    model: str


def next_part(
    db: Connection, session: digests.Session, policy: digests.Policy, is_excluded: IsExcluded
) -> Routed | None:
    """Return the first part that may be sent. All its turns ran on the same provider."""
    known, excludes = origins.of_session(db, session.id), cache(is_excluded)
    by_provider: defaultdict[str, list[Exchange]] = defaultdict(list)
    last_model = {}
    for exchange in undigested_exchanges(db, session.scope, session.id):
        origin = known.get(exchange[0].created_at, _UNKNOWN if policy.history else None)
        if origin and not excludes(session.scope.project, origin.folders):
            by_provider[origin.provider].append(exchange)
            last_model[origin.provider] = origin.model
    for provider, exchanges in by_provider.items():
        if parts := parts_of(exchanges):
            return Routed(parts[0], provider, last_model[provider])
    return None
