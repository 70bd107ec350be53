"""The timer and the command line that these benchmarks share."""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path

from dsh_honcho import Json

Benchmark = Callable[[Path], Coroutine[None, None, Json]]
"""Takes an empty folder, and returns its figures by label."""


async def milliseconds(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - start)


def run(description: str | None, *benchmarks: Benchmark) -> None:
    """Run the benchmarks that `--only` names, or all of them, and print their figures."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=by_name, nargs="+", default=list(by_name))
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            figures = asyncio.run(by_name[name](Path(folder).resolve()))
        for label, value in figures.items():
            print(f"{name:10} {label:32} {round(value, 2)}", flush=True)
