"""Decides which digest items fit into a recall block, and which exchanges they make redundant."""

from dsh_honcho import estimate_tokens
from dsh_honcho_sdk._search.recall.policy import Policy
from dsh_honcho_sdk._search.recall.trace import Trace
from dsh_honcho_sdk._search.recall.turns import Turns

LABEL_TOKENS = 12
_ITEMS_SHARE = 0.3
"""Digest items are shown whole. Beyond the first, they may take this share of a block."""
_SHOWN_WITH_SUMMARY = 4
"""This many top exchanges are shown even if an item in the block summarizes them."""


def item_tokens(turns: Turns, row: int) -> float:
    return estimate_tokens(turns.item_hit(row).text) + LABEL_TOKENS


def without_overlap(
    turns: Turns, chances: dict[int, float], policy: Policy, max_tokens: int, trace: Trace
) -> dict[int, float]:
    """Keep the items that fit the budget, and drop the weaker exchanges that those summarize."""
    items, spent = list[int](), 0.0
    # Items get more room when even the best exchange is unlikely to help.
    best = max((chances[row] for row in chances if not turns.table.is_item[row]), default=0)
    share = _ITEMS_SHARE + policy.extra_items_share * (1 - best)
    for row in filter(turns.table.is_item.__getitem__, chances):
        cost = item_tokens(turns, row)
        if not items or spent + cost <= share * max_tokens:
            items.append(row)
            spent += cost
    summary_of = {
        row: item
        for item in reversed(items)
        if turns.kind(item) != "status"
        for row in turns.cited_by(item)
    }
    needless = {row for row in chances if turns.table.is_item[row] and row not in items}
    matched = [row for row in trace.matched if not turns.table.is_item[row]]
    for row in matched[_SHOWN_WITH_SUMMARY:]:
        is_later_word = any(ground.code == "later_word" for ground in trace.taken.get(row, ()))
        if row in summary_of and not is_later_word:
            trace.withdraw(row, "summarized", summary_of[row])
            needless.add(row)
    return {row: chance for row, chance in chances.items() if row not in needless}
