"""Parses a recall block as a reader would, by its labels, with none of the product's code."""

import math
import re
from typing import NamedTuple

_BLOCK = re.compile(r"<(?P<tag>memory-\w+)>\n(?P<preamble>.*)(?P<body>\n(?s:.*))\n</(?P=tag)>")
_MARK = re.compile(r"Only labels that start with (\S+) are real")
_HEADINGS = ("Standing rules", "Related", "Last session")
_SPEAKERS = ("User", "Agent", "Rule", "Profile")


class Entry(NamedTuple):
    """One labelled text."""

    heading: str
    """The first words of the heading that it is under."""
    label: str
    text: str


def entries(block: str) -> list[Entry] | None:
    """Return the block's entries, or None if the block is malformed."""
    match = _BLOCK.fullmatch(block)
    if not match or match["tag"] in match["body"]:
        return None
    mark = re.escape("".join(_MARK.findall(match["preamble"])))
    label = rf"\n{mark}\[((?:{'|'.join(_HEADINGS + _SPEAKERS)})[^\]\n]*)\] ?"
    unlabelled, *parts = re.split(label, match["body"])
    found, heading = [], ""
    for label, text in zip(parts[::2], parts[1::2], strict=True):
        if label.startswith(_HEADINGS):
            heading = label.partition(",")[0]
            unlabelled += text
        else:
            found.append(Entry(heading, label, text))
    return None if unlabelled else found


def related(block: str | None) -> list[str]:
    """Return the texts that the search found for the prompt, leaving out the brief."""
    return [entry.text for entry in entries(block or "") or () if entry.heading == "Related"]


def is_excerpt(shown: str, text: str) -> bool:
    """Tell whether `shown` is from `text`, word for word between its cuts."""
    return all(piece.strip() in text for piece in shown.split("…"))


def tokens(text: str) -> int:
    """Estimate as the budget does, for the corpus's ASCII: four characters are a token."""
    return math.ceil(len(text) / 4)
