"""The memory provider for DeepSeek Harness: an embedded store, and Honcho."""

from dsh_honcho_sdk._operator.archive import Archive, Intake
from dsh_honcho_sdk._operator.deliveries import Undelivered
from dsh_honcho_sdk._operator.forgetting import ForgetPlan, Forgetting, HonchoCopy
from dsh_honcho_sdk._operator.peers import Peer, Survey
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._search.model_files import fetch_model
from dsh_honcho_sdk._settings import ProviderSettings

__all__ = [
    "Archive",
    "ForgetPlan",
    "Forgetting",
    "HonchoCopy",
    "Intake",
    "Peer",
    "Provider",
    "ProviderSettings",
    "Survey",
    "Undelivered",
    "fetch_model",
]
