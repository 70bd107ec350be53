"""Replays a history through mem0, and joins the results of each search into a block."""

import itertools
import json
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_agent_memory import AgentMemorySettings
from dsh_honcho import cut_to_tokens
from evaluation.bench.rival import Rival
from evaluation.sessions.projects import Project
from evaluation.sessions.replay import NEUTRAL_PROMPT, Blocks


def replay_mem0(project: Project, rival: Rival) -> dict[str, Blocks]:
    """Return mem0's blocks, whole and cut to the most that our recall may add to a turn."""
    sessions, texts = [], {}
    for _, group in itertools.groupby(project.turns, attrgetter("session")):
        turns = list(group)
        memories = {
            f"{turn.number}.{side}": text
            for turn in turns
            for side, text in (("user", turn.user), ("assistant", turn.assistant))
            if text
        }
        sessions.append(([turn.user for turn in turns], memories))
        texts |= memories
    sessions.append(([*(question.text for question in project.questions), NEUTRAL_PROMPT], {}))

    # The cache holds only the ids that each search returned.
    if not (cached := rival.cache_file(f"sessions-{project.name}", sessions)).exists():
        with TemporaryDirectory() as folder:
            (rankings,), _ = rival.run((Path(folder), "replay", sessions))
        cached.write_text(json.dumps(rankings), encoding="utf-8")
    whole = ["\n".join(map(texts.get, ids)) for ids in json.loads(cached.read_bytes())]

    def blocks(cut: Callable[[str], str]) -> Blocks:
        *asked, neutral = map(cut, whole)
        return Blocks(asked[: len(project.turns)], asked[len(project.turns) :], neutral)

    budget = AgentMemorySettings().recall_max_tokens
    return {"mem0": blocks(str), "mem0, cut": blocks(lambda text: cut_to_tokens(text, budget))}
