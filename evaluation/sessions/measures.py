"""Scores blocks against labels. It reads only the blocks' text, so it treats any memory alike.

A digest item shows a turn if it cites that turn and the block has its whole text. A status cites
every turn of its part, so it counts only for a prompt that resumes work, or if it cites at most
three turns. A rule's item never counts. A question is answered only by the words of the labelled
answer, whether an item or a turn has them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from evaluation.sessions.projects import Need, Project
from evaluation.sessions.replay import Blocks
from evaluation.sessions.specstory import Turn

_LABEL = re.compile(r"^\S{0,3}\[(?:User|Agent|Summary|Rule)[^\]\n]*\] ")
_RULE = re.compile(r"^\S{0,3}\[Rule[^\]\n]*\] (.*)", re.MULTILINE)
_SHORTEST_LINE, _ENOUGH_OF_A_TURN = 12, 60
"""In bytes. A shorter line could come from any turn."""
_TURNS_OF_A_STATUS = 3

Samples = defaultdict[str, list[tuple[float, float]]]
"""For each measure, pairs of a value and its weight."""


def score(project: Project, blocks: Blocks, samples: Samples) -> None:
    """Add the project's samples to `samples`."""

    def add(measure: str, value: float, weight: float = 1) -> None:
        samples[measure].append((value, weight))

    so_far: defaultdict[str, str] = defaultdict(str)
    for turn, block in zip(project.turns, blocks.turns, strict=True):
        so_far[turn.session] += block
        add("characters a turn", len(block))
        if (need := project.needs.get(turn.number)) is None:
            continue
        if need.kind != "none":
            seen = so_far[turn.session]
            is_quoted = any(_is_shown(project.turns[n], seen) for n in need.helpful)
            add(need.kind, is_quoted or bool(_summaries(project, need, need.helpful, seen)))
        elif turn.position:
            add("silent", not block)
        if turn.position and block:
            fair = (*need.helpful, *need.fair)
            lines = _summaries(project, need, fair, block)
            lines.update(_lines_from([project.turns[number] for number in fair], block))
            add("on point", sum(map(len, lines)) / len(block), len(block))
    samples["worst session"].append((max(map(len, so_far.values())), 0))

    for question, block in zip(project.questions, blocks.questions, strict=True):
        is_answered = has_answer(block, question.answers)
        add("answered", is_answered)
        add(f"answered, {question.style}", is_answered)
    for rule in project.rules:
        if rule.is_clear:
            add("rules", any(_overlap(quote, blocks.neutral) for quote in rule.quotes))
    quotes = [quote for rule in project.rules for quote in rule.quotes]
    for shown in _RULE.findall(blocks.neutral):
        add("real rules", any(_overlap(quote, shown) for quote in quotes))


def summarize(samples: Samples) -> dict[str, tuple[float, int]]:
    """Return each measure's value, and the number of samples that it rests on."""

    def value(measure: str, pairs: Sequence[tuple[float, float]]) -> float:
        if measure == "worst session":
            return max(value for value, _ in pairs)
        return sum(value * weight for value, weight in pairs) / sum(weight for _, weight in pairs)

    return {name: (value(name, pairs), len(pairs)) for name, pairs in sorted(samples.items())}


def _lines_from(turns: Sequence[Turn], block: str) -> Iterable[str]:
    """Yield the lines of `block`, without their labels, that come from `turns`."""
    source = _plain("\n".join(f"{turn.user}\n{turn.assistant}" for turn in turns))
    for line in dict.fromkeys(_LABEL.sub("", line) for line in block.splitlines()):
        if len(_plain(line).encode()) >= _SHORTEST_LINE and _plain(line) in source:
            yield line


def _summaries(project: Project, need: Need, turns: Sequence[int], block: str) -> set[str]:
    """Return the texts of the digest items in `block` that show any of `turns`."""
    return {
        item.text
        for item in project.items
        if not item.cited.isdisjoint(turns) and item.kind != "rule" and item.text in block
        if may_show(item.kind, len(item.cited), resumes=need.kind == "resume")
    }


def has_answer(text: str, answers: Sequence[str]) -> bool:
    return any(_plain(answer) in _plain(text) for answer in answers)


def may_show(kind: str, cited: int, *, resumes: bool) -> bool:
    """Tell whether an item that cites so many turns counts as showing them."""
    return kind != "status" or resumes or cited <= _TURNS_OF_A_STATUS


def _is_shown(turn: Turn, blocks: str) -> bool:
    shown = len("".join(_lines_from([turn], blocks)).encode())
    return shown >= min(_ENOUGH_OF_A_TURN, len(f"{turn.user}{turn.assistant}".encode()) / 2)


def _overlap(quote: str, text: str) -> bool:
    """Tell whether `text` has at least three fifths of `quote`, in one piece."""
    quote, text = _plain(quote), _plain(text)
    length = max(1, len(quote) * 3 // 5)
    return any(quote[start : start + length] in text for start in range(len(quote) - length + 1))


def _plain(text: str) -> str:
    return " ".join(text.replace("…", " ").split()).casefold()
