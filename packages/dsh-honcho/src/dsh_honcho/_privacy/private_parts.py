"""Removes `<private>` parts from a text, and redacts their words where a reply repeats them."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise

from dsh_honcho._privacy.secrets import REDACTED

CODE = r"(?<!`)`{3,}+.*?`{3,}|(?<!~)~{3,}+.*?~{3,}|`[^`\n]+`"
"""Markdown's fenced blocks and inline code. It needs `re.DOTALL`."""
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"
"""Matches a word, or one character of a script without spaces. It is compiled on first use."""

_TAG = r"""<(?P<closing>/)?\s?(?i:private)(?:\s+[\w-]+=(?:"[^"<]*"|'[^'<]*'))*\s*>"""
_TAGS = re.compile(_TAG)
_CODE_OR_TAG = f"(?s)(?P<code>{CODE})|{_TAG}"
# Inside code, a pair of tags is ignored only if it is an XML flag or is quoted on its own.
_MENTION = r"(?i)\A`<private>[^<]*</private>`\Z|<private>(?:true|false|[01])</private>"
_TYPE_ARGUMENT = re.compile(r"(?<=[A-Za-z0-9_])<Private>")
_COMMON_WORDS = (
    r"[a-z]{1,2}|\d|the|and|but|for|not|are|was|were|has|have|had|you|your|our|its|his|her|they"
    r"|their|this|that|with|from|will|can|what|when|then|there|been|also|about|into|use|all|any"
)


def split_private(text: str) -> tuple[str, str]:
    """Return `text` without its private parts, and those parts. An unclosed one runs to the end."""
    if not _TAGS.search(text):
        return text, ""
    public: list[str] = []
    private: list[str] = []
    depth = position = 0
    for tag in _tags_in_force(text):
        if tag["closing"] and not depth:
            continue
        (private if depth else public).append(text[position : tag.start()])
        depth += -1 if tag["closing"] else 1
        position = tag.end()
    if not position:
        return text, ""
    (private if depth else public).append(text[position:])
    return "".join(public).strip(), "\n".join(private)


def _tags_in_force(text: str) -> Iterator[re.Match[str]]:
    """Find the tags that mark a private part, and skip those that code only mentions."""
    last_closing = max((tag.start() for tag in _TAGS.finditer(text) if tag["closing"]), default=-1)
    for match in re.finditer(_CODE_OR_TAG, text):
        if match["code"]:
            # A user may mark a value inside pasted code, so a closed pair counts there too.
            tags = list(_TAGS.finditer(text, *match.span()))
            closed = sum(-1 if tag["closing"] else 1 for tag in tags) == 0
            if closed and _TAGS.search(re.sub(_MENTION, "", match[0])):
                yield from tags
        elif match.start() < last_closing or not _TYPE_ARGUMENT.match(text, match.start()):
            yield match


def without_repeats(text: str, private: str, public: str) -> str:
    """Redact what `text` repeats of `private`, in whole or in part.

    A phrase is redacted if all its words occur in `private`, and at least one is neither a common
    word nor in `public`, the part of the prompt that is stored anyway.
    """
    if not private:
        return text
    private_words = _words(private)
    vocabulary = set(private_words)
    hidden = _terms(private_words) - _terms(_words(public))
    revealing = {term for term in hidden if not re.fullmatch(_COMMON_WORDS, term)} or hidden
    text = unicodedata.normalize("NFC", text)
    kept: list[str] = []
    position = 0
    words = re.finditer(WORD, text)
    for is_private, run in groupby(words, lambda word: word[0].casefold() in vocabulary):
        phrase = list(run)
        if is_private and revealing & _terms([word[0].casefold() for word in phrase]):
            kept += text[position : phrase[0].start()], REDACTED
            position = phrase[-1].end()
    return "".join(kept) + text[position:]


def _words(text: str) -> list[str]:
    return [word.casefold() for word in re.findall(WORD, unicodedata.normalize("NFC", text))]


def _terms(words: list[str]) -> set[str]:
    """Return the words. In scripts without spaces, return pairs of adjacent characters."""
    characters = {word for word in set(words) if re.match(f"[{_UNSPACED}]", word)}
    pairs = {a + b for a, b in pairwise(words) if a in characters and b in characters}
    return (set(words) - characters | pairs) or characters
