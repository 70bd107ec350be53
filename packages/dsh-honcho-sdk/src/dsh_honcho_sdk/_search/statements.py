"""Compares single sentences, to tell which of them state the same fact."""

import re
from collections.abc import Set
from dataclasses import dataclass

from dsh_honcho_sdk._search.words import term_weight
from dsh_honcho_sdk._text import cues
from dsh_honcho_sdk._text.analysis import terms

_SENTENCE = re.compile(r".+?(?:[.?!;](?=\s)|[。？！；]|$)", re.MULTILINE)
_NAME = re.compile(
    r"(?<![\w-])(?:(?P<ticket>[A-Z]{2,12}-\d{2,}|#\d+|(?i:ticket|issue|bug|pr) \d+)"
    r"|[A-Za-z][A-Za-z_-]{0,40}\d+)(?![\w-])",
    re.ASCII,
)
_OPENING = re.compile(r"\W*(?:the )?(?:\w+ )?", re.IGNORECASE | re.ASCII)
_RETURNS = re.compile(
    r"\b(?:again|back|after all|revert\w*)\b|[改换]回|恢复|还是|又", re.IGNORECASE
)
_MAX_OTHER_TERMS = 3


@dataclass(frozen=True, slots=True)
class Claim:
    """One sentence of a memory, with its search terms."""

    text: str
    terms: frozenset[int]
    key_terms: tuple[int, ...]
    """Its terms in order, without generic ones. The first is usually the sentence's subject."""


def statements(text: str) -> list[Claim]:
    """Split `text` into sentences. There is always at least one."""
    found = []
    for sentence in _SENTENCE.findall(text) or [text]:
        its_terms = dict.fromkeys(terms(sentence, query=True))
        key_terms = tuple(term for term in its_terms if term_weight(term) == 1)
        found.append(Claim(sentence, frozenset(its_terms), key_terms))
    return found


def closest(text: str, wanted: Set[int]) -> Claim:
    """Return the first sentence of `text` that has the most of the `wanted` terms."""
    return max(statements(text), key=lambda each: len(each.terms & wanted))


def names(text: str) -> set[str]:
    """Return the numbered names in `text`, such as `PAY-4100` or `worker3`."""
    return {match[0].casefold() for match in _NAME.finditer(text)}


def is_about_lookalike(text: str, wanted: Set[str]) -> bool:
    """Tell whether `text` is about a lookalike of a `wanted` name: `PAY-4101` for `PAY-4100`.

    A text that has a wanted name never is. Except for tickets, only a name that opens a sentence
    counts, since a later one is usually a value, as in "Staging runs in eu-west-2".
    """
    if not wanted or wanted & names(text):
        return False
    subjects = (
        match[0].casefold()
        for sentence in _SENTENCE.findall(text)
        for match in _NAME.finditer(sentence)
        if match["ticket"] or _OPENING.fullmatch(sentence, 0, match.start())
    )
    stems = {name.rstrip("0123456789") for name in wanted}
    return any(name.rstrip("0123456789") in stems for name in subjects)


def rewords(correction: Claim, old: Claim) -> bool:
    """Tell whether `correction` restates `old` with a change: same subject, many shared words."""
    shared = old.terms.intersection(correction.key_terms)
    if len(shared) < 2 or 2 * len(shared) < min(len(old.key_terms), len(correction.key_terms)):
        return False
    # The first word may differ if it is the only change, as from "npm" to "pnpm installs it".
    return correction.key_terms[0] in shared or len(shared) >= len(correction.key_terms) - 1


@dataclass(frozen=True, slots=True)
class Change:
    """A sentence that was wrong, and the sentence that corrects it."""

    wrong: Claim
    right: Claim

    @property
    def old_value(self) -> frozenset[int]:
        return self.wrong.terms - self.right.terms

    def has_old_value(self, later: Claim) -> bool:
        return 2 * len(self.old_value & later.terms) >= len(self.old_value) > 0

    def is_settled_by(self, later: Claim) -> bool:
        """Tell whether `later` goes back to the old value, or announces a third one."""
        subject = [term for term in self.right.key_terms if term in self.wrong.terms]
        is_brief = (
            len(set(later.key_terms) - self.wrong.terms - self.right.terms) <= _MAX_OTHER_TERMS
        )
        if not self.has_old_value(later):
            has_subject = bool(subject) and later.terms.issuperset(subject)
            return has_subject and is_brief and cues.announces_change(later.text)
        if subject and subject[0] in later.terms:
            return True
        if not subject and len(self.old_value & later.terms) >= min(2, len(self.old_value)):
            return True
        return is_brief and bool(_RETURNS.search(later.text))
