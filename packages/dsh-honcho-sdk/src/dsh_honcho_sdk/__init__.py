"""The memory provider for DeepSeek Harness: an embedded store, and Honcho."""

from dsh_honcho_sdk._operator.deliveries import Undelivered
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._search.model_files import fetch_model
from dsh_honcho_sdk._settings import ProviderSettings

__all__ = ["Provider", "ProviderSettings", "Undelivered", "fetch_model"]
