"""Shares a budget among the chosen items and exchanges, and cuts each exchange to its share."""

from collections.abc import Iterator, Sequence

from dsh_honcho import Hit, Record, estimate_tokens
from dsh_honcho_sdk._search.recall.selection import Choice, Selection
from dsh_honcho_sdk._search.recall.summaries import LABEL_TOKENS, item_tokens
from dsh_honcho_sdk._text import cues
from dsh_honcho_sdk._text.excerpts import OUTCOME, PASTE, PROMPT, REPLY, excerpt

_SMALL_BUDGET = 300
_FEWEST_TOKENS, _MOST_TOKENS = 60, 520
"""The bounds of one exchange's share."""
_EVENNESS = 0.6
"""Shares are proportional to chance to this power, so that less likely exchanges stay readable."""
_SPENT_PER_CHANCE = 1.2
"""The likelier the best exchange is to help, the larger the share of the budget that is spent."""
_PROMPT_TOKENS, _CAUSE_TOKENS, _FOLLOW_UP_TOKENS = 50, 35, 60


def to_hits(selection: Selection, choices: Sequence[Choice], max_tokens: int) -> list[Hit]:
    """Return the hits of each choice in the order in which they were said, best choice first."""
    turns, is_item = selection.turns, selection.turns.table.is_item
    hits = {each.row: [turns.item_hit(each.row)] for each in choices if is_item[each.row]}
    spent = sum(item_tokens(turns, row) for row in hits)
    exchanges = [each for each in choices if not is_item[each.row]]
    hits |= _exchange_hits(selection, exchanges, min(max_tokens, selection.policy.tokens) - spent)
    return [hit for choice in choices for hit in hits.get(choice.row, ())]


def _exchange_hits(
    selection: Selection, choices: Sequence[Choice], left: float
) -> dict[int, list[Hit]]:
    shares = [choice.chance**_EVENNESS for choice in choices]
    if choices and left > _SMALL_BUDGET:
        best = max(choice.chance for choice in choices)
        left *= min(1, selection.policy.least_spent + _SPENT_PER_CHANCE * best)
    hits: dict[int, list[Hit]] = {}
    for at, choice in enumerate(choices):
        if hits and left < _FEWEST_TOKENS / 2:
            break
        share = left * shares[at] / sum(shares[at:])
        tokens = min(max(share, min(_FEWEST_TOKENS, left)), _MOST_TOKENS)
        group = selection.turns.records(choice.row)[0].source_id
        for record, text in _excerpts(selection, choice, tokens - LABEL_TOKENS):
            hits.setdefault(choice.row, []).append(Hit(record, text, group=group))
            left -= estimate_tokens(text) + LABEL_TOKENS / 2
    return hits


def _excerpts(selection: Selection, choice: Choice, tokens: float) -> Iterator[tuple[Record, str]]:
    relevance, turns, table = selection.relevance, selection.turns, selection.turns.table
    weights = relevance.match.weights

    def cut(record: Record, row: int, tokens: float) -> str:
        is_reply = record.role == "assistant" and table.reply[row]
        first, stop = table.first[row], table.first[row] + table.passages[row]
        start, stop = (table.reply[row], stop) if is_reply else (first, table.reply[row] or stop)
        by_words = relevance.match.by_passage[start:stop] / relevance.match.total
        scores = (2 * by_words + relevance.cosines[start:stop]).tolist()
        emphasis = OUTCOME if row in choice.follow_ups else REPLY
        if record.role == "user":
            emphasis = PASTE if cues.is_mostly_pasted(record.text) else PROMPT
        return excerpt(record.text, max(tokens, 15), emphasis, weights, scores)

    if choice.cause:
        prompt, *replies = turns.records(choice.cause)
        yield prompt, cut(prompt, choice.cause, _CAUSE_TOKENS)
        # A prompt such as "No, the other one" means nothing without the reply that it rejects.
        if cues.settles(turns.prompt(choice.row), ""):
            yield from ((reply, cut(reply, choice.cause, _FOLLOW_UP_TOKENS)) for reply in replies)
    first, *replies = turns.records(choice.row)
    reply_tokens = sum(estimate_tokens(reply.text) for reply in replies)
    # A pasted error is cut short even if there is room: what helps is the fix.
    spare = 0 if replies and cues.is_mostly_pasted(first.text) else tokens - reply_tokens
    text = cut(first, choice.row, max(spare, min(_PROMPT_TOKENS, tokens * 0.4), tokens * 0.2))
    yield first, text
    yield from (
        (reply, cut(reply, choice.row, tokens - estimate_tokens(text))) for reply in replies
    )
    for row in choice.follow_ups:
        yield from ((each, cut(each, row, _FOLLOW_UP_TOKENS)) for each in turns.records(row))
