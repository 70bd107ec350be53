"""The projects that folders on this machine have belonged to."""

from pathlib import Path

from dsh_honcho._bindings import BindingsFile


def known_projects(state_root: Path) -> set[str]:
    """List the project ids in `projects.json`."""
    bindings = BindingsFile(state_root).read()
    return {each.project for each in bindings.paths.values()} | {*bindings.remotes.values()}
