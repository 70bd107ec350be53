"""The parts of a provider that administration works with."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dsh_honcho import Admission
from dsh_honcho_sdk._honcho.delivery.outbox import Outbox
from dsh_honcho_sdk._honcho.errors import no_honcho
from dsh_honcho_sdk._honcho.retention import Retention
from dsh_honcho_sdk._search.local import LocalStore
from dsh_honcho_sdk._settings import ProviderSettings

if TYPE_CHECKING:
    from dsh_honcho_sdk._honcho.remote import Remote


@dataclass(frozen=True, slots=True)
class Parts:
    """The provider builds these once, and passes them to each administration class."""

    settings: ProviderSettings
    admission: Admission
    local: LocalStore
    outbox: Outbox
    retention: Retention
    remote: "Remote | None"
    """None if Honcho is not configured."""

    def honcho(self) -> "Remote":
        """Return the remote, or raise `ConfigError` if Honcho is not configured."""
        if self.remote is None:
            raise no_honcho()
        return self.remote

    def online(self) -> "Remote":
        """Return the remote for making requests. A missing key raises `ConfigError` too."""
        remote = self.honcho()
        remote.endpoint.check_key()
        return remote
