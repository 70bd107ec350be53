"""A repository that was copied to this machine, as DSH shows it."""

import shutil
import subprocess
import sys
import time

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's birth times")
def test_the_memory_command_says_how_to_link_a_copied_repository(dsh, project, tmp_path):
    for arguments in (["init"], ["remote", "add", "origin", "https://git.example/acme/billing"]):
        subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True)
    time.sleep(0.02)  # Longer than a tick of the file system's clock.
    copy = shutil.copytree(project, tmp_path / "copy")

    own, copied = (dsh.command(dsh.session(folder))["text"] for folder in (project, copy))
    assert "Project: billing-6j23j7umpntiyv2f" in own
    assert "[projects]" not in own
    assert "Project: copy-" in copied
    assert f'"{copy}" = "billing-6j23j7umpntiyv2f"' in copied
