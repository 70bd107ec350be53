"""A stand-in Honcho server for tests. It has the real server's quirks, and can inject faults.

with StandInHoncho(workspaces=["team"]) as honcho:
    honcho.fault = lambda request: Fault.status(503) if request.route == "search" else None
    ...  # Point `baseURL` at `honcho.url`, then read `honcho.messages()`.
"""

from dsh_honcho_sdk.testing._faults import Fault
from dsh_honcho_sdk.testing._server import StandInHoncho
from dsh_honcho_sdk.testing._wire import Request

__all__ = ["Fault", "Request", "StandInHoncho"]
