"""Times the Python interface, and the same operations in mem0."""

import shutil
import sys
import time
from collections.abc import Awaitable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from dsh_honcho_bundle import open_memory
from evaluation.bench import synthetic
from evaluation.bench.quality import unrelated_prompts
from evaluation.bench.rival import SIZE, Rival, first_line
from evaluation.bench.stores import LARGE, SMALL, SMALL_SIZE, Stores, timed_import

Table = dict[str, dict[str, float]]
"""Figures by row and column."""

_WARM_UP, _QUERIES, _CAPTURES, _STARTS = 10, 300, 200, 7
_FIRST_RECALL = """
import asyncio, json, sys
from dsh_honcho_bundle import open_memory

async def main(config, project, prompt):
    async with open_memory(config) as memory:
        print(json.dumps(await memory.session("new", project=project).recall(prompt)), flush=True)

asyncio.run(main(*json.load(sys.stdin)))
"""


def percentiles(seconds: Sequence[float], prefix: str = "") -> dict[str, float]:
    return {f"{prefix}p{rank} ms": 1000 * float(np.percentile(seconds, rank)) for rank in (50, 95)}


def ours(size: int) -> str:
    """Return the table's row label for a store of `size`."""
    return f"ours, {size:,}"


MEM0 = f"mem0, {SIZE:,}"


async def _timed(calls: Iterable[Awaitable[object]]) -> tuple[list[float], list[object]]:
    """Await each call in turn, and return the times and results of those after the warm-up."""
    seconds, results = [], []
    for call in calls:
        start = time.perf_counter()
        results.append(await call)
        seconds.append(time.perf_counter() - start)
    return seconds[_WARM_UP:], results[_WARM_UP:]


async def search(stores: Stores, sizes: Sequence[int], rival: Rival | None) -> Table:
    """Time search and recall. Ours includes embedding the query, and mem0's leaves it out."""
    queries = synthetic.queries(_WARM_UP + _QUERIES)
    table = {ours(size): await _search(stores.config(size), LARGE, queries) for size in sizes}
    for label, size in (("alone", 0), (f"beside {max(sizes):,}", max(sizes))):
        table[f"{ours(SMALL_SIZE)} {label}"] = await _search(stores.config(size), SMALL, queries)
    if rival:
        (seconds,), _ = rival.run((rival.store(), "search_seconds", queries))
        table[MEM0] = percentiles(seconds[_WARM_UP:], "search ")
    return table


async def _search(config: Path, project: str, queries: list[str]) -> dict[str, float]:
    async with open_memory(config) as memory:
        await memory.provider.embed_all()
        call = memory.session("search", project=project).call
        searches, _ = await _timed(
            call("memory_search", {"query": query, "limit": 10}) for query in queries
        )
        recalls, blocks = await _timed(
            memory.session(f"recall-{number}", project=project).recall(query)
            for number, query in enumerate(queries)
        )
        unrelated = [
            await memory.session(f"unrelated-{number}", project=project).recall(prompt)
            for number, prompt in enumerate(unrelated_prompts())
        ]
    return {
        **percentiles(searches, "search "),
        **percentiles(recalls, "recall "),
        "with a block %": 100 * fmean(map(bool, blocks)),
        "unrelated silent %": 100 * fmean(block is None for block in unrelated),
    }


async def capture(stores: Stores, folder: Path, rival: Rival | None) -> Table:
    """Time a durable write of one turn, a prompt and a reply, to a store of mem0's size."""
    texts = synthetic.texts(SIZE + 2 * (_WARM_UP + _CAPTURES))[SIZE:]
    turns = list(zip(texts[::2], texts[1::2], strict=True))
    async with open_memory(stores.copy(SIZE, folder / "ours")) as memory:
        await memory.provider.embed_all()
        session = memory.session("capture", project=LARGE)
        seconds, _ = await _timed(session.capture(user=u, assistant=a) for u, a in turns)
    table = {ours(SIZE): percentiles(seconds)}
    if rival:
        store = shutil.copytree(rival.store(), folder / "mem0")
        halves = [turn[:1] for turn in turns]
        (both, one), _ = rival.run((store, "add_seconds", turns), (store, "add_seconds", halves))
        table[MEM0] = percentiles(both[_WARM_UP:])
        table[f"{MEM0}, prompt only"] = percentiles(one[_WARM_UP:])
    return table


def start(stores: Stores, sizes: Sequence[int], rival: Rival | None) -> Table:
    """Time a new Python process up to its first recall, or mem0's up to its first search."""
    table, prompts = {}, synthetic.queries(_STARTS)
    for size in sizes:
        command, config = [sys.executable, "-c", _FIRST_RECALL], str(stores.config(size))
        runs = [first_line(command, [config, LARGE, prompt]) for prompt in prompts]
        blocks, seconds = zip(*runs, strict=True)
        table[ours(size)] = {
            **percentiles(seconds),
            "with a block %": 100 * fmean(map(bool, blocks)),
        }
    if rival:
        store = rival.store()
        table[MEM0] = percentiles([rival.run((store, "rank", p, 10))[1] for p in prompts])
    return table


def importing(folder: Path, sizes: Sequence[int]) -> Table:
    """Time `dsh-honcho import` into an empty store. The model's share is shown at one size."""
    table = {}
    runs = [(size, "") for size in (SMALL_SIZE, *sizes)] + [(SMALL_SIZE, synthetic.MODEL)]
    for number, (size, model) in enumerate(runs):
        seconds = timed_import(folder / str(number), {LARGE: size}, model)
        label = f"{ours(size)}, {'with the' if model else 'no'} model"
        table[label] = {"seconds": seconds, "µs a memory": round(1e6 * seconds / size)}
    return table
