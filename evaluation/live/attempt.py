"""One pass over the memory cases, with a real Honcho answering."""

import asyncio
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_honcho import InputError, Json
from dsh_honcho_sdk import ProviderSettings, fetch_model
from evaluation.gates.machine import Target
from evaluation.gates.memory_cases import CASES, ask, passed, seed
from evaluation.live.aggregate import BASELINE, MODES, attempt_file, summarize
from evaluation.live.manifest import EVALUATION, Manifest, now, write_json
from evaluation.live.relay import Relay
from evaluation.live.server import Server, wait_until
from evaluation.live.workspaces import existing, provision


def evaluate(server: Server, results: Path, seconds: float) -> Json:
    """Provision and seed two workspaces, and make the first attempt."""
    fetch_model(ProviderSettings().embedding_model)
    manifest = Manifest.begin(results / EVALUATION, server, "main", "other")
    provision(server, manifest)
    with Relay(server) as relay, TemporaryDirectory() as root:
        asyncio.run(seed(_target(relay, manifest), Path(root).resolve(), CASES))
    manifest.seeded_at = now()
    return _attempt(server, manifest, results, seconds, seeding=relay.counts())


def resume(server: Server, results: Path, seconds: float) -> Json:
    """Make one more attempt on the workspaces of the manifest."""
    manifest = Manifest.load(results / EVALUATION, server)
    if not (
        manifest
        and manifest.seeded_at
        and not manifest.cleanup_started_at
        and existing(server, manifest) == manifest.workspaces
    ):
        raise InputError(
            "nothing_to_resume",
            "There is no run whose workspaces were seeded and are still whole.",
            "Run `nox -s cleanup-live`, then `nox -s evaluate-live`.",
        )
    fetch_model(ProviderSettings().embedding_model)
    return _attempt(server, manifest, results, seconds)


def _attempt(
    server: Server, manifest: Manifest, results: Path, seconds: float, **requests: Json
) -> Json:
    started_at = now()
    sizes = {name: len(server.messages(name)) for name in manifest.workspaces}
    manifest.save(results / EVALUATION)
    processing = wait_until(lambda: all(map(server.has_processed, sizes, sizes.values())), seconds)
    manifest.attempts += 1
    manifest.save(results / EVALUATION)

    asked = {}
    for mode, options in MODES.items():
        # Each starts on an empty machine, so whatever it recalls has come from Honcho.
        with Relay(server, read_only=True) as relay, TemporaryDirectory() as root:
            target = _target(relay, manifest)
            asked[mode] = asyncio.run(ask(target, Path(root).resolve(), CASES, **options))
        requests[mode] = relay.counts()

    failed = [
        f"{mode}: {name}"
        for mode, cases in asked.items()
        for name, turns in cases.items()
        if mode != BASELINE and not passed(turns)
    ]
    failed += [f"{mode}: tried to write" for mode in MODES if requests[mode]["writes"]]
    report = {
        "run_id": manifest.run_id,
        "attempt": manifest.attempts,
        "started_at": started_at.isoformat(),
        "failed": failed,
        "processing": processing,
        "modes": {mode: summarize([cases]) for mode, cases in asked.items()},
        "requests": requests,
        "cost": "unavailable",
        "cases": {
            mode: {name: list(map(asdict, turns)) for name, turns in cases.items()}
            for mode, cases in asked.items()
        },
    }
    write_json(attempt_file(results, manifest, manifest.attempts), report)
    return report


def _target(relay: Relay, manifest: Manifest) -> Target:
    main, other = manifest.workspaces
    return Target(relay.url, "HONCHO_API_KEY", (main, other))
