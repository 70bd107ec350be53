"""Puts a recall's decisions into words, for `recall --explain`, `/memory why` and the viewer."""

import functools
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

from dsh_honcho import Decision, Json, Reason, Record, Rule, cut_to_tokens, short_id
from dsh_honcho_bundle._rows import kind_of
from dsh_honcho_sdk.admin import Explained, readable_text

_PREVIEW_TOKENS = 18


@functools.cache
def texts_in(language: str) -> dict[str, dict[str, str]]:
    """Read the tables of texts for a language tag."""
    return tomllib.loads((files(__package__) / f"{language}.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True, slots=True)
class Entry:
    """A memory or a rule, with the reasons why it was recalled or left out."""

    decision: Decision
    subject: Record | Rule | None
    sentences: tuple[str, ...]
    """Each of the decision's reasons in words."""

    @property
    def record(self) -> Record | None:
        return self.subject if isinstance(self.subject, Record) else None

    @property
    def short_id(self) -> str:
        return self.subject.id if isinstance(self.subject, Rule) else short_id(self.decision.id)

    @property
    def text(self) -> str:
        if isinstance(self.subject, Record):
            return readable_text(self.subject)
        return self.subject.text if self.subject else ""


class Explanation:
    """The explanation of one recall, in one language.

    `parts` lists the entries for each part of the block, and then those that were left out.
    """

    BRIEF = ("rules", "last_session")
    """Parts whose entries list no reasons, because the heading already gives the reason."""

    def __init__(self, explained: Explained, language: str = "en") -> None:
        self._texts = texts_in(language)
        self.labels = self._texts["why"]
        """The heading of each part, and the phrases that join the reasons."""
        recalled, entry = explained.recalled, self._entry
        self.tokens = recalled.tokens
        rule, last = (Reason("rule"),), (Reason("last_session"),)
        others = [entry(*pair) for pair in explained.decisions if not pair[0].taken]
        # A note that only states a rule is listed once, as that rule.
        subjects = (*recalled.rules, *(each.subject for each in others))
        stated = {each.text for each in subjects if isinstance(each, Rule)}
        parts = {
            "rules": [entry(Decision(r.id, taken=True, reasons=rule), r) for r in recalled.rules],
            "last_session": [
                entry(Decision(record.source_id, taken=True, reasons=last), record)
                for record in recalled.last_session
            ],
            "related": [entry(*pair) for pair in explained.decisions if pair[0].taken],
            "left_out": [each for each in others if not (each.record and each.text in stated)],
        }
        self.parts = {name: entries for name, entries in parts.items() if entries}
        self.outcome: str | None = None
        """The code for why the block has no related memories, or None if it has some."""
        if "related" not in self.parts:
            self.outcome = recalled.problem or explained.refusal or "none_taken"

    @property
    def why_nothing_related(self) -> str | None:
        """Put `outcome` into words. A code without a text of its own is shown as an error code."""
        texts = self._texts["outcome"]
        return self.outcome and texts.get(self.outcome, texts["failed"]).format(code=self.outcome)

    @property
    def remark(self) -> str | None:
        """A sentence on why the block has no related memories, or None if it has some."""
        reason = self.why_nothing_related
        return reason and self.labels["nothing_related"].format(reason=reason)

    @property
    def legend(self) -> str | None:
        """A note on how to read the reasons, if any are listed."""
        return self.labels["legend"] if self.parts.keys() - self.BRIEF else None

    def why(self, entry: Entry) -> str:
        """Give an entry's reasons in one line."""
        return self.labels["between_reasons"].join(entry.sentences)

    def chance(self, entry: Entry) -> str | None:
        """Say how likely an entry is to help, if that was estimated."""
        chance, first = entry.decision.chance, entry.decision.reasons[0]
        if chance and first.code == "unlikely" and first.number:
            # Keep the rounded chance below the threshold that it missed.
            chance = min(chance, round(first.number, 3) - 0.001)
        return None if chance is None else self.labels["chance"].format(chance=chance)

    def lines(self) -> Iterator[str]:
        """Yield the entries as plain text, under the headings of their parts."""
        for part, entries in self.parts.items():
            yield f"\n{self.labels[part]}:"
            width = max(len(entry.short_id) for entry in entries)
            for entry in entries:
                text = preview(entry.text) or self.labels["not_here"]
                if entry.subject and part != "rules":
                    text = f"{kind_of(entry.record) if entry.record else 'rule'}: {text}"
                yield f"  {entry.short_id:{width}}  {text}"
                if part not in self.BRIEF:
                    why = filter(None, [self.chance(entry), self.why(entry)])
                    yield f"    {self.labels['between_reasons'].join(why)}"
        if self.legend:
            yield f"\n{self.legend}"

    def to_json(self) -> Json:
        rows = {part: [*map(_to_json, entries)] for part, entries in self.parts.items()}
        outcome = self.outcome and {"code": self.outcome, "text": self.why_nothing_related}
        return {
            "tokens": self.tokens,
            "taken": [row | {"part": p} for p in rows if p != "left_out" for row in rows[p]],
            "left_out": rows.get("left_out", []),
            "nothing_related": outcome,
        }

    def _entry(self, decision: Decision, subject: Record | Rule | None) -> Entry:
        return Entry(decision, subject, tuple(map(self._sentence, decision.reasons)))

    def _sentence(self, reason: Reason) -> str:
        labels = self.labels
        if reason.words:
            return labels["these_words"].format(words=labels["between_words"].join(reason.words))
        other = short_id(reason.other) if reason.other else labels["another"]
        return self._texts["reason"][reason.code].format(number=reason.number, other=other)


def preview(text: str) -> str:
    """Return the start of a text, on one line."""
    return cut_to_tokens(" ".join(text[:1000].split()), _PREVIEW_TOKENS)


def _to_json(entry: Entry) -> Json:
    decision = entry.decision
    reasons = [
        {"code": reason.code, "text": sentence}
        | {"other": reason.other, "number": reason.number, "words": reason.words}
        for reason, sentence in zip(decision.reasons, entry.sentences, strict=True)
    ]
    return {
        "id": decision.id,
        "preview": preview(entry.text),
        "chance": decision.chance,
        "reasons": reasons,
    }
