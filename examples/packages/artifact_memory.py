"""dsh-artifact-memory: one session records a file, and the next gets the same bytes."""

import asyncio
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_artifact_memory import ArtifactMemory, ArtifactSettings
from dsh_honcho import Caller, Scope
from dsh_honcho.testing import FakeMemory

CARD = {
    "source_path": "ports.txt",
    "title": "Ports in use",
    "summary": "The port of each environment.",
    "query_fingerprint": sha256(b"list the ports").hexdigest(),
    "source": "inventory",
    "source_version": "snapshot-7",
}


async def main(root: Path) -> None:
    exports = root / "rlm/sessions/monday/exports"
    exports.mkdir(parents=True)
    (exports / "ports.txt").write_bytes(b"Staging is on port 5433.")
    settings = ArtifactSettings(
        enabled=True,
        record_tool=True,
        resolve_tool=True,
        artifact_root=root / "artifacts",
        rlm_artifact_root=root / "rlm",
    )
    async with ArtifactMemory(FakeMemory(), settings, state_root=root / "state") as memory:
        (record, resolve), scope = memory.tools, Scope("dsh", "user", "billing")
        experiment = (await record.call(Caller(scope, "monday"), CARD))["experiment_id"]
        resolved = await resolve.call(Caller(scope, "friday"), {"experiment_id": experiment})
        print(Path(resolved["path"]).read_text(encoding="utf-8"))


with TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder).resolve()))
