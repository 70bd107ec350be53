"""The `[artifactMemory]` table. The bundle reads it without loading artifact memory."""

from typing import Self

from pydantic import Field, model_validator

from dsh_honcho._settings import AbsolutePath, Settings

_GIB = 1024**3


class ArtifactSettings(Settings):
    """Files from you or the agent, kept so that a later session gets the same bytes."""

    enabled: bool = Field(default=False, description="Keep artifacts, and search their cards.")
    record_tool: bool = Field(default=False, description="memory_artifact_record: keep a file.")
    resolve_tool: bool = Field(
        default=False, description="memory_artifact_resolve: get a kept file, verified."
    )
    artifact_root: AbsolutePath | None = Field(
        default=None, description="The folder for artifacts and their cards. It is created."
    )
    rlm_artifact_root: AbsolutePath | None = Field(
        default=None,
        description="RLM's artifactRoot, which only `recordTool` needs. It is only ever read.",
    )
    verify_always: bool = Field(
        default=False, description="Hash an artifact at every resolve, even if it is untouched."
    )
    max_artifact_bytes: int = Field(default=_GIB, ge=1, description="The largest artifact.")
    max_project_bytes: int = Field(
        default=20 * _GIB, ge=1, description="The most bytes of artifacts in a project."
    )
    max_cards: int = Field(default=10_000, ge=1, description="The most cards in a project.")
    reconcile_interval_ms: int = Field(
        default=30_000,
        ge=10,
        le=3_600_000,
        description="How often cards that could not be indexed are tried again.",
    )

    @model_validator(mode="after")
    def _check_roots_are_given(self) -> Self:
        if self.enabled and not self.artifact_root:
            raise ValueError("enabled = true needs artifactRoot")
        if self.enabled and self.record_tool and not self.rlm_artifact_root:
            raise ValueError("recordTool = true needs rlmArtifactRoot, the folder that it may read")
        return self
