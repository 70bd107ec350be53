"""Evaluate memory against the Honcho that HONCHO_BASE_URL names. See docs/evaluation.md."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import Timeout

from dsh_honcho import DshHonchoError, file_lock, make_private_folder
from evaluation.live import artifact, attempt
from evaluation.live.aggregate import aggregate
from evaluation.live.manifest import ARTIFACT, EVALUATION, Manifest, write_json
from evaluation.live.server import Server
from evaluation.live.variables import SWITCHES, missing
from evaluation.live.workspaces import clean_up

_RUNS = {
    "evaluate": (attempt.evaluate, "live-latest.json"),
    "resume": (attempt.resume, "live-latest.json"),
    "artifact": (artifact.run, "live-artifact-latest.json"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m evaluation.live", description=__doc__)
    parser.add_argument("command", choices=SWITCHES)
    parser.add_argument("--results", type=Path, default=Path("evaluation-results"))
    parser.add_argument("--wait", type=int, default=300, help="seconds that each wait may take")
    options = parser.parse_args(arguments)
    if unset := missing(options.command, os.environ):
        print(f"Skipped: set {', '.join(unset)}.")
        return 0
    results = options.results.resolve()
    make_private_folder(results)
    try:
        with Server(os.environ) as server, file_lock(results / "live.lock").acquire(timeout=0):
            try:
                if options.command == "cleanup":
                    return _clean_up(server, results, options.wait)
                return _run(options.command, server, results, options.wait)
            finally:  # Also after a failure, so that no earlier run's claim is left standing.
                if options.command != "artifact":
                    _write_aggregate(results)
    except Timeout:
        print("Another live command is using these results. Let it finish.", file=sys.stderr)
    except DshHonchoError as error:
        print(error, file=sys.stderr)
    return 1


def _run(command: str, server: Server, results: Path, seconds: int) -> int:
    run, name = _RUNS[command]
    report = run(server, results, seconds)
    write_json(results / name, report)
    print(json.dumps({k: v for k, v in report.items() if k not in ("cases", "requests")}, indent=2))
    print(f"Wrote {name}. The workspaces stay until you run `nox -s cleanup-live`.")
    return 1 if report["failed"] else 0


def _clean_up(server: Server, results: Path, seconds: int) -> int:
    status = 0
    for file in (results / EVALUATION, results / ARTIFACT):
        try:
            if (manifest := Manifest.load(file, server)) and manifest.cleanup_required:
                clean_up(server, manifest, file, seconds)
                print(f"{file.name}: its workspaces are gone.")
            else:
                print(f"{file.name}: nothing to clean up.")
        except DshHonchoError as error:  # The other run's workspaces can still go.
            print(error, file=sys.stderr)
            status = 1
    return status


def _write_aggregate(results: Path) -> None:
    if manifest := Manifest.load(results / EVALUATION, server=None):
        report = aggregate(results, manifest)
        write_json(results / "live-aggregate.json", report)
        unmet = ", ".join(name for name, holds in report["conditions"].items() if not holds)
        print(f"Not promoted. Unmet: {unmet}." if unmet else "Promoted.")


if __name__ == "__main__":
    sys.exit(main())
