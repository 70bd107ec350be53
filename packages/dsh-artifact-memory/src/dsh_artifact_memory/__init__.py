"""Exact results that a later DeepSeek Harness session can find and trust."""

from dsh_artifact_memory._memory import ArtifactMemory
from dsh_artifact_memory._settings import ArtifactSettings

__all__ = ["ArtifactMemory", "ArtifactSettings"]
