"""Times recall while Honcho is failing, and measures the requests and time that delivery takes.

The stand-in Honcho runs in a process of its own, so that it takes no time from the one measured.
"""

import asyncio
import json
import multiprocessing
import shutil
import statistics
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dsh_honcho import Draft, Json, Part, Scope
from dsh_honcho_bundle import open_memory
from dsh_honcho_sdk import Provider, ProviderSettings, fetch_model
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault, StandInHoncho
from evaluation.costs._harness import milliseconds, run

_SCOPE = Scope("benchmark", "synthetic_human", "synthetic_project")
_FAULTS = {"hung": Fault.hang(), "2 s slow": Fault.delay(2)}
_TOPICS = ("invoice", "parser", "cache", "login", "deploy", "schema", "queue", "backup", "report")
_IDLE_MINUTES = 2


def _serve(pipe: Connection, state: str) -> None:
    with StandInHoncho([_SCOPE.workspace]) as honcho:
        honcho.fault = lambda _: _FAULTS.get(state)
        if state == "refusing":
            honcho.stop()
        pipe.send(honcho.url)
        while pipe.recv():
            pipe.send(Counter(request.route for request in honcho.requests))
            honcho.requests.clear()


class _Honcho:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self.url = pipe, pipe.recv()

    def requests(self) -> Counter[str]:
        """Count, by route, the requests since the last call."""
        self._pipe.send(True)
        return Counter(self._pipe.recv())


@contextmanager
def _honcho(state: str = "healthy") -> Iterator[_Honcho]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs, state))
    process.start()
    try:
        yield _Honcho(ours)
    finally:
        ours.send(False)
        process.join()


def _table(root: Path, honcho: _Honcho | None) -> Json:
    table = {"stateRoot": str(root), "workspaceId": _SCOPE.workspace, "userPeerId": _SCOPE.human}
    return table | ({"baseURL": honcho.url, "apiKeyEnv": ""} if honcho else {})


def _provider(root: Path, honcho: _Honcho | None, *, background: bool, **changes: Any) -> Provider:
    table = _table(root, honcho) | {"embeddingModel": "", "drainTimeoutMs": 0} | changes
    return Provider(ProviderSettings.model_validate(table), background=background)


def _turn(number: int) -> Draft:
    topic = _TOPICS[number % len(_TOPICS)]
    prompt = f"Why does the {topic} job {number} fail on the staging server?"
    reply = f"The {topic} job {number} ran out of memory, so I raised its limit to {number} MB."
    return Draft(
        _SCOPE, f"session-{number % 100}", (Part("user", prompt), Part("assistant", reply))
    )


async def recall(folder: Path) -> Json:
    """Time recall over 1,000 turns. The states take turns, so that they meet the same load."""
    model = ProviderSettings().embedding_model
    fetch_model(model)
    async with _provider(folder / "seed", None, background=False, embeddingModel=model) as seed:
        for number in range(1000):
            await seed.write(_turn(number))
        await seed.embed_all()
    async with AsyncExitStack() as stack:
        memories = {}
        for state in ("no Honcho", "hung", "refusing", "2 s slow"):
            shutil.copytree(folder / "seed", folder / state)
            honcho = None if state == "no Honcho" else stack.enter_context(_honcho(state))
            table = _table(folder / state, honcho) | {"drainTimeoutMs": 0}
            config = folder / f"{state}.toml"
            config.write_text(
                "".join(f"provider.{key} = {json.dumps(value)}\n" for key, value in table.items())
                + 'agentMemory = { capture = "completed-root-turns", recall = "first-root-step" }',
                encoding="utf-8",
            )
            memories[state] = await stack.enter_async_context(open_memory(config))
        times: dict[str, list[float]] = {state: [] for state in memories}
        for number in range(200):
            prompt = _turn(number).parts[0].text
            for state, memory in memories.items():
                session = memory.session(f"today-{number % 10}", project=_SCOPE.project)
                recalled = asyncio.ensure_future(session.recall(prompt, context=[]))
                times[state].append(await milliseconds(recalled))
                assert recalled.result(), "Recall fails open, so a failure would look fast."
                await session.capture(user=prompt, assistant="It needs more memory.")
                await asyncio.sleep(0.01)
    return {f"p95 ms, {s}": statistics.quantiles(each, n=20)[-1] for s, each in times.items()}


async def steady(folder: Path) -> Json:
    """Count the requests for 200 turns of a session that Honcho already knows."""
    with _honcho() as honcho:
        async with _provider(folder, honcho, background=True) as provider:
            for number in range(201):
                await provider.write(_turn(number * 100))
                await Admin(provider).deliveries.flush()
                if number == 0:
                    first = honcho.requests().total()
        return {"requests, first turn": first, "requests a turn": honcho.requests().total() / 200}


async def backlog(folder: Path) -> Json:
    """Queue turns in 100 sessions, and flush them."""
    figures: Json = {}
    for turns in (2500, 5000, 10_000):
        with _honcho() as honcho:
            async with _provider(folder / str(turns), honcho, background=False) as provider:
                for number in range(turns):
                    await provider.write(_turn(number))
                seconds = await milliseconds(Admin(provider).deliveries.flush()) / 1000
                assert not await Admin(provider).deliveries.undelivered()
            figures |= {f"{turns}: s": seconds, f"{turns}: requests": honcho.requests().total()}
    return figures


async def admission(folder: Path) -> Json:
    """Time writes during an outage, to an empty outbox and to a long one in turn."""
    with _honcho("refusing") as honcho:
        async with (
            _provider(folder / "short", honcho, background=True) as short,
            _provider(folder / "long", honcho, background=True) as long,
        ):
            for number in range(10_000):
                await long.write(_turn(number))
            times = [
                [await milliseconds(provider.write(_turn(number))) for provider in (short, long)]
                for number in range(10_000, 10_200)
            ]
    medians = map(statistics.median, zip(*times, strict=True))
    return dict(zip(("median ms, 0 pending", "median ms, 10000 pending"), medians, strict=True))


async def mirror(folder: Path) -> Json:
    """Count the requests of a second machine that has caught up with 100 recent sessions."""
    with _honcho() as honcho:
        async with _provider(folder / "first", honcho, background=False) as provider:
            for number in range(2000):
                await provider.write(_turn(number))
            await Admin(provider).deliveries.flush()
        async with _provider(folder / "second", honcho, background=True) as provider:
            await provider.prepare(_SCOPE)
            while (await provider.status(_SCOPE)).memories != 4000:
                await asyncio.sleep(0.5)
            await asyncio.sleep(5)
            honcho.requests()
            await asyncio.sleep(_IDLE_MINUTES * 60)
        return {"requests a minute": honcho.requests().total() / _IDLE_MINUTES}


if __name__ == "__main__":
    run(__doc__, recall, steady, backlog, admission, mirror)
