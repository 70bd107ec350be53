"""What this distribution promises alone. `nox -s install-alone` runs these on its wheel."""

import asyncio
import re
from importlib.metadata import files
from pathlib import Path

import dsh_artifact_memory as package
from dsh_artifact_memory import ArtifactMemory, ArtifactSettings
from dsh_honcho import Caller, Scope
from dsh_honcho.testing import FakeMemory

FOLDER = Path(package.__file__).parent


def test_its_exports_are_those_in_all():
    public = {name: getattr(package, name) for name in [*dir(package), *package.__all__]}
    ours = {n for n, v in public.items() if getattr(v, "__module__", "").startswith("dsh_")}
    assert ours <= set(package.__all__)


def test_it_ships_types_and_licence():
    assert (FOLDER / "py.typed").is_file()
    assert "LICENSE" in {file.name for file in files("dsh-artifact-memory")}


def test_it_imports_no_sibling_but_the_contract():
    source = "".join(file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (dsh_\w+)", source, re.MULTILINE))
    assert imported == {"dsh_artifact_memory", "dsh_honcho"}


def test_a_recorded_file_resolves_to_the_same_bytes(tmp_path):
    root, table = tmp_path.resolve(), b"region,churn\nnorth,0.04\n"
    exports = root / "rlm/sessions/monday/exports"
    exports.mkdir(parents=True)
    (exports / "churn.csv").write_bytes(table)
    settings = ArtifactSettings(
        enabled=True,
        record_tool=True,
        resolve_tool=True,
        artifact_root=root / "artifacts",
        rlm_artifact_root=root / "rlm",
    )
    caller = Caller(Scope("dsh", "user", "billing"), "monday")
    card = dict.fromkeys(("title", "summary", "source", "source_version"), "churn")
    card |= {"source_path": "churn.csv", "query_fingerprint": "0" * 64}

    async def record_and_resolve():
        async with ArtifactMemory(FakeMemory(), settings, state_root=root / "state") as memory:
            record, resolve = memory.tools
            recorded = await record.call(caller, card)
            return await resolve.call(caller, {"experiment_id": recorded["experiment_id"]})

    assert Path(asyncio.run(record_and_resolve())["path"]).read_bytes() == table
