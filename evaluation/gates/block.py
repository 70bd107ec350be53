"""Parses a recall block by the rules stated in its header, with none of the product's code."""

import math
import re

_BLOCK = re.compile(
    r"<(?P<tag>memory-\w+)>\n[^\n]* starting with (?P<mark>\S+) are labels[^\n]*"
    r"(?P<body>\n.*)\n</(?P=tag)>",
    re.DOTALL,
)


def entries(block: str) -> list[tuple[str, str]] | None:
    """Return each entry's label and text, without dates, or None if the block is malformed."""
    match = _BLOCK.fullmatch(block)
    if not match or match["tag"] in match["body"]:
        return None
    unlabelled, *lines = match["body"].split(f"\n{match['mark']}")
    pairs = [line.partition(" ")[::2] for line in lines]
    return None if unlabelled else [(label, text) for label, text in pairs if text]


def tokens(text: str) -> int:
    """Estimate as the budget does, for the corpus's ASCII: four characters are a token."""
    return math.ceil(len(text) / 4)
