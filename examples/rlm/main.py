"""One session computes a result in a kernel. A later DSH finds it and reads the same bytes."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_honcho_bundle import dsh_patch
from dsh_honcho_bundle.dsh.offline import Reply, ScriptedModel, offline_dsh

CONFIG = """
[provider]
stateRoot = '{root}/memory'

[artifactMemory]
enabled = true
recordTool = true
resolveTool = true
artifactRoot = '{root}/artifacts'
rlmArtifactRoot = '{root}/rlm'
"""

MONDAY = """
import hashlib, pathlib

pathlib.Path("exports").mkdir(exist_ok=True)
rows = "".join(f"{customer},{customer * 7 % 100}\\n" for customer in range(100_000))
pathlib.Path("exports/churn.csv").write_text("customer,risk\\n" + rows)
recorded = await dsh_tools.call("memory_artifact_record", {
    "source_path": "churn.csv",
    "title": "Churn risk by customer",
    "summary": "How likely each customer is to cancel next quarter.",
    "query_fingerprint": hashlib.sha256(b"the query and its parameters").hexdigest(),
    "source": "warehouse",
    "source_version": "snapshot-41",
})
print("Recorded", recorded["value"]["bytes"], "bytes.")
"""

TUESDAY = """
found = await dsh_tools.call("memory_search", {"query": "which customers may cancel?"})
resolved = await dsh_tools.call("memory_artifact_resolve", {
    "experiment_id": found["value"]["items"][0]["experiment_id"],
    "current_source_version": "snapshot-41",
})
with open(resolved["value"]["path"]) as file:
    print("Found it,", resolved["value"]["freshness"] + ":", *file.read(24).split())
"""

with TemporaryDirectory(ignore_cleanup_errors=True) as temporary, ScriptedModel() as model:
    root = Path(temporary).resolve()
    project = root / "billing"
    for folder in (project, root / "rlm"):
        folder.mkdir()
    config = root / "config.toml"
    config.write_text(CONFIG.format(root=root), encoding="utf-8")
    (memory,) = dsh_patch(config)
    kernel = {
        "id": "rlm-stand-in",
        "name": Path(__file__).resolve().with_name("plugin.mjs").as_uri(),
        "config": {"python": sys.executable, "artifactRoot": str(root / "rlm")},
    }

    for session, code in (("monday", MONDAY), ("tuesday", TUESDAY)):
        model.script(session, Reply(call=("ipython", {"code": code})))
        rows = [*memory["insert"], kernel]
        with offline_dsh(model, home=root / "dsh", cwd=project, rows=rows) as dsh:
            dsh.run("Look at churn.", session_id=session)
        (result,) = model.requests[session][-1]["messages"][-1]["content"]
        print(f"{session}: {result['content'][0]['text']}", end="")
