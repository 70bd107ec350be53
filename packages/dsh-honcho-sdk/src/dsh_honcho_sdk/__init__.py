"""The memory provider for DeepSeek Harness: an embedded store, and Honcho."""

from dsh_honcho_sdk._admin.archive import Archive
from dsh_honcho_sdk._admin.deliveries import Undelivered
from dsh_honcho_sdk._admin.forgetting import ForgetPlan, Forgetting
from dsh_honcho_sdk._admin.intake import Intake
from dsh_honcho_sdk._admin.peers import Peer, Survey
from dsh_honcho_sdk._admin.purging import SessionPurge
from dsh_honcho_sdk._admin_api import Admin, FlushResult, SyncResult
from dsh_honcho_sdk._honcho.delivery.erasure import HonchoCopy
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._search.model_files import fetch_model
from dsh_honcho_sdk._settings import ProviderSettings
from dsh_honcho_sdk._store.tombstones import Tombstone

__all__ = [
    "Admin",
    "Archive",
    "FlushResult",
    "ForgetPlan",
    "Forgetting",
    "HonchoCopy",
    "Intake",
    "Peer",
    "Provider",
    "ProviderSettings",
    "SessionPurge",
    "Survey",
    "SyncResult",
    "Tombstone",
    "Undelivered",
    "fetch_model",
]
