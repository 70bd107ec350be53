"""Estimates whether a sentence is a standing rule, with a logistic regression over its wording.

`python -m evaluation.rules` fits the weights, and shifts them so that a rule has log odds above 0.
"""

import functools
import itertools
import math
import re
import unicodedata
from importlib.resources import files

import orjson

_TOKEN = r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]|[^\W\u3040-\ud7af]+|[,:;!]"
"""A word, a punctuation mark, or one character of Chinese, Japanese or Korean."""
_STEM = 4
_SHORT_PROMPT = 200

BIAS = "#bias"
Features = dict[str, float]


def features(sentence: str, prompt_chars: int) -> Features:
    """Describe a sentence by its words, their pairs and parts, and the length of its prompt."""
    decomposed = unicodedata.normalize("NFKD", sentence.lower())
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f'’]", "", decomposed))
    tokens = re.findall(_TOKEN, re.sub(r"\d+", "0", re.sub("x{3,}", "xxx", plain)))
    stems = ["^", *(token[: _STEM + 1] for token in tokens), "$"]
    grams = {*tokens, *map(" ".join, itertools.pairwise(stems))}
    grams.update(map(" ".join, zip(stems, stems[1:], stems[2:], strict=False)))
    parts = {  # Parts of a word survive its inflection, and most typos.
        "~" + f"<{token}>"[at : at + _STEM]
        for token in tokens
        if len(token) > _STEM
        for at in range(len(token) + 3 - _STEM)
    }
    value = 2 / math.sqrt(len(grams) + len(parts))
    return {
        **dict.fromkeys(grams, value),
        **dict.fromkeys(parts, value / 2),
        BIAS: 1,
        "#length": math.log(1 + len(tokens)) - 2,
        "#prompt": math.log(max(1, prompt_chars / _SHORT_PROMPT)),
    }


def is_rule(sentence: str, prompt_chars: int) -> bool:
    weights, described = _weights(), features(sentence, prompt_chars)
    return sum(value * weights.get(name, 0) for name, value in described.items()) > 0


@functools.cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = orjson.loads((files(__package__) / "weights.json").read_bytes())
    return weights
