"""Give memory to a DSH that you start from Python."""

from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_honcho_bundle import dsh_patch
from dsh_honcho_bundle.dsh.offline import ScriptedModel, offline_dsh

CONFIG = """
[provider]
stateRoot = '{state}'

[agentMemory]
capture = "completed-root-turns"
recall = "first-root-step"
recallTimeoutMs = 10000  # a script sends its prompt while memory is still starting
"""

with TemporaryDirectory(ignore_cleanup_errors=True) as temporary, ScriptedModel() as model:
    root = Path(temporary).resolve()
    project = root / "billing"
    project.mkdir()
    config = root / "config.toml"
    config.write_text(CONFIG.format(state=root / "memory"), encoding="utf-8")
    (entry,) = dsh_patch(config)

    # `dsh` is a deepseek_harness.DeepSeekHarness. README.md shows it with a real model.
    with offline_dsh(model, home=root / "dsh", cwd=project, rows=entry["insert"]) as dsh:
        dsh.run("We deploy billing with `make ship`.", session_id="monday")
        dsh.run("How do we deploy billing?", session_id="tuesday")

    print("Tuesday's model receives:", *model.received("tuesday")[:2], sep="\n\n")
