"""Artifact memory on a site, with the stand-in kernel of examples/rlm."""

import json
import sys
from pathlib import Path

from dsh_honcho_bundle.dsh import plugin_row
from support.dsh import Reply

__all__ = ["EXAMPLE", "artifact_table", "cell", "evaluate", "kernel_rows"]

EXAMPLE = Path(__file__).parents[2] / "examples" / "rlm"


def artifact_table(site):
    """Give an `[artifactMemory]` table with everything on, and both roots within `site`."""
    return {
        "enabled": True,
        "recordTool": True,
        "resolveTool": True,
        "artifactRoot": str(site.root / "artifacts"),
        "rlmArtifactRoot": str(site.root / "rlm"),
    }


def kernel_rows(site):
    """Give the rows for `site.dsh`: memory and the kernel."""
    kernel = {
        "id": "rlm-stand-in",
        "name": (EXAMPLE / "plugin.mjs").as_uri(),
        "config": {"python": sys.executable, "artifactRoot": str(site.root / "rlm")},
    }
    return [plugin_row(site.config), kernel]


def cell(code):
    """Give the step in which the model runs `code`."""
    return Reply(call=("ipython", {"code": code}))


def evaluate(dsh, session, expression):
    """Give the value, as JSON carries it, of `expression` in the session's kernel."""
    result = dsh.call(session, "ipython", code=f"import json; print(json.dumps({expression}))")
    assert not result["isError"], result["content"]
    assert result["value"]["ok"], result["value"]["output"]
    return json.loads(result["value"]["output"])
