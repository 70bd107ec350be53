"""Decides whether two corrections of one note change the same fact, or different facts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dsh_honcho._memory import Hit
from dsh_honcho._privacy.private_parts import WORD

# These patterns are rarely needed, so `re` compiles them on first use.

# Words that announce a change, or that vary freely between two wordings of one fact.
_FILLER = (
    r"\b(?:a|an|the|we|now|actually|instead|currently|correction|sorry|these days|again)\b,?"
    r"|我们|现在|目前|已经|其实|更正|[的了]|改(?=[用从在])"
)
_OLD_VALUE = (
    r"(?:\b(?:instead of|rather than|not|no longer)|而不是|不是|不再用|不用)\s*([^\s,，;；。]+)"
    r"|\b(?:switched|moved|migrated|changed)\s+from\s+(\S+)(?=\s+to\b)"
    r"|[从由把]\s*([^,，;；。]{1,20}?)\s*(?=[改换][成为到])"
)
# A comma may set off a second fact, as "and" does.
_COMMA = r"[,;，；、](?=\s*[^\W\d])"


@dataclass(frozen=True, slots=True)
class _WordEdit:
    """What one correction does to the words of its note."""

    removed: frozenset[str]
    """The note's words that are replaced.

    It is empty if the correction neither restates the note nor names what is wrong in it.
    """
    context: frozenset[str]
    """The note's words that the correction keeps, if a removed word occurs twice in the note.

    They show which of the two occurrences was changed.
    """
    added: frozenset[str]
    rejected: frozenset[str]
    """The words that it calls wrong, as in "pnpm, not yarn"."""


def unreplaced(note: str, newest_first: Sequence[Hit]) -> Iterator[Hit]:
    """Yield the corrections of `note` that no later correction clearly replaces.

    A later correction replaces an earlier one if it changes the same words of the note, or if it
    rejects the words that the earlier one added.
    """
    note_words = Counter(_words(note.casefold()))
    removed_later: set[tuple[frozenset[str], frozenset[str]]] = set()
    rejected_later: set[frozenset[str]] = set()
    texts_later: set[str] = set()
    for hit in newest_first:
        change = _word_edit(note_words, hit.record.text.casefold())
        # A correction that adds many words may state a fact of its own, so it is never hidden.
        only_a_swap = len(change.added) <= len(change.removed) + 2
        target = change.removed, change.context
        overruled = target in removed_later or change.added in rejected_later
        if not ((overruled and only_a_swap) or hit.record.text in texts_later):
            yield hit
        texts_later.add(hit.record.text)
        if change.removed and change.added:
            removed_later.add(target)
        if change.rejected:
            rejected_later.add(change.rejected)


def _word_edit(word_counts: Counter[str], text: str) -> _WordEdit:
    old_values = (match[match.lastindex or 0] for match in re.finditer(_OLD_VALUE, text))
    rejected = frozenset(_words(" ".join(old_values)))
    note_words, words = frozenset(word_counts), frozenset(_words(re.sub(_OLD_VALUE, " ", text)))
    added, missing = words - note_words, note_words - words
    # A restatement keeps at least half of the note, and replaces the rest.
    restates = 2 * len(missing) <= len(note_words) and len(missing) <= len(added) + 1
    removed = missing if restates else rejected & note_words
    if all(word_counts[word] == 1 for word in removed):
        return _WordEdit(removed, frozenset(), added, rejected)
    context = words & note_words
    return _WordEdit(removed if context else frozenset(), context, added, rejected)


def _words(text: str) -> list[str]:
    return re.findall(WORD, re.sub(_COMMA, " and ", re.sub(_FILLER, " ", text).strip(" ,，:：")))
