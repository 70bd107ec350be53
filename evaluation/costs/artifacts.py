"""Times artifacts by their size and their number, and measures how much they delay a recall.

Everything goes through `open_memory` and the model's tools, with the default embedding model and
without Honcho. It needs about 4 GiB in the temporary folder.
"""

import asyncio
import hashlib
import os
import random
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from itertools import product
from pathlib import Path
from statistics import median, quantiles

import psutil
import tomlkit

from dsh_honcho import Json
from dsh_honcho_bundle import Session, open_memory
from dsh_honcho_sdk import ProviderSettings, fetch_model
from evaluation.costs._harness import milliseconds, run

_MIB = 1 << 20
_SIZES = {
    "1 KiB": (1024, 21),
    "1 MiB": (_MIB, 21),
    "17 MiB": (17 * _MIB, 21),
    "1 GiB": (1 << 30, 3),
}
"""Bytes, and how many times each is measured."""
_TOPICS = ("churn", "latency", "revenue", "fraud", "inventory", "signups", "refunds", "uptime")
_SAMPLES = 50
_START = """
import asyncio, sys, time
start = time.perf_counter()
from dsh_honcho_bundle import open_memory

async def main():
    async with open_memory(sys.argv[1]) as memory:
        print(time.perf_counter() - start)
        await memory.session("new", project="cards").call("memory_search", {"query": sys.argv[2]})
        print(time.perf_counter() - start)

asyncio.run(main())
"""


def _configure(root: Path) -> Path:
    fetch_model(ProviderSettings().embedding_model)
    switches = dict.fromkeys(("enabled", "recordTool", "resolveTool"), True)
    roots = {"artifactRoot": str(root / "artifacts"), "rlmArtifactRoot": str(root / "rlm")}
    tables = {
        "provider": {"stateRoot": str(root / "state")},
        "agentMemory": {"capture": "completed-root-turns", "recall": "first-root-step"},
        "artifactMemory": switches | roots,
    }
    (root / "rlm" / "sessions" / "kernel" / "exports").mkdir(parents=True)
    (root / "config.toml").write_text(tomlkit.dumps(tables), encoding="utf-8")
    return root / "config.toml"


def _export(root: Path, size: int) -> Path:
    """Write bytes that no earlier export had, and leave none of them waiting for the disk."""
    path, block = root / "rlm/sessions/kernel/exports/result.bin", os.urandom(min(size, _MIB))
    with path.open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    return path


def _plain_copy(source: Path, target: Path) -> None:
    digest = hashlib.sha256()
    with source.open("rb") as reader, target.open("wb") as writer:
        while chunk := reader.read(_MIB):
            digest.update(chunk)
            writer.write(chunk)
        writer.flush()
        os.fsync(writer.fileno())


async def _record(session: Session, number: int) -> Json:
    topic, other = random.Random(number).sample(_TOPICS, 2)
    card = {
        "source_path": "result.bin",
        "title": f"Weekly {topic} of region {number}",
        "summary": f"How {topic} moved with {other}, for each week and product.",
        "query_fingerprint": f"{number:064x}",
        "source": "warehouse",
        "source_version": f"snapshot-{number}",
        "tags": [topic],
    }
    return await session.call("memory_artifact_record", card)


async def _resolve(session: Session, card: Json) -> Json:
    return await session.call("memory_artifact_resolve", {"experiment_id": card["experiment_id"]})


