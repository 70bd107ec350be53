"""How much of each question's evidence is found, by search and by recall."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from uuid import uuid4

from dsh_honcho_bundle import OpenMemory, open_memory
from dsh_honcho_sdk._text.vocabulary import STOP_WORDS
from evaluation.bench.rival import Rival
from evaluation.bench.stores import configure
from evaluation.gates.block import entries, is_excerpt, related
from evaluation.histories import HELD_OUT, TUNING, History, coding_history, locomo

_TOP = 10


class Answer(NamedTuple):
    top: dict[str, str]
    """The text shown for each of the first ten source ids."""
    recalled: list[str] | None = None
    """The texts in the recall block, where recall was measured."""
    is_silent: bool = True
    """Whether the block has no related memories. It may still have the brief."""


Answers = list[dict[str, Answer]]
"""For each history, the answer to each of its prompts."""


def data_sets(unseen: Iterable[Path], fitted: Iterable[Path]) -> dict[str, list[History]]:
    """Return each data set by its label: files in LoCoMo's format, and then the project's own."""
    files = {path.stem: path for path in unseen}
    files |= {f"{path.stem} (weights fitted on it)": path for path in fitted}
    return {
        **{label: locomo(path) for label, path in files.items()},
        "coding, tuning": [coding_history(name) for name in TUNING],
        "coding, held out": [coding_history(name) for name in HELD_OUT],
    }


def score(histories: Sequence[History], answers: Answers) -> dict[str, float]:
    """Return the number of questions, and each share that was measured, in percent."""
    top, recalled, silent = [], [], []
    for history, answered in zip(histories, answers, strict=True):
        texts = history.texts
        for question in history.questions:
            answer, evidence = answered[question.text], question.evidence
            shown = {id_ for id_, text in answer.top.items() if question.contains in text}
            top.append(fmean(id_ in shown for id_ in evidence))
            if answer.recalled is not None:
                excerpts = [text for text in answer.recalled if question.contains in text]
                found = (any(is_excerpt(each, texts[id_]) for each in excerpts) for id_ in evidence)
                recalled.append(fmean(found))
        unrelated = [answered[prompt] for prompt in history.unrelated]
        silent += [answer.is_silent for answer in unrelated if answer.recalled is not None]
    shares = {"top 10 %": top, "recalled %": recalled, "unrelated silent %": silent}
    return {"questions": len(top)} | {name: 100 * fmean(s) for name, s in shares.items() if s}


def _prompts(history: History) -> list[str]:
    return [*(question.text for question in history.questions), *history.unrelated]


async def ask_ours(histories: Sequence[History], folder: Path, **provider: str) -> Answers:
    """Ask through `memory_search`, once everything is embedded.

    A history that has unrelated prompts to be silent on is also asked through `session.recall`.
    """
    async with open_memory(configure(folder, **provider)) as memory:
        for history in histories:
            for draft in history.drafts:
                await memory.provider.write(draft)
        await memory.provider.embed_all()
        return [
            {prompt: await _ask(memory, each, prompt) for prompt in _prompts(each)}
            for each in histories
        ]


async def _ask(memory: OpenMemory, history: History, prompt: str) -> Answer:
    session = memory.session(uuid4().hex, project=history.scope.project)
    block = await session.recall(prompt) if history.unrelated else None
    recalled = [entry.text for entry in entries(block or "") or ()] if history.unrelated else None
    found = await session.call("memory_search", {"query": prompt, "limit": _TOP})
    top = {item["source_id"]: item["text"] for item in found["items"]}
    return Answer(top, recalled, is_silent=not related(block))


def ask_mem0(histories: Sequence[History], folder: Path, rival: Rival) -> Answers:
    calls = []
    for history in histories:
        store = folder / history.scope.project
        calls.append((store, "load", history.texts))
        calls.append((store, "rankings", _prompts(history), _TOP))
    results, _ = rival.run(*calls)
    return [
        _answers(history, rankings)
        for history, rankings in zip(histories, results[1::2], strict=True)
    ]


def ask_bm25(histories: Sequence[History]) -> Answers:
    """Ask SQLite's FTS5, with Porter stemming, for any word of a prompt but the stop words."""
    answers, stop_words = [], set(STOP_WORDS.split())
    select = "SELECT id FROM memories WHERE memories MATCH ? ORDER BY rank LIMIT ?"
    for history in histories:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE memories USING fts5(id UNINDEXED, t, tokenize=porter)")
            db.executemany("INSERT INTO memories VALUES (?, ?)", history.texts.items())
            rankings = []
            for prompt in _prompts(history):
                words = sorted(set(re.findall(r"\w+", prompt.lower())) - stop_words)
                match = " OR ".join(f'"{word}"' for word in words) or '""'
                rankings.append([id_ for (id_,) in db.execute(select, (match, _TOP))])
        answers.append(_answers(history, rankings))
    return answers


def _answers(history: History, rankings: Iterable[list[str]]) -> dict[str, Answer]:
    texts, asked = history.texts, zip(_prompts(history), rankings, strict=True)
    return {prompt: Answer({id_: texts[id_] for id_ in top}) for prompt, top in asked}
