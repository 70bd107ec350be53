"""The row that `install` writes, in real DSH, before and after the environment has gone."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_honcho_bundle._patch import read_rows
from dsh_honcho_bundle.dsh import BRIDGE
from dsh_honcho_bundle.dsh._loader import bridge_url_in


def run(site, *arguments):
    command = [Path(sys.executable).with_name("dsh-honcho"), "--config", site.config, *arguments]
    options = {"capture_output": True, "encoding": "utf-8", "stdin": subprocess.DEVNULL}
    return subprocess.run(command, check=False, **options).stdout


def row_check(site):
    checks = json.loads(run(site, "doctor", "--json"))["checks"]
    return next(f"{c['status']}: {c['detail']}" for c in checks if c["name"] == "dsh_row")


@pytest.mark.core
def test_dsh_starts_and_says_so_when_the_environment_is_gone(site, monkeypatch):
    home = site.root / "a home 家"
    with monkeypatch.context() as changed:
        changed.setenv("DSH_HOME", str(home))
        run(site, "install")
    patch, loader = home / "cordis.patch.yml", home / "dsh-honcho.mjs"
    rows = read_rows(patch.read_text(encoding="utf-8"), patch)
    source = loader.read_text(encoding="utf-8")

    # The environment has been made again with another Python since the loader was written.
    before, now = (home.parent / v / "site-packages" / BRIDGE.name for v in ("py3.11", "py3.13"))
    now.parent.mkdir(parents=True)
    shutil.copy(BRIDGE, now)
    loader.write_text(source.replace(BRIDGE.as_uri(), before.as_uri()), encoding="utf-8")
    assert bridge_url_in(loader.read_text(encoding="utf-8")) == now.as_uri()
    with site.dsh(rows=rows) as dsh:
        dsh.harness.run("Hello.", session_id="first")
        assert "memory_search" in str(dsh.model.requests["first"][0]["tools"])

    gone = site.root / "moved" / BRIDGE.name
    loader.write_text(source.replace(BRIDGE.as_uri(), gone.as_uri()), encoding="utf-8")
    with site.dsh(rows=rows) as dsh:
        session = dsh.session(site.project())
        assert dsh.say(session, "Hello.").end == "completed"
        shown = dsh.command(session)["text"]
    assert shown.startswith("Memory is missing")
    assert "dsh-honcho install" in shown
    assert dsh.notices == [f"dsh-honcho: {shown}"]

    monkeypatch.setenv("DSH_HOME", str(home))
    monkeypatch.setenv("PATH", "")
    assert row_check(site) == f"failed: The row needs {gone}, which is gone."
    run(site, "install")
    assert row_check(site).startswith("ok")
    run(site, "uninstall")
    assert list(home.iterdir()) == []
