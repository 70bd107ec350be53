"""examples/packages, each run as a user would run it."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples" / "packages").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
def test_it_prints_what_it_stored_and_never_loads_the_bundle(example):
    command = [sys.executable, "-X", "importtime", example]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    assert "Staging is on port 5433." in done.stdout
    assert "dsh_honcho_bundle" not in done.stderr
