"""A stand-in Honcho on loopback, with the real server's traps and faults on demand.

with StandInHoncho(workspaces=["team"]) as honcho:
    honcho.fault = lambda request: Fault.status(503) if request.route == "search" else None
    ...  # Point `baseURL` at `honcho.url`, then read `honcho.messages()`.
"""

from dsh_honcho_sdk.testing._faults import Fault
from dsh_honcho_sdk.testing._server import StandInHoncho
from dsh_honcho_sdk.testing._wire import Request

__all__ = ["Fault", "Request", "StandInHoncho"]
