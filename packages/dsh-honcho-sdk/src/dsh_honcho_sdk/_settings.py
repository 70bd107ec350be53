"""The `[provider]` table."""

from pathlib import Path

import platformdirs
from pydantic import Field

from dsh_honcho import AbsolutePath, Id, Settings


def _default_state_root() -> Path:
    # Resolved, because home and temporary folders are often links, on macOS above all.
    return platformdirs.user_data_path("dsh-honcho", appauthor=False).resolve()


class ProviderSettings(Settings):
    """Who the user is, and where their memory is kept."""

    workspace_id: Id = Field("dsh", description="The workspace that holds the memory.")
    user_peer_id: Id = Field(
        "user", description="The one human. If absent, `HONCHO_USER_PEER_ID` comes first."
    )
    assistant_peer_id: Id = Field("assistant", description="The agent.")
    project_id: Id | None = Field(
        None, description="One project for everything. If absent, each repository is a project."
    )
    state_root: AbsolutePath = Field(
        default_factory=_default_state_root,
        description="Where memory is kept. If absent, `dsh-honcho` in the user's data folder.",
    )
    exclude: tuple[AbsolutePath, ...] = Field(
        (), description="Folders in which memory does nothing at all."
    )
    redact_patterns: tuple[str, ...] = Field(
        (), description="Regular expressions for further secrets to redact."
    )
    embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description='A Hugging Face model or a folder, with ONNX weights. `""` searches by words.',
    )
