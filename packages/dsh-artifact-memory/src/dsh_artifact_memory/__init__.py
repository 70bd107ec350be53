"""Stores files that an agent computed, so that a later session can get the same bytes."""

from dsh_artifact_memory._memory import ArtifactMemory
from dsh_honcho import ArtifactSettings

__all__ = ["ArtifactMemory", "ArtifactSettings"]
