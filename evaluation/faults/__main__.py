"""Runs the fault campaign, and exits with an error if a turn was lost, repeated or reordered."""

import argparse
import asyncio
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from evaluation.faults import campaign


def main() -> int:
    parser = argparse.ArgumentParser("python -m evaluation.faults", description=campaign.__doc__)
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcome = asyncio.run(campaign.run(Path(folder), options.turns, options.seed))
    print(json.dumps(asdict(outcome), indent=2))
    return 0 if outcome.is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
