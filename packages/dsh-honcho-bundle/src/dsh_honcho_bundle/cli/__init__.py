"""The `dsh-honcho` command.

Each module without an underscore is a group of commands. They import what a command needs inside
that command, so that `--help` and shell completion start at once.
"""

import gc
import io
import sys

from dsh_honcho_bundle._startup import start_quickly
from dsh_honcho_bundle.cli._output import warn

__all__ = ["main"]


def main() -> None:
    """Run the command line. A failure ends as a cause and a next step, never as a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    start_quickly()
    from dsh_honcho_bundle.cli._app import create_app

    try:
        create_app(sys.argv[1:])(prog_name="dsh-honcho")
    except Exception as error:  # noqa: BLE001
        from dsh_honcho_bundle._errors import presentable

        shown = presentable(error)
        warn(f"error: {shown.cause} [{shown.code}]\n{shown.next_step}".rstrip())
        sys.exit(1)
    finally:
        gc.freeze()  # The process is ending: spare it a last sweep of every module.
