"""The code that runs before `dsh_honcho_bundle` is imported, which takes a few tenths of a second.

It is a package of its own so that `dsh-honcho --help` and the MCP handshake need not wait for that.
"""

import gc
import os
import sys


def start_quickly() -> None:
    """Speed up imports by skipping work that dsh-honcho does not need.

    These settings affect the whole process, so only the command line and the DSH worker use them.
    """
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread for each core.
    # httpx imports its own command line, with click, rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    gc.set_threshold(100_000)
