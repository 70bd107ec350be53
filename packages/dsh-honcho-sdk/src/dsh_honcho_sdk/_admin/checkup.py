"""Checks of the setup, and the repair of the store."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from dsh_honcho import Projects, StorageError, UnavailableError
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._honcho.delivery.honcho_sessions import Sessions
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk._store import repair


class Checkup:
    """Runs `doctor`'s checks. A check changes nothing, and raises what a real command would."""

    def __init__(self, parts: Parts) -> None:
        self._identity, self._settings = parts.admission.identity, parts.settings
        self._local, self._endpoint = parts.local, parts.remote.endpoint if parts.remote else None

    async def store(self) -> None:
        """Read every page of the store."""
        await self._local.database.read(repair.check)

    async def repair_store(self, projects: Iterable[str] = ()) -> repair.Salvage | None:
        """If the store is damaged, rebuild it from what can be read, and keep the damaged file.

        Lost project names are looked for among `projects` and the projects of known folders.
        """
        database = self._local.database
        if not await repair.is_damaged(database):
            return None
        names = set(projects)
        with suppress(StorageError):  # That file may be damaged too, and the names are only hints.
            names |= Projects(self._settings.state_root).known_ids()
        owner = repair.Owner(self._settings.workspace_id, self._identity.user, names)
        return await asyncio.to_thread(repair.rebuild, database.path, owner)

    def damaged_copies(self) -> list[Path]:
        """List the copies that repairs have kept, oldest first."""
        return repair.damaged_copies(self._local.database.path)

    def can_embed(self) -> bool:
        """Return whether onnxruntime is installed. Some platforms have no build of it."""
        return find_spec("onnxruntime") is not None

    async def model(self) -> None:
        """Load the embedding model, if one is configured."""
        await self._local.embedder.load()
        if problem := self._local.embedder.problem:
            raise UnavailableError("model_unavailable", "The search model is not usable.", problem)

    async def honcho(self) -> None:
        """Check that Honcho accepts the key, and has the workspace and peers that must exist."""
        if (endpoint := self._endpoint) is None:
            return
        endpoint.check_key()
        ours = {self._identity.user, self._identity.assistant}
        filters = {"id": {"in": sorted(ours)}}
        peers = await endpoint.retrying(endpoint.client.page, "peers/list", filters)
        await Sessions(endpoint).check_workspace()
        if not (endpoint.settings.peer_auto_create or ours <= {peer["id"] for peer in peers}):
            raise HonchoError("peer_missing")
