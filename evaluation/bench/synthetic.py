"""Seeded turns and prompts for timing, at the sizes of real coding sessions.

Words follow Zipf's law: the model's English vocabulary, which is in order of frequency, and then a
tail of identifiers. Each session also keeps to a few words of its own. A shorter history is the
start of a longer one.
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

_REPLY_CHARS, _LONG_PROMPT_CHARS = (2000, 8000), (1000, 4000)
_CODE_SHARE = 0.17
"""The share of code and logs in the long replies of the real histories that we tune on."""
_SESSION_TURNS, _IDENTIFIERS = 12, 40_000
_TOPIC_WORDS, _TOPIC_SHARE = 30, 0.1
_ASKED_SESSIONS = 80
_START = datetime(2024, 1, 1, tzinfo=UTC)


@functools.cache
def _vocabulary() -> tuple[list[str], list[float]]:
    ids = json.loads((model_folder(MODEL) / TOKENIZER).read_bytes())["model"]["vocab"]
    words = [w for w in sorted(ids, key=ids.get) if len(w) > 1 and w.isascii() and w.isalpha()]
    rng, parts = random.Random(0), words[100:5000]
    words += ["_".join(rng.sample(parts, 2)) for _ in range(_IDENTIFIERS)]
    return words, list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))


class _Writer:
    """Writes texts on the topic of one session."""

    def __init__(self, session: int, seed: str) -> None:
        self._rng = random.Random(seed)
        self.topic = random.Random(session).sample(_vocabulary()[0][100:10_000], _TOPIC_WORDS)

    def sentence(self) -> str:
        return " ".join(self._words(self._rng.randint(6, 22))).capitalize() + "."

    def reply(self) -> str:
        parts, left = [], self._rng.randint(*_REPLY_CHARS)
        while left > 0:
            is_code = self._rng.random() < _CODE_SHARE
            prose = (self.sentence() for _ in range(self._rng.randint(1, 6)))
            parts.append(f"```\n{self._code(300)}\n```" if is_code else " ".join(prose))
            left -= len(parts[-1]) + 2
        return "\n\n".join(parts)[: _REPLY_CHARS[1]]

    def long_prompt(self) -> str:
        """Return a few sentences around pasted code."""
        paste = self._code(self._rng.randint(*_LONG_PROMPT_CHARS))
        return f"{self.sentence()} {self.sentence()}\n\n{paste}\n\n{self.sentence()}"

    def _code(self, chars: int) -> str:
        lines = []
        while chars > 0:
            lines.append("    {} = {}.{}({}, {})".format(*self._words(4), self._rng.randrange(999)))
            chars -= len(lines[-1]) + 1
        return "\n".join(lines)

    def _words(self, count: int) -> list[str]:
        (words, weights), rng = _vocabulary(), self._rng
        drawn = rng.choices(words, cum_weights=weights, k=count)
        return [rng.choice(self.topic) if rng.random() < _TOPIC_SHARE else word for word in drawn]


def turn(number: int) -> tuple[str, str]:
    """Return a prompt and its reply. One prompt in ten is long."""
    writer = _Writer(number // _SESSION_TURNS, f"turn {number}")
    return writer.long_prompt() if number % 10 == 9 else writer.sentence(), writer.reply()


def rows(project: str, turns: int) -> Iterator[Json]:
    """Return turns as `dsh-honcho import` reads them."""
    for number in range(turns):
        for role, text in zip(("user", "assistant"), turn(number), strict=True):
            yield {
                "project": project,
                "session": f"s{number // _SESSION_TURNS}",
                "role": role,
                "text": text,
                "created_at": (_START + timedelta(minutes=10 * number)).isoformat(),
            }


def queries(count: int, long_every: int = 5) -> list[str]:
    """Return prompts on the topics of early sessions. One in `long_every` has a long paste."""
    made = []
    for number in range(count):
        writer = _Writer(number % _ASKED_SESSIONS, f"query {number}")
        is_long = (number + 1) % long_every == 0
        subject = " ".join(random.Random(number).sample(writer.topic, 4))
        made.append(f"{subject}? {writer.long_prompt() if is_long else writer.sentence()}")
    return made
