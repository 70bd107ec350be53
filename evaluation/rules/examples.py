"""The labelled sentences: made-up ones from this folder, and real ones from a history."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dsh_honcho_sdk._text.rules import classifier, typed
from evaluation.sessions.projects import Project

MADE_UP = "made up"
_REAL_NEGATIVE = 0.3
"""How much a real sentence counts if it is no rule. There are far more of these than rules."""


@dataclass(frozen=True)
class Example:
    source: str
    """The name of its project, or `MADE_UP`."""
    features: classifier.Features
    is_rule: bool
    weight: float


def labelled_lines(name: str) -> Iterator[tuple[str, bool]]:
    """Yield each line of a file in this folder, and whether it stands under `[rule]`."""
    is_rule = False
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            is_rule = line == "[rule]"
        elif not line.startswith("#"):
            yield line, is_rule


def made_up() -> Iterator[Example]:
    for name in ("training_english.txt", "training_other_languages.txt"):
        for line, is_rule in labelled_lines(name):
            yield Example(MADE_UP, classifier.features(line, len(line)), is_rule, 1)


def real(project: Project) -> Iterator[Example]:
    """Yield each distinct sentence that the user typed. Borderline rules are left out."""
    seen = set()
    for turn in project.turns:
        for start, stop, words, *_ in typed.sentences(turn.user):
            said = rules_said(project, turn.user, start, stop)
            is_clear = any(project.rules[number].is_clear for number in said)
            if words not in seen and (is_clear or not said):
                seen.add(words)
                features = classifier.features(words, len(turn.user))
                yield Example(project.name, features, is_clear, 1 if is_clear else _REAL_NEGATIVE)


def rules_said(project: Project, prompt: str, start: int, stop: int) -> set[int]:
    """Return the numbers of the labelled rules that overlap a span of a prompt."""
    return {
        number
        for number, rule in enumerate(project.rules)
        for quote in rule.quotes
        if quote in prompt[max(0, start - len(quote) + 1) : stop + len(quote) - 1]
    }
