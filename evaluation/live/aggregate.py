"""Combines the attempts of a run, and decides whether they qualify for promotion."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dsh_honcho import Json
from evaluation.gates.figures import spread
from evaluation.gates.memory_cases import TOKEN_BUDGET, Turn, passed
from evaluation.live.manifest import Manifest

BASELINE = "memory_off"
MODES: dict[str, dict[str, bool]] = {
    "default": {},
    "honcho_only": {"local_store": False},
    BASELINE: {"recall": False},
}
_CRITICAL_CASES = ("correction", "freshness", "injection", "outage")
_P95_MS = 1500

Cases = dict[str, list[Turn]]


class _Wait(BaseModel):
    timed_out: bool


class _Attempt(BaseModel):
    failed: list[str]
    processing: _Wait
    cases: dict[str, Cases]


def attempt_file(results: Path, manifest: Manifest, number: int) -> Path:
    return results / "live-attempts" / f"{manifest.run_id}-{number}.json"


def aggregate(results: Path, manifest: Manifest) -> Json:
    """Report on every attempt that was begun. One without a readable report has failed."""
    begun = manifest.attempts
    read = (_read(attempt_file(results, manifest, number + 1)) for number in range(begun))
    attempts = [attempt for attempt in read if attempt]
    runs = {mode: [each.cases[mode] for each in attempts] for mode in MODES} if attempts else {}
    conditions = {
        "cleanup_verified": not manifest.cleanup_required and bool(manifest.absence_verified_at),
        "every_attempt_reported": len(attempts) == begun > 0,
        **_conditions(runs),
    }
    return {
        "run_id": manifest.run_id,
        "promoted": all(conditions.values()),
        "conditions": conditions,
        "attempts": begun,
        "attempt_pass_rate": _share(sum(not each.failed for each in attempts), begun),
        "processing_timeout_rate": _share(sum(a.processing.timed_out for a in attempts), begun),
        "modes": {mode: summarize(each) for mode, each in runs.items()},
        "cost": "unavailable",
    }


def summarize(runs: Sequence[Cases]) -> Json:
    """Return the figures of one mode. Times leave out the outage, which is slow by design."""
    turns = _turns(runs)
    timed = [turn for turn in turns if not turn.outage]
    outcomes = [passed(each) for cases in runs for each in cases.values()]
    timeouts = sum(turn.remote_error == "honcho_timeout" or turn.ms > _P95_MS for turn in timed)
    return {
        "pass_rate": _share(sum(outcomes), len(outcomes)),
        "timeout_rate": _share(timeouts, len(timed)),
        "leaks": sum("leak" in turn.failures for turn in turns),
        "required": sum(turn.required for turn in turns),
        "required_hits": sum(turn.hits for turn in turns),
        "recall_ms": spread(turn.ms for turn in timed),
        "tokens": spread(turn.tokens for turn in turns),
    }


def _conditions(runs: dict[str, list[Cases]]) -> dict[str, bool]:
    """Each must hold with a local store and without one, so that neither hides the other."""
    if not runs:
        return {}
    everything = _turns(cases for each in runs.values() for cases in each)
    with_memory = [each for mode, each in runs.items() if mode != BASELINE]
    return {
        "no_leak": not any("leak" in turn.failures for turn in everything),
        **{
            f"{name}_passed": all(
                cases.get(name) and passed(cases[name]) for each in with_memory for cases in each
            )
            for name in _CRITICAL_CASES
        },
        "within_token_budget": all(turn.tokens <= TOKEN_BUDGET for turn in everything),
        "every_turn_completed": not any("turn_failed" in turn.failures for turn in everything),
        "fast_or_failed_open": all(map(_is_fast_or_failed_open, with_memory)),
        "beats_memory_off": all(_hits(each) > _hits(runs[BASELINE]) for each in with_memory),
    }


def _is_fast_or_failed_open(runs: Sequence[Cases]) -> bool:
    """A turn fails open if it goes on with no block, or with a sound one made without Honcho."""
    slow = [turn for turn in _turns(runs) if turn.ms > _P95_MS]
    return summarize(runs)["recall_ms"]["p95"] <= _P95_MS or all(
        (turn.remote_error or not turn.tokens)
        and not {"turn_failed", "malformed"} & {*turn.failures}
        for turn in slow
    )


def _read(file: Path) -> _Attempt | None:
    try:
        return _Attempt.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _turns(runs: Iterable[Cases]) -> list[Turn]:
    return [turn for cases in runs for turns in cases.values() for turn in turns]


def _hits(runs: Sequence[Cases]) -> int:
    return sum(turn.hits for turn in _turns(runs))


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None
