"""Times the Python interface, and search in mem0."""

import sys
import time
from collections.abc import Awaitable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from dsh_honcho_bundle import open_memory
from evaluation.bench import synthetic
from evaluation.bench.rival import Rival, first_line
from evaluation.bench.stores import PROJECT, Stores, timed_import
from evaluation.gates.block import related

Table = dict[str, dict[str, float]]
"""Figures by row and column."""

_WARM_UP, _QUERIES, _CAPTURES, _STARTS = 10, 150, 100, 7
_TURNS_SO_FAR = 6
_FIRST_RECALL = """
import asyncio, json, sys, time
from dsh_honcho_bundle import open_memory

async def main(config, project, prompt):
    async with open_memory(config) as memory:
        start = time.perf_counter()
        block = await memory.session("new", project=project).recall(prompt)
        print(json.dumps([block, time.perf_counter() - start]), flush=True)

asyncio.run(main(*json.load(sys.stdin)))
"""


def percentiles(seconds: Sequence[float], prefix: str = "") -> dict[str, float]:
    return {f"{prefix}p{rank} ms": 1000 * float(np.percentile(seconds, rank)) for rank in (50, 95)}


def share_related(blocks: Iterable[str | None]) -> dict[str, float]:
    """Count the blocks that have search results. A recall that finds nothing does less work."""
    return {"with related memories %": 100 * fmean(bool(related(block)) for block in blocks)}


def ours(turns: int) -> str:
    """Return the table's row label for a store of `turns`."""
    return f"ours, {turns:,} turns"


async def _timed(calls: Iterable[Awaitable[object]]) -> tuple[list[float], list[object]]:
    """Await each call in turn, and return the times and results of those after the warm-up."""
    seconds, results = [], []
    for call in calls:
        start = time.perf_counter()
        results.append(await call)
        seconds.append(time.perf_counter() - start)
    return seconds[_WARM_UP:], results[_WARM_UP:]


async def search(stores: Stores, sizes: Sequence[int], rival: Rival | None) -> Table:
    """Time a search for ten results, with the embedding of its query. mem0 gets the first size."""
    table, queries = {}, synthetic.queries(_WARM_UP + _QUERIES)
    for turns in sizes:
        async with open_memory(stores.config(turns)) as memory:
            await memory.provider.embed_all()
            call = memory.session("search", project=PROJECT).call
            seconds, _ = await _timed(
                call("memory_search", {"query": query, "limit": 10}) for query in queries
            )
        table[ours(turns)] = percentiles(seconds)
    if rival:
        (seconds,), _ = rival.run((rival.store(sizes[0]), "search_seconds", queries))
        table[f"mem0, {sizes[0]:,} turns"] = percentiles(seconds[_WARM_UP:])
    return table


async def recall(stores: Stores, turns: int) -> Table:
    """Time recall for the first prompt of a session, which gets the brief, and for a later one."""
    count, table = _WARM_UP + _QUERIES, {}
    short, long = synthetic.queries(count, count + 1), synthetic.queries(count, 1)
    so_far = [text for number in range(_TURNS_SO_FAR) for text in synthetic.turn(turns + number)]
    async with open_memory(stores.config(turns)) as memory:
        await memory.provider.embed_all()

        def ask(prompt: str, context: list[str]) -> Awaitable[str | None]:
            return memory.session("new", project=PROJECT).recall(prompt, context=context)

        later = [await ask(short[0], []) or "", *so_far]
        for place, context in (("first", []), ("later", later)):
            for length, prompts in (("short", short), ("long", long)):
                seconds, blocks = await _timed(ask(prompt, context) for prompt in prompts)
                label = f"{ours(turns)}, {place} prompt, {length}"
                table[label] = percentiles(seconds) | share_related(blocks)
    return table


async def capture(stores: Stores, turns: int, folder: Path) -> Table:
    """Time the durable write of a turn. It is embedded later, in the background."""
    new = [synthetic.turn(turns + number) for number in range(_WARM_UP + _CAPTURES)]
    async with open_memory(stores.copy(turns, folder)) as memory:
        await memory.provider.embed_all()
        session = memory.session("capture", project=PROJECT)
        seconds, _ = await _timed(session.capture(user=u, assistant=a) for u, a in new)
    return {ours(turns): percentiles(seconds)}


def start(stores: Stores, sizes: Sequence[int]) -> Table:
    """Time a new Python process's first recall, alone and from the start of the process."""
    table = {}
    for turns in sizes:
        command, config = [sys.executable, "-c", _FIRST_RECALL], str(stores.config(turns))
        runs = [first_line(command, [config, PROJECT, each]) for each in synthetic.queries(_STARTS)]
        answers, in_all = zip(*runs, strict=True)
        blocks, seconds = zip(*answers, strict=True)
        table[ours(turns)] = {
            **percentiles(seconds, "first recall "),
            **percentiles(in_all, "from start "),
            **share_related(blocks),
        }
    return table


def embedding(folder: Path, turns: int) -> Table:
    """Time `dsh-honcho import` with the model and without. The difference is the embedding."""
    with_model = timed_import(folder / "model", turns, synthetic.MODEL)
    without = timed_import(folder / "words", turns)
    return {
        f"import of {turns:,} turns": with_model,
        "the same without the model": without,
        "embedding": {column: with_model[column] - without[column] for column in without},
    }
