"""Cross-session memory for DeepSeek Harness, composed and ready to use."""

from dsh_honcho_bundle import _startup  # noqa: F401 - it must run before the imports below.
from dsh_honcho_bundle._config import Config, load_config
from dsh_honcho_bundle._memory import OpenMemory, open_memory
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.dsh import dsh_patch, write_dsh_patch

__all__ = [
    "Config",
    "OpenMemory",
    "Session",
    "dsh_patch",
    "load_config",
    "open_memory",
    "write_dsh_patch",
]
