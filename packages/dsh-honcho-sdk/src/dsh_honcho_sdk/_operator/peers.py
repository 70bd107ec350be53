"""Whom memory is filed under, and moving it to the peer who reads it."""

from dsh_honcho import Scope
from dsh_honcho_sdk._delivery.outbox import Outbox
from dsh_honcho_sdk._local import LocalStore
from dsh_honcho_sdk._remote import Remote
from dsh_honcho_sdk._settings import ProviderSettings
from dsh_honcho_sdk._store import scopes


class Peers:
    def __init__(
        self, settings: ProviderSettings, local: LocalStore, outbox: Outbox, remote: Remote | None
    ) -> None:
        self._settings, self._identity = settings, settings.identity
        self._database = local.database

    async def holdings(self) -> dict[Scope, int]:
        """Count the memories of every scope in the store."""
        return await self._database.read(scopes.holdings)

    async def adopt(self, source: Scope) -> int:
        """Make the local memories of a stored scope the user's, and count them. None is sent."""
        target = Scope(self._settings.workspace_id, self._identity.user, source.project)
        return await self._database.write(scopes.move, source, target)
