"""Run the synthetic cases against the stand-in Honcho. Exit with 1 if a gate or a case fails."""

import argparse
import asyncio
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dsh_honcho_sdk import ProviderSettings, fetch_model
from evaluation.gates.reports import evaluate


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m evaluation.gates", description=__doc__)
    parser.add_argument("--output", type=Path, default="evaluation-results", metavar="FOLDER")
    output = parser.parse_args(arguments).output
    output.mkdir(parents=True, exist_ok=True)
    for name in ("latest.json", "artifact-latest.json"):
        (output / name).unlink(missing_ok=True)  # A crash must not leave an earlier pass standing.
    fetch_model(ProviderSettings().embedding_model)
    with tempfile.TemporaryDirectory() as root:
        reports = asyncio.run(evaluate(Path(root).resolve()))
    for name, report in reports.items():
        (output / name).write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
        print(f"{output / name}: {'passed' if report['passed'] else 'FAILED'}")
        for case, result in report["cases"].items():
            print(f"  {case:<28}{', '.join(result['failures']) or 'ok'}")
        for gate, tally in report["gates"].items():
            print(f"  gate {gate:<23}{tally['failures']} of {tally['checks']} checks failed")
    return 0 if all(report["passed"] for report in reports.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
