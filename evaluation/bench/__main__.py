"""Measures the quality of search, and speed, beside mem0 and plain BM25."""

import argparse
import asyncio
import json
import os
import platform
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_honcho_sdk import fetch_model
from evaluation.bench import in_dsh, quality, synthetic, timing
from evaluation.bench.rival import Rival
from evaluation.bench.stores import CACHE, Stores
from evaluation.bench.timing import Table
from evaluation.tables import markdown

_PARTS = ("quality", "stores", "search", "recall", "start", "capture", "embedding", "dsh")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m evaluation.bench", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=_PARTS, default=_PARTS, help="the parts to run")
    files = {"type": Path, "action": "append", "default": [], "metavar": "FILE"}
    add("--locomo", **files, help="a data set in LoCoMo's format; repeatable")
    add("--fitted", **files, help="the same, for one that the ranker's weights were fitted on")
    counts = {"type": int, "metavar": "TURNS"}
    add("--sizes", **counts, nargs="+", default=[5000, 20_000], help="mem0 gets the first store")
    add("--embed", **counts, default=2000, help="how many turns the part `embedding` imports")
    add("--no-mem0", action="store_true", help="leave mem0 out")
    add(
        "--spacy-model",
        type=Path,
        metavar="DIR",
        help="a folder with en_core_web_sm installed in it: also score mem0 with spaCy and BM25",
    )
    add("--cache", type=Path, default=CACHE, metavar="DIR", help="for built stores")
    add(
        "--output", type=Path, default=CACHE.with_name("bench.json"), metavar="FILE", help="as JSON"
    )
    return parser.parse_args()


def _quality(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, Table]]:
    rivals = [] if options.no_mem0 else [Rival(options.cache)]
    if rivals and options.spacy_model:
        rivals.insert(0, Rival(options.cache, options.spacy_model))
    sets = quality.data_sets(options.locomo, options.fitted)
    for number, (name, histories) in enumerate(sets.items()):
        here = folder / str(number)
        answers = {
            "ours": asyncio.run(quality.ask_ours(histories, here / "ours")),
            "ours, no model": asyncio.run(
                quality.ask_ours(histories, here / "words", embeddingModel="")
            ),
            "BM25": quality.ask_bm25(histories),
            **{each.name: quality.ask_mem0(histories, here / each.name, each) for each in rivals},
        }
        yield f"quality: {name}", {row: quality.score(histories, a) for row, a in answers.items()}


def _measure(part: str, options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, Table]]:
    stores, rival = Stores(options.cache), None if options.no_mem0 else Rival(options.cache)
    sizes, largest = options.sizes, max(options.sizes)
    match part:
        case "quality":
            yield from _quality(options, folder)
        case "stores":  # Any part builds what it lacks. This builds it all ahead of the timing.
            for turns in sizes:
                stores.config(turns)
            if rival:
                rival.store(sizes[0])
        case "search":
            yield part, asyncio.run(timing.search(stores, sizes, rival))
        case "recall":
            yield part, asyncio.run(timing.recall(stores, largest))
        case "start":
            yield part, timing.start(stores, sizes)
        case "capture":
            yield part, asyncio.run(timing.capture(stores, largest, folder))
        case "embedding":
            yield part, timing.embedding(folder, options.embed)
        case "dsh":
            yield from in_dsh.measure(stores, largest, folder).items()


def _rounded(figures: dict[str, float]) -> dict[str, str]:
    return {column: f"{round(value, 1):,}" for column, value in figures.items()}


def main() -> None:
    options, tables, seconds = _arguments(), {}, {}
    fetch_model(synthetic.MODEL)
    options.cache.mkdir(parents=True, exist_ok=True)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    for part in options.only:
        start = time.perf_counter()
        with TemporaryDirectory(prefix="dsh-honcho-bench-") as folder:
            for title, table in _measure(part, options, Path(folder).resolve()):
                tables[title] = table
                print(markdown(title, {row: _rounded(table[row]) for row in table}), flush=True)
        seconds[part] = round(time.perf_counter() - start)
        report = {"machine": machine, "seconds": seconds, "tables": tables}
        options.output.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    print(f"{machine}. Seconds taken: {seconds}")


if __name__ == "__main__":
    main()
