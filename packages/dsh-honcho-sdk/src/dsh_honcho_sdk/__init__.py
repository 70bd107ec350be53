"""The memory provider for DeepSeek Harness: an embedded store, and Honcho."""

from importlib import import_module
from typing import TYPE_CHECKING

from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._search.model_files import fetch_model
from dsh_honcho_sdk._settings import ProviderSettings
from dsh_honcho_sdk._store.tombstones import Tombstone

if TYPE_CHECKING:
    from dsh_honcho_sdk._admin.archive import Archive
    from dsh_honcho_sdk._admin.deliveries import Undelivered
    from dsh_honcho_sdk._admin.forgetting import ForgetPlan, Forgetting
    from dsh_honcho_sdk._admin.intake import Intake
    from dsh_honcho_sdk._admin.peers import Peer, Survey
    from dsh_honcho_sdk._admin.purging import SessionPurge
    from dsh_honcho_sdk._honcho.delivery.erasure import HonchoCopy

__all__ = [
    "Archive",
    "ForgetPlan",
    "Forgetting",
    "HonchoCopy",
    "Intake",
    "Peer",
    "Provider",
    "ProviderSettings",
    "SessionPurge",
    "Survey",
    "Tombstone",
    "Undelivered",
    "fetch_model",
]

# Imported on first use, so that a first recall pays for none of them.
_OPERATOR_MODULES = {
    "Archive": "archive",
    "Intake": "intake",
    "Undelivered": "deliveries",
    "ForgetPlan": "forgetting",
    "Forgetting": "forgetting",
    "HonchoCopy": "forgetting",
    "SessionPurge": "purging",
    "Peer": "peers",
    "Survey": "peers",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _OPERATOR_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}._admin.{_OPERATOR_MODULES[name]}"), name)
