"""Locates a rule that the model has quoted in the prompt that it cites."""

import re
import unicodedata
from collections.abc import Iterable

from dsh_honcho_sdk._text.cues import compiled
from dsh_honcho_sdk._text.rules import typed
from dsh_honcho_sdk._text.rules.detection import CERTAIN, Kind, Statement
from dsh_honcho_sdk._text.rules.subjects import subject_of

_TYPED_SHARE = 0.9
"""The share of a quote that must be in typed sentences. The rest allows for list numbers."""
_OWN_SHARE = 0.2
"""The share of a quote that must be outside quotation marks and code."""
_NEGATED = r"""
    (?: \b(?:not|never|no|stop|avoid|dont|nunca)\b | \b\w+n['’]t\b | [不别勿] | 禁止 )
    [^,;:.!?，；：。！？\n]* \Z
"""
_NEGATION_REACH = 40
_ALIKE = ("\"'`“”„‘’«»「」『』＂＇", ".。．", ",，、", "-–—－")
"""Groups of punctuation marks that a model may swap. Full-width forms are accepted too."""
_TO_FULL_WIDTH = ord("！") - ord("!")
_QUOTED_SCORE = CERTAIN + 2
_FIRST_NUMBER = 100
"""A quoted rule's number is this plus its offset, so that its id is the same on every machine."""


def with_quoted(
    detected: dict[int, Statement], prompt: str, quotes: Iterable[str]
) -> dict[int, Statement]:
    """Add the rules that `quotes` find in a prompt to its `detected` statements, by number."""
    statements = dict(detected)
    for start, stop in filter(None, (find_quote(quote, prompt) for quote in quotes)):
        same = {n: s for n, s in statements.items() if s.start < stop and start < s.stop}
        certain = {n: s for n, s in same.items() if s.score >= CERTAIN and s.kind != Kind.CHANGE}
        for number, each in certain.items():  # Both the model and the detector found this rule.
            statements[number] = each._replace(score=max(each.score, _QUOTED_SCORE + 1))
        if not certain:
            doubtful = (number for number, each in same.items() if each.kind == Kind.RULE)
            subject = subject_of(prompt[start:stop])
            rule = Statement(start, stop, Kind.RULE, _QUOTED_SCORE, False, subject)
            statements[next(doubtful, _FIRST_NUMBER + start)] = rule
    return statements


def find_quote(quote: str, prompt: str) -> tuple[int, int] | None:
    """Return where the user typed `quote` in `prompt`, or None if it is absent or pasted.

    White space, case and the form of punctuation may differ. A quote that leaves out a negation is
    extended to include it.
    """
    matches = [*re.finditer(_pattern_of(quote), prompt, re.IGNORECASE)]
    sentences = typed.sentences(prompt, lenient=True) if matches else []
    for match in matches:
        start, stop = match.span()
        letters = [at for at in range(start, stop) if prompt[at].isalnum()]
        is_own = [
            each.words[at - each.start] == prompt[at]
            for each in sentences
            for at in letters
            if each.start <= at < each.stop
        ]
        if len(is_own) >= _TYPED_SHARE * len(letters) > 0 and sum(is_own) >= _OWN_SHARE * len(
            letters
        ):
            negation = compiled(_NEGATED).search(prompt, max(0, start - _NEGATION_REACH), start)
            return negation.start() if negation else start, stop
    return None


def _pattern_of(quote: str) -> str:
    """Match `quote` from the start of a word. Punctuation at its two ends is optional."""
    characters = "".join(quote.split())
    letters = [at for at, each in enumerate(characters) if each.isalnum()]
    if not letters:
        return "(?!)"
    first, last = letters[0], letters[-1] + 1
    opening = "".join(f"{_forms_of(each)}?+" for each in characters[:first])
    closing = "".join(rf"(?:\s*{_forms_of(each)})?+" for each in characters[last:])
    # Without this, "safe to force-push" would be found in "unsafe to force-push".
    word_start = "(?<![a-z])" if characters[first].isascii() else ""
    return opening + word_start + r"\s*".join(map(_forms_of, characters[first:last])) + closing


def _forms_of(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)
    forms = next((marks for marks in _ALIKE if character in marks), character)
    if len(plain) == 1 and "!" <= plain <= "~":
        forms += plain + chr(ord(plain) + _TO_FULL_WIDTH)
    return f"[{re.escape(forms)}]"
