"""The plugin for DeepSeek Harness: `bridge.mjs` inside DSH, and the worker that it starts."""

import sys
from pathlib import Path
from typing import Any

__all__ = ["PLUGIN_ID", "plugin_row"]

PLUGIN_ID = "deepseek-honcho"


def plugin_row(config: Path) -> dict[str, Any]:
    """Give the row that makes DSH load memory, with this Python and the file `config`."""
    bridge = Path(__file__).with_name("bridge.mjs")
    return {
        "id": PLUGIN_ID,
        # Node would read a drive letter as a URL's scheme.
        "name": bridge.as_uri() if sys.platform == "win32" else str(bridge),
        "config": {
            # -E and -P: neither a variable nor the working folder chooses the code that runs.
            "command": [sys.executable, "-E", "-P", "-m", __name__],
            "config": str(config.absolute()),
        },
    }
