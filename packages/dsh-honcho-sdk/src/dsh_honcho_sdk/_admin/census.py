"""Counts a Honcho workspace's messages by peer.

Honcho lists messages only by session, so every session has to be read.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from dsh_honcho import Progress, Record, Scope, is_id
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._honcho.endpoint import Endpoint
from dsh_honcho_sdk._store import memories, scopes


@dataclass(slots=True)
class Census:
    """What Honcho holds for each peer."""

    messages: Counter[str] = field(default_factory=Counter)
    """How many messages name each peer as author, observer or observed. A count may be 0."""
    foreign: Counter[str] = field(default_factory=Counter)
    """How many of those another tool wrote. They belong to no project."""
    stranded: list[tuple[Record, ...]] = field(default_factory=list)
    """The deliveries under an alias that have no copy under its canonical peer."""


async def take_census(
    endpoint: Endpoint, folds: Mapping[str, str], progress: Progress | None
) -> Census:
    """Read every session. Text is kept only for messages that are filed under an alias."""
    census = Census(Counter({peer["id"]: 0 for peer in await endpoint.list_all("peers/list")}))
    aliased: defaultdict[tuple[Scope, str], dict[str, Record]] = defaultdict(dict)
    copies: set[tuple[Scope, str]] = set()
    sessions = [
        item["id"] for item in await endpoint.list_all("sessions/list") if is_id(item["id"])
    ]
    for done, session in enumerate(sessions):
        if progress:
            progress(done, len(sessions))
        for item in await endpoint.list_all(f"sessions/{session}/messages/list"):
            record = messages.to_own_record(endpoint.settings.workspace_id, item)
            if record is None:
                census.messages[author := str(item.get("peer_id"))] += 1
                census.foreign[author] += 1
                continue
            census.messages.update(scopes.peers_of(record))
            if record.scope.human in folds:
                for clean in endpoint.received(record.scope, [item]):
                    aliased[clean.scope, clean.delivery_id].setdefault(clean.source_id, clean)
            elif record.scope.human in folds.values():
                copies.add((record.scope, record.source_id))
    for delivery in aliased.values():
        records = memories.prompt_first(delivery.values())
        if not all(
            (r.scope, r.source_id) in copies for r in scopes.without_aliases(records, folds)
        ):
            census.stranded.append(records)
    return census
