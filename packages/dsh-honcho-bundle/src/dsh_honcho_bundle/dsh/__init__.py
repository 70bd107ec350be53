"""The plugin for DeepSeek Harness: `bridge.mjs` inside DSH, and the worker that it starts."""

import json
import sys
from pathlib import Path

from dsh_honcho import Json
from dsh_honcho_bundle._config import config_path, load_config
from dsh_honcho_bundle._text_files import write_text

__all__ = ["BRIDGE", "PLUGIN_ID", "plugin_row"]

PLUGIN_ID = "deepseek-honcho"
BRIDGE = Path(__file__).with_name("bridge.mjs")


def plugin_row(config: Path, plugin: Path = BRIDGE) -> Json:
    """Return the row that makes DSH load memory, with this Python and the file `config`.

    `plugin` is the file that DSH imports: the bridge itself, or a loader for it.
    """
    return {
        "id": PLUGIN_ID,
        # Node would read a drive letter as a URL's scheme.
        "name": plugin.as_uri() if sys.platform == "win32" else str(plugin),
        "config": {
            # -E and -P stop PYTHON* variables and the working folder from changing what is
            # imported.
            "command": [sys.executable, "-E", "-P", "-m", __name__],
            "config": str(config.absolute()),
        },
    }


def dsh_patch(config: str | Path | None = None) -> list[Json]:
    """Return the patch that adds memory to a DSH that is started from this environment.

    The configuration file must exist and be valid, or `ConfigError` is raised.
    """
    file = config_path(config)
    load_config(file)
    return [{"insert": [plugin_row(file)]}]


def write_dsh_patch(path: str | Path, config: str | Path | None = None) -> str:
    """Write `dsh_patch(config)` to a file, and return its path for DSH's `patches` option."""
    file = Path(path).absolute()
    write_text(file, json.dumps(dsh_patch(config), indent=2) + "\n")
    return str(file)
