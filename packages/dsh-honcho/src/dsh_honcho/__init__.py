"""The contract of cross-session memory for DeepSeek Harness.

Start with the `Memory` protocol: it writes a `Draft` and answers a `Query`, within a `Scope`.
Providers implement it with `Admission` and `Corrections`. The rest are helpers that packages share.
"""

from dsh_honcho._admission import Admission
from dsh_honcho._artifact_settings import ArtifactSettings
from dsh_honcho._browsing import Browsing, Opened, browsing, parse_time
from dsh_honcho._corrections import Corrections
from dsh_honcho._decisions import Decision, Reason, ReasonCode, Refusal
from dsh_honcho._errors import (
    HOW_TO_UPGRADE,
    ConfigError,
    DshHonchoError,
    InputError,
    StorageError,
    UnavailableError,
)
from dsh_honcho._events import EventLog
from dsh_honcho._files import (
    check_root,
    file_lock,
    is_link,
    make_private_folder,
    publish,
    read_lines,
    retry_while_in_use,
    sync_file,
    sync_folder,
)
from dsh_honcho._identity import Identity, PeerClass
from dsh_honcho._ids import FORMAT, b32, delivery_id, name_key, short_id, source_id
from dsh_honcho._memory import Context, Filter, Found, Hit, Memory, Progress, Query, Status
from dsh_honcho._privacy.sanitizer import Sanitizer
from dsh_honcho._privacy.secrets import REDACTED
from dsh_honcho._projects.resolver import Projects
from dsh_honcho._recall import GAP, Brief, Briefing, Rule, cut_to_tokens, estimate_tokens
from dsh_honcho._recall_log import Recall, RecallLog
from dsh_honcho._records import DigestItem, DigestKind, Draft, Part, Receipt, Record, Role
from dsh_honcho._scope import Caller, Scope, is_id
from dsh_honcho._settings import AbsolutePath, Id, Json, Settings, explain
from dsh_honcho._tool import Arguments, Tool

__all__ = [
    "FORMAT",
    "GAP",
    "HOW_TO_UPGRADE",
    "REDACTED",
    "AbsolutePath",
    "Admission",
    "Arguments",
    "ArtifactSettings",
    "Brief",
    "Briefing",
    "Browsing",
    "Caller",
    "ConfigError",
    "Context",
    "Corrections",
    "Decision",
    "DigestItem",
    "DigestKind",
    "Draft",
    "DshHonchoError",
    "EventLog",
    "Filter",
    "Found",
    "Hit",
    "Id",
    "Identity",
    "InputError",
    "Json",
    "Memory",
    "Opened",
    "Part",
    "PeerClass",
    "Progress",
    "Projects",
    "Query",
    "Reason",
    "ReasonCode",
    "Recall",
    "RecallLog",
    "Receipt",
    "Record",
    "Refusal",
    "Role",
    "Rule",
    "Sanitizer",
    "Scope",
    "Settings",
    "Status",
    "StorageError",
    "Tool",
    "UnavailableError",
    "b32",
    "browsing",
    "check_root",
    "cut_to_tokens",
    "delivery_id",
    "estimate_tokens",
    "explain",
    "file_lock",
    "is_id",
    "is_link",
    "make_private_folder",
    "name_key",
    "parse_time",
    "publish",
    "read_lines",
    "retry_while_in_use",
    "short_id",
    "source_id",
    "sync_file",
    "sync_folder",
]
