"""How much of each question's evidence is found, and how often an unrelated prompt gets nothing."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from uuid import uuid4

from dsh_honcho_bundle import OpenMemory, open_memory
from dsh_honcho_sdk._text.analysis import passages
from dsh_honcho_sdk._text.vocabulary import STOP_WORDS
from evaluation.bench.rival import Rival
from evaluation.bench.stores import configure
from evaluation.histories import HELD_OUT, TUNING, History, Question, coding_history, locomo

_TOP, _DEEP, _BLOCK_CHARS = 10, 100, 4800


class Answer(NamedTuple):
    top: dict[str, str]
    """The text shown for each of the first ten source ids."""
    block: str


Answers = list[dict[str, Answer]]
"""For each history, the answer to each of its prompts."""


def unrelated_prompts() -> list[str]:
    """Return unrelated prompts for a data set that has none of its own."""
    return [prompt for name in (*TUNING, *HELD_OUT) for prompt in coding_history(name).unrelated]


def data_sets(unseen: Iterable[Path], fitted: Iterable[Path]) -> dict[str, list[History]]:
    """Return each data set by its label: files in LoCoMo's format, and then the project's own."""
    files = {path.stem: path for path in unseen}
    files |= {f"{path.stem} (weights fitted on it)": path for path in fitted}
    unrelated = unrelated_prompts()
    return {
        **{
            label: [replace(history, unrelated=unrelated) for history in locomo(path)]
            for label, path in files.items()
        },
        "coding, tuning": [coding_history(name) for name in TUNING],
        "coding, held out": [coding_history(name) for name in HELD_OUT],
    }


def score(histories: Sequence[History], answers: Answers) -> dict[str, float]:
    """Return totals: shares are in percent, and the block's size is its mean over the questions."""
    top, block, sizes, silent = [], [], [], []
    for history, answered in zip(histories, answers, strict=True):
        texts = history.texts
        for question in history.questions:
            answer, evidence = answered[question.text], question.evidence
            shown = {id_ for id_, text in answer.top.items() if question.contains in text}
            top.append(fmean(id_ in shown for id_ in evidence))
            block.append(fmean(_shows(answer.block, texts[id_], question) for id_ in evidence))
            sizes.append(len(answer.block))
        silent += [not answered[prompt].block for prompt in history.unrelated]
    return {
        "questions": len(top),
        "top 10 %": 100 * fmean(top),
        "in block %": 100 * fmean(block),
        "block chars": round(fmean(sizes)),
        "with a block %": 100 * fmean(map(bool, sizes)),
        "unrelated silent %": 100 * fmean(silent),
    }


def _shows(block: str, text: str, question: Question) -> bool:
    pieces = (text[start:stop].strip() for start, stop in passages(text))
    return any(question.contains in piece and piece in block for piece in pieces)


def _prompts(history: History) -> list[str]:
    return [*(question.text for question in history.questions), *history.unrelated]


async def ask_ours(histories: Sequence[History], folder: Path, **provider: str) -> Answers:
    """Ask through `memory_search` and `session.recall`, once everything is embedded."""
    async with open_memory(configure(folder, **provider)) as memory:
        for history in histories:
            for draft in history.drafts:
                await memory.provider.write(draft)
        await memory.provider.embed_all()
        return [
            {prompt: await _ask(memory, each.scope.project, prompt) for prompt in _prompts(each)}
            for each in histories
        ]


async def _ask(memory: OpenMemory, project: str, prompt: str) -> Answer:
    session = memory.session(uuid4().hex, project=project)
    block = await session.recall(prompt)
    found = await session.call("memory_search", {"query": prompt, "limit": _TOP})
    return Answer({item["source_id"]: item["text"] for item in found["items"]}, block or "")


def ask_mem0(histories: Sequence[History], folder: Path, rival: Rival) -> Answers:
    calls = []
    for history in histories:
        store = folder / history.scope.project
        calls.append((store, "load", history.texts))
        calls.append((store, "rankings", _prompts(history), [_TOP, _DEEP]))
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
                ids = [id_ for (id_,) in db.execute(select, (match, _DEEP))]
                rankings.append((ids[:_TOP], ids))
        answers.append(_answers(history, rankings))
    return answers


def _answers(history: History, rankings: Iterable[Sequence[list[str]]]) -> dict[str, Answer]:
    """Build a recall block of whole memories, without a header, for a system that has none."""
    texts, answers = history.texts, {}
    for prompt, (top, deep) in zip(_prompts(history), rankings, strict=True):
        block = ""
        for id_ in deep:
            if len(block) + len(texts[id_]) < _BLOCK_CHARS:
                block += f"{texts[id_]}\n"
        answers[prompt] = Answer({id_: texts[id_] for id_ in top}, block)
    return answers
