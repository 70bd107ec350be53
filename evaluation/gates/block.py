"""Reads a recall block by the rules that it gives the model, with none of the product's code."""

import math
import re

_BLOCK = re.compile(
    r"<(?P<tag>memory-\w+)>\n[^\n]* starting with (?P<mark>\S+) are labels[^\n]*"
    r"(?P<body>\n.*)\n</(?P=tag)>",
    re.DOTALL,
)


def entries(block: str) -> list[tuple[str, str]] | None:
    """Give the label and text of each entry but the dates. None: it is not one closed block."""
    match = _BLOCK.fullmatch(block)
    if not match or match["tag"] in match["body"]:
        return None
    unlabelled, *lines = match["body"].split(f"\n{match['mark']}")
    pairs = [line.partition(" ")[::2] for line in lines]
    return None if unlabelled else [(label, text) for label, text in pairs if text]


def tokens(text: str) -> int:
    """Estimate as the budget does, for the corpus's ASCII: four characters are a token."""
    return math.ceil(len(text) / 4)
