"""Checks that `artifactRoot` and `rlmArtifactRoot` are safe folders, used for nothing else."""

import os
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

from dsh_honcho import ArtifactSettings, ConfigError, check_root

_PROFILE_FILES = ("cordis.yml", "cordis.patch.yml")
_NEXT_STEP = "Give each root a folder of its own."


def home_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())


def check_roots(
    settings: ArtifactSettings, state_root: Path, environ: Mapping[str, str]
) -> tuple[Path, Path | None]:
    """Return `artifactRoot` and `rlmArtifactRoot`. Raise `ConfigError` if either is unsafe."""
    ours, rlm = settings.artifact_root, settings.rlm_artifact_root
    if ours is None:
        raise ConfigError(
            "missing_root",
            "Artifact memory needs artifactRoot.",
            "Set it under [artifactMemory].",
        )
    roots = {"artifactRoot": ours} | ({"rlmArtifactRoot": rlm} if rlm else {})
    for setting, root in roots.items():
        check_root(setting, root)
        if purpose := _other_purpose(root, environ):
            raise ConfigError("unsafe_root", f"{setting} ({root}) is {purpose}.", _NEXT_STEP)
    for (name, one), (other_name, other) in combinations(
        [*roots.items(), ("stateRoot", state_root)], 2
    ):
        if _contains(one, other) or _contains(other, one):
            cause = f"{name} ({one}) overlaps {other_name} ({other})."
            raise ConfigError("unsafe_root", cause, _NEXT_STEP)
    return ours, rlm


def _other_purpose(root: Path, environ: Mapping[str, str]) -> str | None:
    home = home_folder(environ)
    if _same(root, home):
        return "the home folder"
    if os.path.lexists(root / ".git"):
        return "a repository root"
    dsh = Path(environ.get("DSH_HOME", "").strip() or home / ".dsh").expanduser()
    if (
        _same(root, dsh)
        or any(_same(folder, dsh / "profiles") for folder in (root, root.parent))
        or any(os.path.lexists(root / name) for name in _PROFILE_FILES)
    ):
        return "a DSH profile root"
    return None


def _contains(outer: Path, inner: Path) -> bool:
    return any(_same(outer, folder) for folder in (inner, *inner.parents))


def _same(one: Path, other: Path) -> bool:
    """Tell whether two paths are the same folder. Paths that do not exist are compared by name."""
    try:
        return one.samefile(other)
    except OSError:
        return one.resolve() == other.resolve()
