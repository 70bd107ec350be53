"""Appends to a digest item the questions that it answers. They are searched, but never shown.

They are part of the item's text, so they are indexed, exported and synced along with it.
"""

import re
from collections.abc import Iterable

from dsh_honcho_sdk._text.analysis import PASSAGE_CHARS

_APPENDED = re.compile(r"(?<=\S) \(search: ((?:(?!\(search: ).)*)\)$")
_QUESTION = re.compile(r"[^?？]+[?？]?")


def with_questions(text: str, questions: Iterable[str]) -> str:
    """Append those of `questions` that fit, since an item may not be longer than a passage."""
    kept: list[str] = []
    for question in filter(None, (" ".join(each.split()) for each in questions)):
        longer = _joined(text, [*kept, question])
        # A question that itself has "(search: " could not be hidden again.
        if len(longer) <= PASSAGE_CHARS and without_questions(longer) == text:
            kept.append(question)
    return _joined(text, kept) if kept else text


def without_questions(text: str) -> str:
    return _APPENDED.sub("", text)


def questions_of(text: str) -> list[str]:
    appended = _APPENDED.search(text)
    return [each.strip() for each in _QUESTION.findall(appended[1])] if appended else []


def _joined(text: str, questions: list[str]) -> str:
    return f"{text} (search: {' '.join(questions)})"
