"""The program behind `nox -s bench-redaction`."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PASSWORD = "hunter" + "2x9"
UNNAMED = "aB3dE6gH9" * 4


def review(folder):
    command = [sys.executable, "-X", "utf8", "-m", "evaluation.redaction", folder]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", check=False)


def test_it_lists_redactions_and_likely_misses_but_skips_tool_calls(tmp_path):
    (tmp_path / "chat.md").write_text(
        f"_**User**_\nUse password={PASSWORD} today\n"
        f"_**Assistant**_\n<details>password=tool{PASSWORD}</details>Try {UNNAMED}\n"
    )
    redacted, missed = review(tmp_path).stdout.split("Possibly missed")
    assert f"Use password=«{PASSWORD}» today" in redacted
    assert "tool" not in redacted
    assert f"Try «{UNNAMED[:10]}…(36)»" in missed


def test_a_folder_without_texts_is_refused(tmp_path):
    result = review(tmp_path)
    assert result.returncode == 2
    assert "no .md or .txt file" in result.stderr
