"""Seeded memories and queries for timing. A shorter history is the start of a longer one.

Words follow Zipf's law: the model's English vocabulary, which is in order of frequency, and then a
tail of identifiers. Each session also keeps to a few words of its own.
"""

import functools
import itertools
import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from dsh_honcho import Json
from dsh_honcho_sdk import ProviderSettings
from dsh_honcho_sdk._search.model_files import TOKENIZER, model_folder

MODEL = ProviderSettings().embedding_model
EMBEDDED = 10_000
"""The model embeds this many memories. Each later one is spliced from two of them, with a quarter
of its words drawn afresh, and takes the mean of their vectors."""

_CHARS, _SESSION_MEMORIES, _IDENTIFIERS = 120, 40, 40_000
_TOPIC_WORDS, _TOPIC_SHARE = 12, 0.2
_LONG_QUERY_WORDS = 200
_START = datetime(2024, 1, 1, tzinfo=UTC)


@functools.cache
def _vocabulary() -> tuple[list[str], list[float]]:
    ids = json.loads((model_folder(MODEL) / TOKENIZER).read_bytes())["model"]["vocab"]
    words = [w for w in sorted(ids, key=ids.get) if len(w) > 1 and w.isascii() and w.isalpha()]
    rng, parts = random.Random(0), words[100:5000]
    words += ["_".join(rng.sample(parts, 2)) for _ in range(_IDENTIFIERS)]
    return words, list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))


def _draw(rng: random.Random, count: int) -> list[str]:
    words, weights = _vocabulary()
    return rng.choices(words, cum_weights=weights, k=count)


def _originals() -> Iterator[str]:
    rng, nouns = random.Random(1), _vocabulary()[0][100:10_000]
    for _ in range(EMBEDDED // _SESSION_MEMORIES):
        topic = rng.sample(nouns, _TOPIC_WORDS)
        for _ in range(_SESSION_MEMORIES):
            words = [
                rng.choice(topic) if rng.random() < _TOPIC_SHARE else w for w in _draw(rng, 50)
            ]
            yield " ".join(words)[: _CHARS + rng.randint(-40, 46)].rpartition(" ")[0]


def parents(number: int) -> tuple[int, int]:
    """Return the two memories that memory `number` is spliced from, or itself twice."""
    round_, first = divmod(number, EMBEDDED)
    return first, (first + round_ * (2 * _SESSION_MEMORIES + 1)) % EMBEDDED


def texts(count: int) -> list[str]:
    rng, made = random.Random(2), list(itertools.islice(_originals(), count))
    for number in range(len(made), count):
        first, second = (made[parent].split() for parent in parents(number))
        words = first[::2] + second[1::2]
        rng.shuffle(words)
        words[::4] = _draw(rng, len(words[::4]))
        made.append(" ".join(words))
    return made


def rows(project: str, count: int) -> Iterator[Json]:
    """Return memories as `dsh-honcho import` reads them."""
    for number, text in enumerate(texts(count)):
        yield {
            "project": project,
            "session": f"s{number // _SESSION_MEMORIES}",
            "role": "assistant" if number % 2 else "user",
            "text": text,
            "created_at": (_START + timedelta(minutes=number)).isoformat(),
        }


def queries(count: int) -> list[str]:
    """Return queries made of words from early memories. Every fifth is 200 words long."""
    rng, made = random.Random(3), []
    for number, memory in enumerate(rng.choices(texts(1000), k=count)):
        words = rng.sample(memory.split(), 5)
        length = _LONG_QUERY_WORDS if number % 5 == 4 else rng.randint(6, 14)
        made.append(" ".join(words + _draw(rng, length - len(words))))
    return made
