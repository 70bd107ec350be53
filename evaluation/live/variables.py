"""The environment variables that must be set before a live command runs."""

from collections.abc import Mapping

SWITCHES = {
    "evaluate": ("HONCHO_LIVE_TEST", "HONCHO_LIVE_PROVISION"),
    "resume": ("HONCHO_LIVE_TEST", "HONCHO_LIVE_RESUME"),
    "cleanup": ("HONCHO_LIVE_CLEANUP",),
    "artifact": ("HONCHO_LIVE_TEST", "HONCHO_LIVE_ARTIFACT_RLM"),
}


def missing(command: str, environ: Mapping[str, str]) -> list[str]:
    """List the variables that must still be set for `command` to run."""
    switches = [f"{name}=1" for name in SWITCHES[command] if environ.get(name) != "1"]
    return switches + [n for n in ("HONCHO_BASE_URL", "HONCHO_API_KEY") if not environ.get(n)]
