"""The generated pages of the manual."""

import subprocess
import sys
from pathlib import Path


def test_the_configuration_and_command_references_are_current():
    script = Path(__file__).parents[1] / "scripts" / "reference.py"
    done = subprocess.run([sys.executable, script, "--check"], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
