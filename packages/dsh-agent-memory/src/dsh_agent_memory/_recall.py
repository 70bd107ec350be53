"""Fits the brief and the related memories into one block, within a budget of tokens."""

from collections.abc import Iterable, Sequence

from dsh_agent_memory import _block
from dsh_agent_memory._block import Line
from dsh_agent_memory._context import SessionContext
from dsh_honcho import Brief, Found, Hit, ReasonCode, cut_to_tokens, estimate_tokens

_RULES_SHARE, _LAST_SESSION_SHARE, _PROFILE_SHARE = 0.3, 0.15, 0.25
"""The largest share of the budget that each part may take."""
_RULES_SHARE_WITH_ROOM = 0.7
"""The rules' share can grow to this if the related memories leave tokens unused."""


class Composer:
    """Builds one block. Call `add_brief` first; `tokens_left` is then the search's budget."""

    def __init__(self, context: SessionContext, max_tokens: float) -> None:
        self._context = context
        self._capacity = self.tokens_left = max_tokens - estimate_tokens(_block.wrap([]))
        self._max_tokens = max_tokens
        self._rules: list[Line] = []
        self._waiting_rules: list[Line] = []
        self._last_session: Sequence[Hit] = ()
        self._profile: list[Line] = []
        self._groups: list[list[Hit]] = []
        self.left_out: dict[str, ReasonCode] = {}
        """Why a memory or a rule is not shown, by its id. One without an entry did not fit."""

    def add_brief(self, brief: Brief) -> None:
        for rule in brief.rules:
            if self._context.holds(rule.text):
                self.left_out[rule.id] = "seen"
            else:
                self._waiting_rules.append(_block.rule_line(rule))
        self._add_rules(_RULES_SHARE)
        # Only a session's first block describes the last session. An earlier block has covered it,
        # at least through its related memories.
        if not self._context.recalled_tokens:
            self._last_session = [h for h in brief.last_session if not self._context.holds(h.text)]
        self._leave_out(
            (hit for hit in brief.last_session if hit not in self._last_session), "seen"
        )
        if _cost(self._last_session_lines()) > self._capacity * _LAST_SESSION_SHARE:
            self._last_session = ()
        self.tokens_left -= _cost(self._last_session_lines())

    def add_found(self, found: Found) -> None:
        """Add as many of the hits as fit, best first, leaving out what the model already sees."""
        # Truncation depends on the total capacity, not on the tokens left. The same text is then
        # always cut the same way, and a later turn can tell that it was already shown.
        profile = cut_to_tokens((found.user_context or "").strip(), self._capacity * _PROFILE_SHARE)
        if profile and not self._context.holds(profile):
            self._profile = [_block.profile_line(profile)]
        self.tokens_left -= _cost([*self._profile, _block.RELATED])
        groups = _groups(found.hits)
        distinct = {hit.record.source_id for group in groups for hit in group}
        self._leave_out(
            (hit for hit in found.hits if hit.record.source_id not in distinct), "repeat"
        )
        for group in groups:
            if _cost(_block.memory_lines(group)) > self._capacity:  # It could never be shown whole.
                group = [_shortened(hit, self._capacity / 2 / len(group)) for hit in group]
            if all(self._context.holds(hit.text) for hit in group):
                self._leave_out(group, "seen")
                continue
            if (cost := _cost(_block.memory_lines(group))) <= self.tokens_left:
                self._groups.append(group)
                self.tokens_left -= cost
            elif group[0].record.role == "correction":
                break  # A lower-ranked hit may be the memory that it corrects.

    def block(self) -> str | None:
        """Return the block, or None if it would be empty."""
        self._add_rules(_RULES_SHARE_WITH_ROOM)
        while lines := self._lines():
            # If a text imitates a label, `wrap` marks the real ones, which can exceed the budget.
            if estimate_tokens(block := _block.wrap(lines)) <= self._max_tokens:
                return block
            if not (self._groups or self._rules or self._profile):
                break
            (self._groups or self._profile or self._rules).pop()
        return None

    def _leave_out(self, hits: Iterable[Hit], code: ReasonCode) -> None:
        for hit in hits:
            self.left_out |= {each.record.source_id: code for each in (hit, *hit.corrected)}

    def _add_rules(self, share: float) -> None:
        """Add the waiting rules that fit, until all the rules take `share` of the budget."""
        before = _cost(self._rule_lines())
        room = min(self._capacity * share, before + self.tokens_left)
        room -= _cost([_block.RULES, *self._rules])
        for line in list(self._waiting_rules):
            if _cost([line]) <= room:
                self._waiting_rules.remove(line)
                self._rules.append(line)
                room -= _cost([line])
        self.tokens_left -= _cost(self._rule_lines()) - before

    def _lines(self) -> list[Line]:
        # A digest item has the time of its last turn, and comes after that turn.
        groups = sorted(
            self._groups, key=lambda g: (g[0].record.created_at, bool(g[0].record.item))
        )
        related = [line for group in groups for line in _block.memory_lines(group)]
        heading = [_block.RELATED] if related else []
        return [
            *self._rule_lines(),
            *self._profile,
            *heading,
            *related,
            *self._last_session_lines(),
        ]

    def _rule_lines(self) -> list[Line]:
        return [_block.RULES, *self._rules] if self._rules else []

    def _last_session_lines(self) -> list[Line]:
        """Return the last session's lines, without exchanges that are shown as related memories."""
        related = {hit.record.delivery_id for group in self._groups for hit in group}
        hits = [hit for hit in self._last_session if hit.record.delivery_id not in related]
        return [_block.LAST_SESSION, *_block.memory_lines(hits)] if hits else []


def _groups(hits: Iterable[Hit]) -> list[list[Hit]]:
    """Group hits by exchange, each in time order. Of duplicate groups, keep the newest."""
    groups: dict[str, list[Hit]] = {}
    for hit in hits:
        groups.setdefault(hit.group or hit.record.delivery_id, []).append(hit)
    distinct: dict[object, list[Hit]] = {}
    for group in groups.values():
        group.sort(
            key=lambda hit: (
                hit.record.created_at,
                hit.group is None and hit.record.role == "assistant",
            )
        )
        key = tuple(
            (hit.text, hit.record.role, hit.record.by_human, hit.corrected) for hit in group
        )
        if key not in distinct or group[0].record.created_at > distinct[key][0].record.created_at:
            distinct[key] = group
    return list(distinct.values())


def _shortened(hit: Hit, tokens: float) -> Hit:
    corrected = tuple(_shortened(old, tokens / 4) for old in hit.corrected)
    return Hit(hit.record, cut_to_tokens(hit.text, tokens), corrected, group=hit.group)


def _cost(lines: Iterable[Line]) -> float:
    return sum(estimate_tokens(f"{line}\n") for line in lines)
