"""The memory provider for DeepSeek Harness: an embedded store, and Honcho.

Forgetting, import, export and the other operations for users are in `dsh_honcho_sdk.admin`.
"""

from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._search.model_files import fetch_model
from dsh_honcho_sdk._settings import ProviderSettings
from dsh_honcho_sdk._store.tombstones import Tombstone

__all__ = ["Provider", "ProviderSettings", "Tombstone", "fetch_model"]
