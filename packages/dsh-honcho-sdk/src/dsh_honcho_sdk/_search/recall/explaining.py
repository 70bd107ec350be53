"""Converts a selection's trace into `Decision`s, which say why each memory was shown or not."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from dsh_honcho import Decision, Hit, Query, Reason
from dsh_honcho_sdk._search.recall.policy import is_near
from dsh_honcho_sdk._search.recall.selection import Selection
from dsh_honcho_sdk._search.recall.trace import Ground
from dsh_honcho_sdk._text.matches import words_with_terms

_NEAREST_OTHERS, _NAMED_TERMS = 5, 8


def decisions(selection: Selection, query: Query) -> Iterator[Decision]:
    """Yield a decision for each selected row, and then for the likeliest rejected rows."""
    trace, turns = selection.trace, selection.turns

    def id_of(row: int) -> str:
        return turns.records(row)[0].source_id

    def reason(ground: Ground) -> Reason:
        return Reason(ground.code, id_of(ground.other) if ground.other else None, ground.number)

    taken, evidence = dict.fromkeys([*trace.matched, *trace.taken]), _evidence(selection, query)
    # A digest item may have been selected because the item that it replaces matched.
    replaces = {why.other: row for row, (_, why) in trace.left.items() if why.code == "replaced"}
    for row in taken:
        grounds = {ground.code: ground for ground in reversed(trace.taken.get(row, ()))}
        if row in replaces:
            grounds["later_word"] = Ground("later_word", replaces[row])
        reasons = (*evidence.get(row, ()), *map(reason, reversed(grounds.values())))
        reasons = reasons or (Reason("circumstances"),)
        yield Decision(id_of(row), taken=True, reasons=reasons, chance=trace.matched.get(row))
    others = sorted(trace.left.keys() - taken, key=lambda row: (-trace.left[row][0], -row))
    for row in others[:_NEAREST_OTHERS]:
        chance, ground = trace.left[row]
        yield Decision(id_of(row), taken=False, reasons=(reason(ground),), chance=chance)


def _evidence(selection: Selection, query: Query) -> dict[int, list[Reason]]:
    """List what each row that was selected as likely relevant has in common with the prompt."""
    if not (rows := [*selection.trace.matched]):
        return {}
    relevance, found = selection.relevance, dict[int, list[Reason]]()
    for row, terms in zip(rows, relevance.match.shared_terms(rows), strict=True):
        reasons = found[row] = []
        if terms:
            named = terms[:_NAMED_TERMS]
            words = words_with_terms(relevance.prompt, named) if query.explain else ()
            reasons.append(Reason("words", number=len(terms), words=words))
        if is_near(relevance, row):
            reasons.append(Reason("meaning", number=float(relevance.nearest[row])))
        if relevance.in_period[row]:
            reasons.append(Reason("named_period"))
    return found


def as_shown(
    decided: Iterable[Decision],
    excerpts: Sequence[Hit],
    hits: Sequence[Hit],
    apply_corrections: Callable[[Iterable[Hit]], list[Hit]],
) -> tuple[Decision, ...]:
    """Update the decisions to match what was finally shown.

    `excerpts` are the hits that fit the token budget, and `hits` are those after corrections were
    applied.
    """
    cut, shown = {hit.record.source_id: hit for hit in excerpts}, _ids(hits)
    result: dict[str, Decision] = {}
    for each in decided:
        if not each.taken or each.id in shown:
            result[each.id] = each
        elif each.id not in cut:
            result[each.id] = each.left_out("no_room")
        else:
            holds = each.id in _ids(apply_corrections([cut[each.id]]))
            result[each.id] = each.left_out("lookalike" if holds else "corrected")
    for hit in hits:
        record, earlier = hit.record, result.get(hit.record.source_id)
        if record.role == "correction":
            target = hit.corrected[0].record.source_id if hit.corrected else record.supersedes
            added = Reason("correction", target)
        elif record.source_id not in cut:
            added = Reason("later_word")  # A statement newer than a correction outranks it.
        else:
            continue
        reasons, chance = (
            (earlier.reasons, earlier.chance) if earlier and earlier.taken else ((), None)
        )
        result[record.source_id] = Decision(
            record.source_id, taken=True, reasons=(added, *reasons), chance=chance
        )
    return tuple(result.values())


def _ids(hits: Iterable[Hit]) -> set[str]:
    return {each.record.source_id for hit in hits for each in (hit, *hit.corrected)}
