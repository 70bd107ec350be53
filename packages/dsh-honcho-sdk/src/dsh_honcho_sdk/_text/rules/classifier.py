"""A logistic regression that tells from a sentence's words whether it is a rule.

It finds rules that have no cue, and catches cues that mislead. `python -m evaluation.rules` fits
its weights.
"""

import functools
import math
import re
from importlib.resources import files

import orjson

from dsh_honcho import estimate_tokens
from dsh_honcho_sdk._text.rules.wording import Cue

WEIGHTS = files(__package__) / "weights.json"

_TOKEN = re.compile(r"[一-鿿ぁ-ヿ]|[^\W\d一-鿿ぁ-ヿ]+|\d|[?？,，:!@]")
"""A word, a Chinese or Japanese character, a digit, or punctuation."""
_MENTION = re.compile(r"@[!-~]+")
"""A file that is attached to a prompt. Its name says nothing about the sentence."""
_CUES = (Cue.ERRAND, Cue.POINTING, Cue.ABOUT_THE_APP, Cue.IMPERATIVE, Cue.PROHIBITION, Cue.WORK)
"""These cues are features by themselves, in addition to the cue score."""
_STEM_LETTERS, _GRAMMAR_LETTERS = 6, 3
_HIGHEST_CUE_SCORE = 8
_USUAL_TOKENS = 15
_WORDS_NORM = 4
"""The word features of every sentence have this Euclidean length, so a long one is no surer."""


def log_odds(sentence: str, cue_score: int) -> float:
    """Estimate the log-odds that `sentence` is a rule, given the score of its cues."""
    weights, values = _weights(), features(sentence, cue_score)
    return sum(weights[name] * values[name] for name in values.keys() & weights.keys())


def features(sentence: str, cue_score: int) -> dict[str, float]:
    plain = re.sub(r"\d+", "0", re.sub("['’]", "", sentence.lower()))
    tokens = _TOKEN.findall(_MENTION.sub("@", plain))
    stems = [token[:_STEM_LETTERS] for token in tokens]
    # Short words and the endings of long ones outline the grammar: "*s go in *s".
    outline = [token if len(token) <= _GRAMMAR_LETTERS else f"*{token[-1]}" for token in tokens]
    words = _runs(stems, 2) | _runs(outline, 3)
    return dict.fromkeys(words, _WORDS_NORM / math.sqrt(len(words))) | {
        f"<cues {max(0, min(cue_score, _HIGHEST_CUE_SCORE))}>": 1,
        **{f"<{cue.name}>": 1 for cue in _CUES if cue.is_in(sentence)},
        "<length>": max(0, estimate_tokens(sentence) - _USUAL_TOKENS) / 10,
    }


def _runs(tokens: list[str], longest: int) -> set[str]:
    """Return each run of up to `longest` tokens, with "^" and "$" for the start and the end."""
    marked = ["^", *tokens, "$"]
    return {
        " ".join(marked[start : start + length])
        for length in range(1, longest + 1)
        for start in range(len(marked) - length + 1)
    }


@functools.cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = orjson.loads(WEIGHTS.read_bytes())
    return weights
