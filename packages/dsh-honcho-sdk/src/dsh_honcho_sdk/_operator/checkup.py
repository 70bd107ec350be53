"""Checks that create nothing. Each raises the error, with its next step, that real use would."""

from sqlite3 import Connection, DatabaseError

from dsh_honcho import UnavailableError
from dsh_honcho_sdk._delivery.sessions import Sessions
from dsh_honcho_sdk._honcho.failure import HonchoError
from dsh_honcho_sdk._local import LocalStore
from dsh_honcho_sdk._remote import Remote
from dsh_honcho_sdk._settings import ProviderSettings


class Checkup:
    def __init__(
        self, settings: ProviderSettings, local: LocalStore, remote: Remote | None
    ) -> None:
        self._identity = settings.identity
        self._local, self._link = local, remote.link if remote else None

    async def store(self) -> None:
        """Read every page of the store."""
        await self._local.database.read(_check_pages)

    async def model(self) -> None:
        """Load the embedding model, if one is configured."""
        await self._local.embedder.load()
        if problem := self._local.embedder.problem:
            raise UnavailableError("model_unavailable", "The search model is not usable.", problem)

    async def honcho(self) -> None:
        """See that Honcho, if it is set up, takes the key and has what we may not create."""
        if (link := self._link) is None:
            return
        if link.missing_key:
            raise link.missing_key
        ours = {self._identity.user, self._identity.assistant}
        filters = {"id": {"in": sorted(ours)}}
        peers = await link.patiently(link.client.page, "peers/list", filters)
        await Sessions(link.client, link.settings).look_up(())  # Delivery's test of the workspace.
        if not (link.settings.peer_auto_create or ours <= {peer["id"] for peer in peers}):
            raise HonchoError("peer_missing")


def _check_pages(db: Connection) -> None:
    if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise DatabaseError("it fails SQLite's integrity check")
