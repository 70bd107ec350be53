"""The browsing part of the administration API, for programs that must start quickly.

`dsh_honcho_sdk.admin` exports the same types, and takes longer to import.
"""

from dsh_honcho_sdk._admin.overview import Overview, readable_text, short_session_id
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._text.matches import matched_excerpt, matched_spans

__all__ = ["matched_excerpt", "matched_spans", "overview_of", "readable_text", "short_session_id"]


def overview_of(provider: Provider) -> Overview:
    """Return the same `Overview` as `Admin(provider).overview`, without importing `Admin`."""
    return Overview(provider.parts, provider.recover)
