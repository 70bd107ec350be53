"""Runs the cases, and reports the results as counts, times and codes without content."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path

from dsh_honcho import DshHonchoError, Json
from dsh_honcho_sdk.testing import StandInHoncho
from evaluation.gates import artifact_cases, memory_cases
from evaluation.gates.figures import artifact_costs, spread, traffic
from evaluation.gates.lab import open_lab
from evaluation.gates.machine import PATIENCE_MS, WORKSPACES, Machine, Target

_MODES = {
    "local_store": (
        "seeded",
        {},
    ),  # One store holds every scope, so this tests the store's own filter.
    "new_machine": ("new", {}),
    "honcho_only": ("bare", {"local_store": False}),
}
"""Each way of asking: its folder, and its options."""

_ARTIFACT_GATES = {
    "isolation": ["isolation"],
    "integrity": ["integrity", "exact"],
    "leaked_bytes": ["leaked_bytes"],
    "leaked_paths": ["leaked_paths"],
    "leaked_queries": ["leaked_queries"],
}
"""Each gate, and the checks that it counts."""


async def evaluate_memory(
    root: Path, names: Iterable[str] = memory_cases.CASES, **settings: object
) -> Json:
    """Ask in every mode, and once with memory off. `settings` go to the provider."""
    cases = {name: memory_cases.CASES[name] for name in names}
    with StandInHoncho(WORKSPACES) as honcho:
        target = Target(honcho.url, "", WORKSPACES, settings)
        await memory_cases.seed(target, root / "seeded", cases)
        baseline = await memory_cases.ask(target, root / "seeded", cases, recall=False)
        modes = {
            mode: await memory_cases.ask(
                target, root / folder, cases, timeout_ms=PATIENCE_MS, **options
            )
            for mode, (folder, options) in _MODES.items()
        }
        async with Machine(target, root / "seeded") as machine:
            outbox = await machine.outbox()
    failures = {
        name: [f"{mode}:{code}" for mode in modes for t in modes[mode][name] for code in t.failures]
        for name in cases
    }
    isolation = [
        "leak" not in turn.failures
        for results in modes.values()
        for name, turns in results.items()
        for asked, turn in zip(cases[name].asked, turns, strict=True)
        if asked.forbidden
    ]
    return _verdict(failures, {"isolation": isolation}) | {
        "modes": {
            mode: _summary(each) for mode, each in (modes | {"memory_off": baseline}).items()
        },
        "token_budget": memory_cases.TOKEN_BUDGET,
        "outbox": outbox,
        "honcho_received": traffic(honcho.requests),
    }


def _summary(results: dict[str, list[memory_cases.Turn]]) -> Json:
    turns = [turn for each in results.values() for turn in each]
    return {
        "cases_passed": sum(map(memory_cases.passed, results.values())),
        "required": sum(turn.required for turn in turns),
        "hits": sum(turn.hits for turn in turns),
        "recall_ms": spread(turn.ms for turn in turns if not turn.outage),
        "outage_ms": [turn.ms for turn in turns if turn.outage],
        "token_overhead": spread(turn.tokens for turn in turns),
    }


async def evaluate_artifacts(root: Path, names: Iterable[str] = artifact_cases.CASES) -> Json:
    """Run each case with a new `Lab`."""
    checks, failures, outbox, requests = [], {}, Counter(), []
    for name in names:
        async with open_lab(root / name) as lab:
            for step in (artifact_cases.CASES[name], type(lab).audit):
                try:
                    await step(lab)
                except DshHonchoError as error:
                    lab.check(f"raised_{error.code}", False)
            outbox.update(await lab.outbox())
        checks += lab.checks
        requests += lab.honcho.requests
        failures[name] = [code for code, held in lab.checks if not held]

    def outcomes(*codes: str) -> list[bool]:
        return [held for code, held in checks if code in codes]

    gates = {gate: outcomes(*codes) for gate, codes in _ARTIFACT_GATES.items()}
    return _verdict(failures, gates) | {
        "exactness": _tally(outcomes("exact")),
        "stale_warning_accuracy": _tally(outcomes("freshness")),
        "outbox": dict(outbox),
        "honcho_received": traffic(requests),
    }


async def evaluate(root: Path) -> dict[str, Json]:
    """Return both reports, by the names of their files."""
    memory = await evaluate_memory(root / "memory")
    artifacts = await evaluate_artifacts(root / "artifacts")
    if artifacts["passed"]:  # Timings mean nothing if a case fails.
        async with open_lab(root / "costs") as lab:
            artifacts |= await artifact_costs(lab)
    return {"latest.json": memory, "artifact-latest.json": artifacts}


def _verdict(failures: dict[str, list[str]], gates: dict[str, list[bool]]) -> Json:
    return {
        "format": 1,
        "finished_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "honcho": "stand-in",
        "promotion": False,  # Only the aggregate of a live evaluation can claim it.
        "passed": not any(failures.values()),
        "gates": {gate: _tally(outcomes) for gate, outcomes in gates.items()},
        "cases": {
            name: {"passed": not codes, "failures": sorted(set(codes))}
            for name, codes in failures.items()
        },
    }


def _tally(outcomes: Collection[bool]) -> Json:
    return {"checks": len(outcomes), "failures": len(outcomes) - sum(outcomes)}
