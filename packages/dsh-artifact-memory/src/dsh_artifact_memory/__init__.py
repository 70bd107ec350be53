"""Exact results that a later DeepSeek Harness session can find and trust."""

from typing import TYPE_CHECKING

from dsh_artifact_memory._settings import ArtifactSettings

__all__ = ["ArtifactMemory", "ArtifactSettings"]

if TYPE_CHECKING:
    from dsh_artifact_memory._memory import ArtifactMemory
else:

    def __getattr__(name):
        """Load the rest on first use: every start reads the settings, and few enable artifacts."""
        if name != "ArtifactMemory":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from dsh_artifact_memory._memory import ArtifactMemory

        return ArtifactMemory
