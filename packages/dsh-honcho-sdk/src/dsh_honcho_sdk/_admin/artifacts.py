"""What administration needs from artifact memory."""

from typing import Protocol, runtime_checkable

from dsh_honcho import Scope


@runtime_checkable
class ArtifactAdmin(Protocol):
    """Artifact memory implements this, and the bundle passes it to the provider's `Admin`."""

    def conceal(self, scope: Scope, text: str) -> str:
        """Remove the paths, ids, digests and query fingerprints of artifacts from `text`."""

    async def adopt(self, source: Scope, target: Scope) -> None:
        """Move the cards of the stored scope `source` to the configured scope `target`."""

    async def reconcile(self, scope: Scope) -> None:
        """Index the cards of `scope` that are not indexed yet."""