@contextmanager
def _extra_mib(peaks: list[float]) -> Iterator[None]:
    """Append to `peaks` the largest rise in resident memory during the block, in MiB."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        peaks.append((max(seen) - seen[0]) / _MIB)


async def sizes(root: Path) -> Json:
    """Time new bytes of each size against a plain copy. Resolve after reopening memory."""
    config, figures = _configure(root), {}
    for label, (size, runs) in _SIZES.items():
        times, peaks = defaultdict(list), []
        for number in range(runs):
            async with open_memory(config, background=False) as memory:
                session = memory.session("kernel", project="sizes")
                _export(root, 64)
                await _record(session, 0)  # Opens the store, as any earlier turn would have.
                source, copy = _export(root, size), root / "copy.bin"
                times["plain copy"].append(
                    await milliseconds(asyncio.to_thread(_plain_copy, source, copy))
                )
                copy.unlink()
                with _extra_mib(peaks):
                    recording = asyncio.create_task(_record(session, number))
                    times["record"].append(await milliseconds(recording))
            await asyncio.sleep(0.05)  # A file that changed just now is never cached as verified.
            async with open_memory(config, background=False) as memory:
                session, card = memory.session("later", project="sizes"), recording.result()
                for name in ("first resolve", "cached resolve"):
                    times[name].append(await milliseconds(_resolve(session, card)))
                stored = Path((await _resolve(session, card))["path"])
            stored.chmod(0o600)
            stored.unlink()  # Only to spare the disk.
        figures |= {f"{label} {name} ms": median(values) for name, values in times.items()}
        figures[f"{label} record / plain copy"] = median(times["record"]) / median(
            times["plain copy"]
        )
        figures[f"{label} extra MiB"] = max(peaks)
    return figures


async def recall(root: Path) -> Json:
    """Time recalls, alone and while another session records and resolves 1 GiB."""
    async with open_memory(_configure(root)) as memory:
        kernel, other = (memory.session(name, project="recall") for name in ("kernel", "other"))
        for number in range(1000):
            await kernel.capture(user=f"Check {_TOPICS[number % 8]} {number}.", assistant="Done.")
        await memory.provider.embed_all()
        _export(root, 1 << 30)

        async def record_and_resolve() -> None:
            await _resolve(kernel, await _record(kernel, 0))

        figures = {}
        for state, work in (("alone", lambda: asyncio.sleep(3)), ("hashing", record_and_resolve)):
            times, running = [], asyncio.create_task(work())
            while not running.done():
                times.append(
                    await milliseconds(other.recall(f"What of fraud {len(times)}?", context=()))
                )
                # The pause counts too, or a stall that began in it would be missed.
                times[-1] += max(0, await milliseconds(asyncio.sleep(0.01)) - 10)
            await running
            figures[f"{state} p95 ms"] = quantiles(times, n=20)[-1]
            figures[f"{state} worst ms"] = max(times)
        return figures


async def cards(root: Path) -> Json:
    """Time the last records and lookups before 100 and 10,000 cards, and a new process's start."""
    configs = {total: _configure(root / str(total)) for total in (100, 10_000)}
    for total, config in configs.items():
        await _fill(config, range(total - _SAMPLES))
    return await _compare(configs)


async def _fill(config: Path, numbers: range) -> None:
    async with open_memory(config) as memory:
        session = memory.session("kernel", project="cards")
        for number in numbers:
            _export(config.parent, 1024)
            await _record(session, number)
        await memory.provider.embed_all()


async def _compare(configs: dict[int, Path]) -> Json:
    """The stores take turns, so that other load on the machine weighs on both alike."""
    times, queries = defaultdict(list), {}
    async with AsyncExitStack() as stack:
        opened = {n: await stack.enter_async_context(open_memory(c)) for n, c in configs.items()}
        for left, (total, memory) in product(range(_SAMPLES, 0, -1), opened.items()):
            session = memory.session("kernel", project="cards")
            _export(configs[total].parent, 1024)
            recording = asyncio.create_task(_record(session, total - left))
            times[f"{total} record"].append(await milliseconds(recording))
            await memory.provider.embed_all()
            queries[total] = recording.result()["experiment_id"]
            lookup = session.call("memory_search", {"query": queries[total]})
            times[f"{total} exact lookup"].append(await milliseconds(lookup))
    for _, (total, config) in product(range(5), configs.items()):
        command = [sys.executable, "-c", _START, config, queries[total]]
        printed = subprocess.run(command, capture_output=True, check=True).stdout.split()
        for name, seconds in zip(("start-up", "start-up and lookup"), printed, strict=True):
            times[f"{total} {name}"].append(1000 * float(seconds))
    return {f"{name} ms": median(values) for name, values in times.items()}


if __name__ == "__main__":
    run(__doc__, sizes, recall, cards)
