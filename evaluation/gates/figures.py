"""What the reports measure. No figure decides whether a run passes."""

import json
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from dsh_honcho import Json
from dsh_honcho_sdk.testing import Request
from evaluation.gates.block import tokens
from evaluation.gates.lab import EXPERIMENTS, KIB, MIB, Lab

_SIZES = {"1 KiB": KIB, "1 MiB": MIB, "17 MiB": 17 * MIB}


def spread(values: Iterable[float]) -> Json:
    """Return percentiles by nearest rank."""
    ordered = sorted(values)
    shares = {"p50": 0.5, "p95": 0.95, "max": 1}
    ranks = {name: math.ceil(share * len(ordered)) - 1 for name, share in shares.items()}
    return {"samples": len(ordered)} | {name: round(ordered[n], 2) for name, n in ranks.items()}


def traffic(requests: list[Request]) -> Json:
    """Count what a server read: requests, and the bytes of their bodies."""
    return {"requests": len(requests), "bytes": sum(len(request.raw) for request in requests)}


async def artifact_costs(lab: Lab) -> Json:
    """Time the tools with Honcho and without, and measure what they add to the model's input."""
    await lab.restart(artifactMemory={"verifyAlways": True})
    integrity = {}
    for label, size in _SIZES.items():
        recorded = await lab.record("latency", size)
        call = partial((await lab.later()).call, "memory_artifact_resolve")
        integrity[label] = await _timed(partial(call, {"experiment_id": recorded.id}), 5)
    for name in EXPERIMENTS:
        await lab.record(name)
    await lab.flush()
    search = partial(lab.cards, recorded.question)
    tools = (await lab.memory()).artifacts.tools
    sent = {
        "tool_definitions": [(tool.name, tool.description, tool.schema()) for tool in tools],
        "record_result": recorded.result,
        "card": (await search())[recorded.id],
        "resolve_result": await lab.resolve(recorded),
    }
    hybrid = await _timed(search, 20)
    await lab.restart(provider={"baseURL": None})
    return {
        "search_ms": {"local": await _timed(search, 20), "hybrid": hybrid},
        "integrity_ms": integrity,
        "token_overhead": {name: tokens(json.dumps(value)) for name, value in sent.items()},
    }


async def _timed(call: Callable[[], Awaitable[object]], samples: int) -> Json:
    await call()  # The first one loads the model and the index.
    times = []
    for _ in range(samples):
        start = time.perf_counter()
        await call()
        times.append((time.perf_counter() - start) * 1000)
    return spread(times)
