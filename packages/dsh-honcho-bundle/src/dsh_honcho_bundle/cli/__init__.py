"""The `dsh-honcho` command.

Each module without an underscore is a group of commands. They import what a command needs inside
that command, so that `--help` and shell completion start at once.
"""

import gc
import io
import os
import sys

from dsh_honcho_bundle.cli._app import app
from dsh_honcho_bundle.cli._output import warn

__all__ = ["app", "main"]


def main() -> None:
    """Run the command line. A failure ends as a cause and a next step, never as a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Both only shorten start-up: a scan of every installed package, and collections amid imports.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(100_000)
    try:
        app(prog_name="dsh-honcho")
    except Exception as error:  # noqa: BLE001
        warn(_explain(error))
        sys.exit(1)
    finally:
        gc.freeze()  # The process is ending: spare it a last sweep of every module.


def _explain(error: BaseException) -> str:
    from dsh_honcho import DshHonchoError

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DshHonchoError):
        code, cause, next_step = error.code, error.cause, error.next_step
    elif isinstance(error, OSError):
        code, next_step = "os_error", "Check the path, its permissions and the free space."
        cause = f"{error.filename or 'A file'} cannot be used: {error.strerror}."
    else:
        # Its message could quote a memory, so only its type is shown.
        code, next_step = "internal_error", "Please report this, with the command that you ran."
        cause = f"dsh-honcho failed with {type(error).__name__}."
    return f"error: {cause} [{code}]\n{next_step}".rstrip()
