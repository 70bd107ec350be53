"""provenance/upstreams.json and THIRD_PARTY_NOTICES.md say what the project really uses."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import noxfile
from dsh_honcho_sdk import ProviderSettings

ROOT = Path(__file__).parents[1]


def test_the_libraries_and_the_notices_match_the_lock():
    script = ROOT / "scripts" / "provenance.py"
    done = subprocess.run([sys.executable, script, "--check"], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


def test_the_tested_hosts_and_the_default_model_are_named():
    upstreams = json.loads((ROOT / "provenance" / "upstreams.json").read_bytes())["upstreams"]
    hosts = {item["version"] for item in upstreams if item["name"] == "DeepSeek Harness"}
    assert hosts == {version("deepseek-harness-sdk"), noxfile.OLDEST_DSH}
    assert ProviderSettings().embedding_model in {item["name"] for item in upstreams}
