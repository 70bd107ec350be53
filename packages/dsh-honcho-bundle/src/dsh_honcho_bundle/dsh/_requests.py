"""Reads what the bridge's requests say about their session."""

import math
from collections.abc import Sequence

from dsh_agent_memory import LOG_VERSIONS, is_root, is_withheld, moves_of
from dsh_honcho import HOW_TO_UPGRADE, ConfigError, Json
from dsh_honcho_bundle import OpenMemory, Session


def session_of(memory: OpenMemory, *requests: Json) -> Session:
    """Return the session of `requests`. It is excluded if any of their folders is."""
    header = requests[0]["header"]
    start, *visited = folders_of(requests)
    return memory.session(header["id"], cwd=start, subagent=not is_root(header), visited=visited)


def folders_of(requests: Sequence[Json]) -> list[str]:
    """List the folder in which a session began, and then the others that `requests` were in."""
    start = requests[0]["header"].get("cwd") or requests[0]["folder"]
    current = [request.get("folder") or start for request in requests]
    moves = [folder for request in requests for folder in moves_of(request.get("events", ()))]
    return list(dict.fromkeys([start, *current, *moves]))


def is_kept_out(request: Json) -> bool:
    """Tell whether `/memory pause` or `/memory forget` excludes the request's turn."""
    return is_withheld(request.get("commands", []), request.get("since", math.inf))


def check_host(header: Json) -> None:
    if header.get("version") not in LOG_VERSIONS:
        raise ConfigError(
            "unsupported_host",
            f"This DSH writes session format {header.get('version')}, and dsh-honcho knows formats"
            f" up to {LOG_VERSIONS[-1]}, so capture and recall are off.",
            HOW_TO_UPGRADE,
        )
