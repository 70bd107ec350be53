"""Extracts the prose of a passage for embedding. Logs, code and tables are left out."""

import re

_SHORT_CHARS = 160
_MIN_LETTER_SHARE = 0.6
_FENCED = re.compile(r"^[ \t]*```\w.*?(?:```|\Z)", re.MULTILINE | re.DOTALL)
"""Matches a code block whose fence names a language.

A bare fence does not count, since it may close a block that began in the previous passage.
"""
_NOT_PROSE = re.compile(
    r"""
    ^\s*(?:[|<{}$@]|//|at\ \S+\ \(|File\ "|(?:from\ \S+\ )?import\ \S)  # Tables, code and stacks.
    | ^\W{0,2}\d[\d/-]*[T\ :]\d\d:\d\d  # A log line's time.
    | [{(\[]$ | [)\]'"];$ | ^[^`]*(?:\ =\ |=>|=["{])
    """,
    re.VERBOSE,
)
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_MARKS = re.compile(
    r"^\s*(?:[-+>]|\d+\.)\s|(?<!\w)#+|[*`\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]+"
)
_LINK_TARGET = re.compile(r"(?<=\])\(\S+\)")


def prose(passage: str) -> str:
    """Return the lines of prose, without Markdown marks. A short or one-line text is all prose."""
    passage = passage.strip()
    if len(passage) <= _SHORT_CHARS or "\n" not in passage:
        return " ".join(map(_unmarked, passage.splitlines()))
    lines = (line.rstrip() for line in _FENCED.sub("", passage).splitlines())
    texts = (_unmarked(line) for line in lines if not _NOT_PROSE.search(line))
    return " ".join(filter(_is_wordy, texts))


def _unmarked(line: str) -> str:
    return " ".join(_MARKS.sub("", _LINK_TARGET.sub("", line)).split())


def _is_wordy(line: str) -> bool:
    """Tell whether a line is mostly letters, and more than one identifier or path."""
    has_words = " " in line or not line.isascii()
    return has_words and len(_NOT_LETTERS.sub("", line)) >= _MIN_LETTER_SHARE * len(line)
