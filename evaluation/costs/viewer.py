"""Times the viewer's pages at 100,000 memories, while another process keeps capturing turns."""

import argparse
import asyncio
import itertools
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx

from dsh_honcho_bundle import open_memory
from evaluation.bench import synthetic
from evaluation.bench.stores import CACHE, PROJECT, Stores
from evaluation.costs.interfaces import COMMAND

_TURNS, _LOADS = 50_000, 21
_SESSION, _SECONDS_BETWEEN_TURNS = "busy", 0.5


async def _capture_forever(config: Path, has_started: asyncio.Event) -> None:
    async with open_memory(config, background=False) as memory:
        session = memory.session(_SESSION, project=PROJECT)
        for number in itertools.count(_TURNS):
            user, assistant = synthetic.turn(number)
            await session.capture(user=user, assistant=assistant, turn_id=str(number))
            has_started.set()
            await asyncio.sleep(_SECONDS_BETWEEN_TURNS)


async def _time_pages(config: Path, url: str) -> None:
    has_started = asyncio.Event()
    writer = asyncio.create_task(_capture_forever(config, has_started))
    await has_started.wait()
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as client:
        # The printed URL sets a cookie, and redirects to the first page.
        redirect = await client.get(url, follow_redirects=False)
        root = str(redirect.next_request.url).partition("?")[0].rstrip("/")
        pages = ("", "/session", "/search", "/try", "/rules", "/artifacts", "/health")
        for path in ("/", *(f"/projects/{PROJECT}{page}" for page in pages)):
            times = []
            for text in synthetic.queries(_LOADS):
                start = time.perf_counter()
                fields = {"id": _SESSION, "q": text, "prompt": text}
                (await client.get(root + path, params=fields)).raise_for_status()
                times.append(1000 * (time.perf_counter() - start))
            print(f"{path:<32}first {times[0]:>5.0f} ms   median {median(times):>5.0f} ms")
    writer.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=CACHE)
    stores = Stores(parser.parse_args().cache)
    with TemporaryDirectory() as folder:
        config = stores.copy(_TURNS, Path(folder).resolve())
        command = [COMMAND, "--config", config, "ui", "--no-open"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
            try:
                asyncio.run(_time_pages(config, viewer.stdout.readline().strip()))
            finally:
                viewer.terminate()


if __name__ == "__main__":
    main()
