"""Resolves `--project`, which may give a project's display name."""

from contextlib import suppress

from dsh_honcho import StorageError
from dsh_honcho_bundle._config import Config
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.overview import overview_of


async def project_id(config: Config, provider: Provider, id_or_name: str) -> str:
    """Return the id of a project that is given by its id or its name. An id comes first."""
    if id_or_name not in (config.provider.project_id, *config.projects.values()):
        with suppress(StorageError):  # `export` and `status` must work on a damaged store.
            return await overview_of(provider).project_id(id_or_name)
    return id_or_name
