"""Creating a run's workspaces, recognizing them, and deleting them."""

from pathlib import Path

from dsh_honcho import InputError, UnavailableError
from evaluation.live.manifest import PREFIX, Manifest, now
from evaluation.live.server import Server, wait_until


def provision(server: Server, manifest: Manifest) -> None:
    """Create the workspaces. One that existed keeps its metadata, and so is refused."""
    for name in manifest.workspaces:
        server.call("POST", "", {"id": name, "metadata": manifest.marks})
    existing(server, manifest)


def existing(server: Server, manifest: Manifest) -> list[str]:
    """Return the workspaces that exist, or refuse them all if one is not of this run."""

    def refusal(name: str, why: str) -> InputError:
        cause = f"The workspace {name} {why}, so it was left alone with the rest of its run."
        return InputError("foreign_workspace", cause, "Check the manifest and the workspace.")

    names = []
    for name in manifest.workspaces:
        if not name.startswith(PREFIX):
            raise refusal(name, f"lacks the prefix {PREFIX}")
        if workspace := server.workspace(name):
            for mark, value in manifest.marks.items():
                if (workspace["metadata"] or {}).get(mark) != value:
                    raise refusal(name, f"has another {mark} in its metadata")
            names.append(name)
    return names


def clean_up(server: Server, manifest: Manifest, file: Path, seconds: float) -> None:
    """Delete all sessions, then the workspaces, and check that they are gone. It is idempotent."""
    names = existing(server, manifest)
    manifest.cleanup_started_at = manifest.cleanup_started_at or now()
    manifest.save(file)
    for name in names:
        for session in server.sessions(name):
            server.call("DELETE", f"/{name}/sessions/{session}")
    for name in names:
        server.call("DELETE", f"/{name}")
    manifest.deletion_accepted_at = manifest.deletion_accepted_at or now()
    manifest.save(file)
    if wait_until(lambda: not any(map(server.workspace, names)), seconds)["timed_out"]:
        raise UnavailableError(
            "cleanup_unverified",
            f"Honcho accepted the deletion, but still lists a workspace after {seconds:g} s.",
            "Check that its deriver runs, and clean up again.",
        )
    manifest.absence_verified_at, manifest.cleanup_required = now(), False
    manifest.save(file)
