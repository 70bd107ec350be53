"""Cross-session memory for DeepSeek Harness, composed and ready to use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dsh_honcho_bundle._config import Config, load_config
    from dsh_honcho_bundle._memory import OpenMemory, open_memory
    from dsh_honcho_bundle._patch import dsh_patch, write_dsh_patch
    from dsh_honcho_bundle._session import Session

__all__ = [
    "Config",
    "OpenMemory",
    "Session",
    "dsh_patch",
    "load_config",
    "open_memory",
    "write_dsh_patch",
]

# Imported on first use, so that `dsh-honcho --help` pays for none of them.
_MODULES = {
    "Config": "_config",
    "OpenMemory": "_memory",
    "Session": "_session",
    "dsh_patch": "_patch",
    "load_config": "_config",
    "open_memory": "_memory",
    "write_dsh_patch": "_patch",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
