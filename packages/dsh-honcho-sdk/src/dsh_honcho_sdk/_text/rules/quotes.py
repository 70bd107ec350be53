"""Finds a model's quote of a rule in the prompt that it is said to come from."""

import re

from dsh_honcho_sdk._text.cues import compiled
from dsh_honcho_sdk._text.rules import typed

_TYPED_SHARE = 0.9
"""So much of a quote must be in typed sentences. The rest allows for the numbers of a list."""
_OWN_SHARE = 0.2
"""So much of it must be outside quotation marks and code."""
_NEGATED = r"""
    (?: \b(?:not|never|no|stop|avoid|dont|nunca)\b | n['’]t\b | [不别勿] | 禁止 )
    [^,;:.!?，；：。！？\n]* \Z
"""
_NEGATION_REACH = 40


def find_quote(quote: str, prompt: str) -> tuple[int, int] | None:
    """Return where the user typed `quote` in `prompt`, or None if it is absent or pasted.

    Only white space may differ. A quote that leaves out a negation is extended to include it.
    """
    if not (words := quote.split()):
        return None
    sentences = typed.sentences(prompt)
    for match in re.finditer(r"\s+".join(map(re.escape, words)), prompt):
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
