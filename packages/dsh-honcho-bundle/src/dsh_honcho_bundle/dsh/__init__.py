"""The plugin for DeepSeek Harness: `bridge.mjs` inside DSH, and the worker that it starts."""

import sys
from pathlib import Path
from typing import Any

__all__ = ["BRIDGE", "PLUGIN_ID", "plugin_row"]

PLUGIN_ID = "deepseek-honcho"
BRIDGE = Path(__file__).with_name("bridge.mjs")


def plugin_row(config: Path, plugin: Path = BRIDGE) -> dict[str, Any]:
    """Return the row that makes DSH load memory, with this Python and the file `config`.

    `plugin` is the file that DSH imports: the bridge itself, or a loader for it.
    """
    return {
        "id": PLUGIN_ID,
        # Node would read a drive letter as a URL's scheme.
        "name": plugin.as_uri() if sys.platform == "win32" else str(plugin),
        "config": {
            # -E and -P: neither a variable nor the working folder chooses the code that runs.
            "command": [sys.executable, "-E", "-P", "-m", __name__],
            "config": str(config.absolute()),
        },
    }
