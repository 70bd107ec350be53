"""`doctor`, through the installed executable."""

import json
import sys

import pytest

from dsh_honcho_bundle import open_memory, write_dsh_patch
from dsh_honcho_sdk.testing import StandInHoncho

posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs modes and shell scripts.")


@pytest.fixture(autouse=True)
def programs(home, monkeypatch):
    """A PATH without the machine's own DSH."""
    (folder := home / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


def doctor(cli, status=1, **options):
    report = cli.json("doctor", status=status, **options)
    assert report["ok"] == (status == 0)
    assert all(c["fix"] for c in report["checks"] if c["status"] in ("warning", "failed"))
    return {c["name"]: f"{c['status']}: {c['detail']} {c['fix']}" for c in report["checks"]}


def test_a_sound_setup_passes_and_nothing_is_created(cli, config_file, home):
    with StandInHoncho(key="made-up-" + "k7" * 12) as honcho:
        config_file(
            f"baseURL = '{honcho.url}'\nworkspaceId = 'new'\nuserPeerId = 'ada'\n"
            "workspaceAutoCreate = true\napiKeyEnv = 'HONCHO_AUTH'\npeerAliases = 'a=b,oops'",
            f"[artifactMemory]\nenabled = true\nartifactRoot = '{home / 'a'}'\n"
            f"rlmArtifactRoot = '{home / 'r'}'",
        )
        write_dsh_patch(home / ".dsh" / "cordis.patch.yml")
        before = set(home.rglob("*"))
        screen = cli("doctor", env={"HONCHO_AUTH": honcho.key}).stdout
        assert honcho.requests
        assert not honcho.workspaces
    assert set(home.rglob("*")) == before
    assert all(part in screen for part in ("'oops'", "pass HONCHO_AUTH to the shell", "safe roots"))
    assert honcho.key not in screen


def test_a_broken_configuration_leaves_the_other_checks(cli, config_file):
    config_file("userPeerid = 'ada'")
    checks = doctor(cli)
    assert checks["configuration"].startswith("failed")
    assert "userPeerId" in checks["configuration"]
    assert checks["store"].startswith("skipped")
    assert "dsh-honcho install" in checks["dsh_row"]


@posix
async def test_each_local_fault_is_named(cli, config_file, home, programs):
    async with open_memory(background=False) as memory:
        await memory.session("s", project="p").call("memory_record", {"note": "Private."})
    store = home / "state" / "memory.sqlite3"
    with store.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 4096)
    store.chmod(0o644)
    roots = f"artifactRoot = '{home / 'a'}'\nrlmArtifactRoot = '{home / 'a' / 'r'}'"
    file = config_file(tables=f"[artifactMemory]\nenabled = true\n{roots}")
    text = file.read_text("utf-8").replace("embeddingModel = ''", "")
    file.write_text(text, "utf-8")
    write_dsh_patch(patch := home / ".dsh" / "cordis.patch.yml")
    entries = json.loads(patch.read_text("utf-8"))
    entries[0]["insert"][0]["config"]["command"][0] = str(home / "gone" / "python")
    patch.write_text(json.dumps([*entries, {"id": "deepseek-honcho", "disabled": True}]), "utf-8")
    (programs / "dsh").write_text("#!/bin/sh\necho 0.10.0-rc.1\n", "utf-8")
    (programs / "dsh").chmod(0o700)

    checks = doctor(cli)
    causes = {
        "store": "damaged",
        "permissions": "chmod",
        "model": "install",
        "artifacts": "overlaps",
        "dsh_row": "disables",
        "interpreter": "gone",
    }
    for name, cause in causes.items():
        assert checks[name].startswith("failed")
        assert cause in checks[name]
    assert checks["dsh_version"].startswith("warning: 0.10.0-rc.1 is newer")
    assert "Private" not in str(checks)


def test_each_fault_of_honcho_is_named(cli, config_file, home):
    with StandInHoncho(["team"], key="made-up-" + "k7" * 12) as honcho:
        ids = f"baseURL = '{honcho.url}'\nuserPeerId = 'ada'\n"
        key = {"HONCHO_API_KEY": honcho.key}
        config_file(f"{ids}workspaceId = 'team'\npeerAutoCreate = false")
        assert doctor(cli)["key"].startswith("failed: The variable HONCHO_API_KEY")
        assert "refused the key" in doctor(cli, env={"HONCHO_API_KEY": "wrong"})["honcho"]
        assert "peerAutoCreate" in doctor(cli, env=key)["honcho"]
        config_file(f"{ids}workspaceId = 'typo'")
        assert "workspaceAutoCreate" in doctor(cli, env=key)["honcho"]
        assert all(request.route.startswith("list_") for request in honcho.requests)
    (home / ".dsh").mkdir()
    (home / ".dsh" / ".env").write_text(f"HONCHO_API_KEY={honcho.key}\n", "utf-8")
    assert doctor(cli)["key"].startswith("warning: HONCHO_API_KEY is set for DSH")


def test_a_missing_row_fails_only_where_there_is_a_dsh(cli, home):
    assert doctor(cli, status=0)["dsh_row"].startswith("warning")
    assert doctor(cli, env={"DSH_HOME": str(home / "named")})["dsh_row"].startswith("failed")
    (home / ".dsh").mkdir()
    assert doctor(cli)["dsh_row"].startswith("failed")


def test_without_onnxruntime_the_model_check_only_warns(cli, config_file, home):
    file = config_file()
    file.write_text(file.read_text("utf-8").replace("embeddingModel = ''", ""), "utf-8")
    (home / "sitecustomize.py").write_text("import sys\nsys.modules['onnxruntime'] = None", "utf-8")
    model = doctor(cli, status=0, env={"PYTHONPATH": str(home)})["model"]
    assert model.startswith("warning")
    assert "onnxruntime is not installed" in model
