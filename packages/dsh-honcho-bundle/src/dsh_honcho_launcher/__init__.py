"""The code that runs before `dsh_honcho_bundle` is imported, which takes a few tenths of a second.

It is a package of its own so that `dsh-honcho --help` and the MCP handshake need not wait for that.
"""

import gc
import os


def start_quickly() -> None:
    """Speed up imports: skip pydantic's search for plugins, and collect garbage less often.

    Both settings affect the whole process, so only the command line and the DSH worker use them.
    """
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(100_000)
