"""Works out which of the memories offered to a recall block ended up in it, and why."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dsh_agent_memory import _block
from dsh_honcho import Brief, Decision, Found, Hit, Reason, ReasonCode, Recall, estimate_tokens

_START_CHARS = 20
"""Length of the prefix used to find a text in a block, which may have truncated it."""
_MAX_LEFT_OUT, _MAX_BRIEF_LEFT_OUT = 8, 3
"""How many omitted search results, and how many omitted items of the brief, are explained."""


@dataclass(frozen=True, slots=True)
class Trial:
    """The outcome of a dry run of recall. Its block is not sent to any model."""

    block: str | None
    recall: Recall
    """The ids in the block, its size, and the reasons."""


@dataclass(slots=True)
class Offered:
    """The state of one recall in progress: the provider's results so far, and the block."""

    explain: bool = False
    """See `Query.explain`."""
    brief: Brief = field(default_factory=Brief)
    found: Found = field(default_factory=Found)
    problem: str | None = None
    left_out: dict[str, ReasonCode] = field(default_factory=dict)
    """See `Composer.left_out`."""
    block: str | None = None

    def outcome(self) -> Recall:
        """Describe the recall, once it has ended."""
        block = self.block or ""
        labelled = tuple(_block.related_ids(block))
        named = [hit for hit in self.found.hits if hit.record.short_id.startswith(labelled)]
        related = _ids(self.found.hits, named, block)
        named = [hit for hit in self.brief.last_session if hit.record.short_id in block]
        last_session = _ids(self.brief.last_session, named, block)
        rules = tuple(r.id for r in self.brief.rules if str(_block.rule_line(r)) in block)
        return Recall(
            at=datetime.now(UTC),
            tokens=math.ceil(estimate_tokens(block)),
            rules=rules,
            last_session=tuple(id_ for id_ in last_session if id_ not in related),
            related=related,
            problem=self.problem,
            decisions=self._decisions({*related}, {*rules, *last_session, *related}),
            refusal=self.found.refusal,
        )

    def _decisions(self, related: set[str], shown: set[str]) -> tuple[Decision, ...]:
        """Combine the provider's decisions with the composer's reasons for omitting memories."""
        decided = self.found.decisions or tuple(_unexplained(self.found.hits))
        taken = [each for each in decided if each.taken and each.id in related]
        others = [
            each.left_out(self.left_out.get(each.id, "no_room")) if each.taken else each
            for each in decided
            if each.id not in shown
        ]
        named = shown.union(each.id for each in decided)
        brief = [rule.id for rule in self.brief.rules]
        brief += [each.id for each in _unexplained(self.brief.last_session)]
        of_brief = [
            Decision(id_, taken=False, reasons=(Reason(self.left_out.get(id_, "no_room")),))
            for id_ in brief
            if id_ not in named
        ]
        return *taken, *others[:_MAX_LEFT_OUT], *of_brief[:_MAX_BRIEF_LEFT_OUT]


def _unexplained(hits: Iterable[Hit]) -> Iterator[Decision]:
    """Yield a default decision for each exchange, for hits that came without any."""
    deliveries = set()
    for record in (hit.record for hit in hits):
        if record.role != "assistant" or record.delivery_id not in deliveries:
            deliveries.add(record.delivery_id)
            yield Decision(record.source_id, taken=True, reasons=(Reason("found"),))


def _ids(hits: Iterable[Hit], named: Iterable[Hit], block: str) -> tuple[str, ...]:
    """List the ids of the hits in `block`. Replies show no id, so they match by their prompt."""
    exchanges = {hit.record.delivery_id for hit in named}
    shown = (
        each.record.source_id
        for hit in hits
        if hit.record.delivery_id in exchanges and hit.text[:_START_CHARS].strip() in block
        for each in (*hit.corrected, hit)
    )
    return tuple(dict.fromkeys(shown))
