"""The ids of our Honcho sessions, and the stamps that tell mirrors which sessions have changed.

Honcho lists messages only by session, and a session has no time of last change. So a sender writes
a stamp into a session's metadata before it sends messages there. A stamp either names the last
delivery that will follow it, or opens a lease: any number of deliveries may follow within
`LEASE_SECONDS`. A busy session thus costs one request a turn, and a mirror spends no request on a
finished one.
"""

import time
from typing import NamedTuple, Self

from dsh_honcho import Json, Scope, name_key

STAMP_KEY = "dsh_touched_at"
"""The metadata key of a stamp's time, in milliseconds since 1970."""
LEASE_SECONDS = 900
LEASE = "lease"
OPEN_LEASE = "open lease"
"""Release 0.1.0 opens a lease with every stamp, and never closes one."""

_LAST = "dsh_last_delivery"
_SPARE_IDS = 4


def honcho_ids(scope: Scope, session: str) -> tuple[str, ...]:
    """Return the ids that a session can have in Honcho, in order of preference.

    The first may belong to another scope, and a deleted id cannot be used until it is purged.
    """
    scoped = f"{scope.workspace}/{scope.human}/{scope.project}/{session}"
    names = [session, scoped, *(f"{scoped}\n{number}" for number in range(1, _SPARE_IDS + 1))]
    return tuple(f"dsh_{name_key(name)}" for name in names)


class Stamp(NamedTuple):
    """A sender's announcement that it is writing to a session."""

    at: int
    last: str | None
    """The id of the last delivery that follows, or a kind of lease, or None if nothing follows."""

    @classmethod
    def of(cls, metadata: Json) -> Self:
        """Read a session's stamp. One that does not say what follows it is an `OPEN_LEASE`."""
        at = metadata.get(STAMP_KEY)
        at = at if isinstance(at, int) else 0
        match metadata.get(_LAST):
            case {"stamp": stamp, "id": str() | None as last} if stamp == at:
                return cls(at, last)
            case _:
                return cls(at, OPEN_LEASE)

    @property
    def is_fresh(self) -> bool:
        """Whether mirrors are still watching the session because of this stamp."""
        return 0 <= time.time() - self.at / 1000 < LEASE_SECONDS

    def next(self, last: str | None) -> "Stamp":
        now = int(time.time() * 1000)
        return Stamp(now + 1 if now == self.at else now, last)

    def metadata(self) -> Json:
        return {STAMP_KEY: self.at, _LAST: {"stamp": self.at, "id": self.last}}
