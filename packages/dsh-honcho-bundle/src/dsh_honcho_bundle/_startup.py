"""A quicker start for the processes that are ours alone: the command line and the DSH worker."""

import gc
import os


def start_quickly() -> None:
    """Spare imports a scan of every installed package, and collections that would free nothing."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(100_000)
