"""Times the everyday commands and the MCP server, on a small and on a large project.

It uses copies of the stores that `evaluation.bench` builds.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters, stdio_client

from evaluation.bench import synthetic
from evaluation.bench.stores import CACHE, Stores

COMMAND = str(Path(sys.executable).with_name("dsh-honcho"))
SIZES = (5000, 20_000)
RUNS = 7


def run(config: Path, *arguments: str) -> tuple[float, bytes]:
    start = time.perf_counter()
    done = subprocess.run(
        [COMMAND, "--config", config, *arguments], check=True, capture_output=True
    )
    return time.perf_counter() - start, done.stdout


def commands(config: Path) -> dict[str, float]:
    query = synthetic.queries(1)[0]
    repeated = [["--help"], ["status"], ["list"], ["record", query], ["search", query]]
    seconds = {each[0]: median(run(config, *each)[0] for _ in range(RUNS)) for each in repeated}
    newest = json.loads(run(config, "list", "--json")[1])[0]["source_id"]
    once = [["export"], ["forget", newest, "--yes"]]
    return seconds | {each[0]: run(config, *each)[0] for each in once}


async def over_mcp(config: Path) -> dict[str, float]:
    server = StdioServerParameters(command=COMMAND, args=["--config", str(config), "mcp"])
    seconds, start = {}, time.perf_counter()
    async with Client(stdio_client(server)) as client:
        seconds["mcp: start"] = time.perf_counter() - start
        for tool, argument in (("memory_search", "query"), ("memory_record", "note")):
            times = []
            for text in synthetic.queries(50):
                start = time.perf_counter()
                result = await client.call_tool(tool, {argument: text})
                times.append(time.perf_counter() - start)
                if result.is_error:
                    raise SystemExit(result.content)
            seconds[f"mcp: {tool}"] = median(times)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=CACHE)
    stores = Stores(parser.parse_args().cache)
    for size in SIZES:
        with TemporaryDirectory() as folder:
            config = stores.copy(size, Path(folder).resolve())
            for name, seconds in (commands(config) | asyncio.run(over_mcp(config))).items():
                print(f"{size:>7,} turns  {name:<20}{seconds * 1000:>7.0f} ms")


if __name__ == "__main__":
    main()
