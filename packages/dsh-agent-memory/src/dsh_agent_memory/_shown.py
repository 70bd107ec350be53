"""Works out which of the memories offered to a recall block ended up in it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dsh_agent_memory import _block
from dsh_honcho import Brief, Found, Hit, Recall, estimate_tokens

_START_CHARS = 20
"""How much of a text's start is looked for. A block may cut off the rest."""


@dataclass(slots=True)
class Offered:
    """What one recall has got from the provider so far."""

    brief: Brief = field(default_factory=Brief)
    found: Found = field(default_factory=Found)
    problem: str | None = None

    def shown_in(self, block: str | None) -> Recall:
        """Describe the recall that ended with `block`."""
        block = block or ""
        labelled = tuple(_block.related_ids(block))
        named = [hit for hit in self.found.hits if hit.record.short_id.startswith(labelled)]
        related = _ids(self.found.hits, named, block)
        named = [hit for hit in self.brief.last_session if hit.record.short_id in block]
        last_session = _ids(self.brief.last_session, named, block)
        return Recall(
            at=datetime.now(UTC),
            tokens=math.ceil(estimate_tokens(block)),
            rules=tuple(r.id for r in self.brief.rules if str(_block.rule_line(r)) in block),
            last_session=tuple(id_ for id_ in last_session if id_ not in related),
            related=related,
            problem=self.problem,
        )


def _ids(hits: Iterable[Hit], named: Iterable[Hit], block: str) -> tuple[str, ...]:
    """List the hits that `block` shows. A reply has no id in it, so it goes with its prompt."""
    exchanges = {hit.record.delivery_id for hit in named}
    shown = (
        each.record.source_id
        for hit in hits
        if hit.record.delivery_id in exchanges and hit.text[:_START_CHARS].strip() in block
        for each in (*hit.corrected, hit)
    )
    return tuple(dict.fromkeys(shown))
