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
    """A memory or a rule, with the reasons for what became of it."""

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
    """One recall in one language. `parts` has the entries by part of the block, then the rest."""

    def __init__(self, explained: Explained, language: str = "en") -> None:
        self._texts = texts_in(language)
        self.labels = self._texts["why"]
        """The heading of each part, and the phrases that join the reasons."""
        recalled, entry = explained.recalled, self._entry
        self.tokens = recalled.tokens
        rule, last = (Reason("rule"),), (Reason("last_session"),)
        # A note that only states a rule is in the block as that rule, whatever the search decided.
        stated = {each.text for each in recalled.rules}
        others = [entry(*pair) for pair in explained.decisions if not pair[0].taken]
        parts = {
            "rules": [entry(Decision(r.id, taken=True, reasons=rule), r) for r in recalled.rules],
            "last_session": [
                entry(Decision(record.source_id, taken=True, reasons=last), record)
                for record in recalled.last_session
            ],
            "related": [entry(*pair) for pair in explained.decisions if pair[0].taken],
            "left_out": [each for each in others if each.text not in stated],
        }
        self.parts = {name: entries for name, entries in parts.items() if entries}
        self.outcome: str | None = None
        """The code for why the search added nothing, if it did not."""
        if "related" not in self.parts:
            self.outcome = recalled.problem or explained.refusal or "none_taken"

    @property
    def why_nothing_related(self) -> str | None:
        """Put `outcome` into words. A code that has no text of its own is an error's."""
        texts = self._texts["outcome"]
        return self.outcome and texts.get(self.outcome, texts["failed"]).format(code=self.outcome)

    @property
    def remark(self) -> str | None:
        """A sentence that says why the search added nothing, if it did not."""
        reason = self.why_nothing_related
        return reason and self.labels["nothing_related"].format(reason=reason)

    def why(self, entry: Entry) -> str | None:
        """Give an entry's reasons and chance in one line. The brief's are in its headings."""
        chance, first = entry.decision.chance, entry.decision.reasons[0].code
        if first in ("rule", "last_session"):
            return None
        reasons = self.labels["between_reasons"].join(entry.sentences)
        if chance is None or first == "unlikely":
            return reasons
        return self.labels["with_chance"].format(reasons=reasons, chance=chance)

    def lines(self) -> Iterator[str]:
        """Yield the entries as plain text, under the headings of their parts."""
        for part, entries in self.parts.items():
            yield f"{self.labels[part]}:"
            for entry in entries:
                kind = f"{kind_of(entry.record)}: " if entry.record else ""
                yield f"  {entry.short_id}  {kind}{preview(entry.text) or self.labels['not_here']}"
                if why := self.why(entry):
                    yield f"    {why}"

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
        sentences = tuple(self._sentence(reason, decision.chance) for reason in decision.reasons)
        return Entry(decision, subject, sentences)

    def _sentence(self, reason: Reason, chance: float | None) -> str:
        labels = self.labels
        if reason.words:
            return labels["these_words"].format(words=labels["between_words"].join(reason.words))
        sentence = self._texts["reason"][reason.code].format(number=reason.number, chance=chance)
        if reason.other:
            return labels["with_other"].format(reason=sentence, id=short_id(reason.other))
        return sentence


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
