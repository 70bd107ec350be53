"""Speeds up the start of the DSH worker.

`python -m dsh_honcho_bundle.dsh` imports the whole package before the worker's own code runs, so
the package imports this module first. It changes nothing in any other process.
"""

import sys

from dsh_honcho_launcher import start_quickly

if "dsh_honcho_bundle.dsh" in sys.orig_argv:
    start_quickly()
