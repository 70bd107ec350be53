import os
import subprocess
import sys

import pytest
from pydantic import ValidationError

from dsh_artifact_memory import ArtifactSettings
from dsh_honcho import ConfigError


@pytest.mark.parametrize("setting", ["artifact_root", "rlm_artifact_root"])
@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        (os.sep, "filesystem root"),
        (".", "home folder"),
        ("repository", "repository root"),
        (".dsh", "DSH profile root"),
        (".dsh/profiles/web", "DSH profile root"),
        ("state", "overlaps stateRoot"),
        ("state/below", "overlaps stateRoot"),
        ("file/below", "not a folder"),
        ("rlm/../elsewhere", r"'\.\.'"),
    ],
)
def test_an_unsafe_root_is_refused_with_its_cause(lab, setting, folder, cause):
    (lab.home / "repository" / ".git").mkdir(parents=True)
    (lab.home / "file").touch()
    with pytest.raises(ConfigError, match=cause):
        lab.build(**{setting: lab.home / folder})


def test_the_roots_may_not_overlap_but_may_share_a_prefix(lab):
    for inner in (lab.rlm, lab.rlm / "kept"):
        with pytest.raises(ConfigError, match="overlaps rlmArtifactRoot"):
            lab.build(artifact_root=inner)
    with pytest.raises(ConfigError, match="overlaps rlmArtifactRoot"):
        lab.build(rlm_artifact_root=lab.root / "rlm")
    assert lab.build(artifact_root=lab.home / "rlm-kept").tools


@pytest.mark.skipif(os.name == "nt", reason="Making a symlink needs a privilege.")
def test_a_root_behind_a_link_is_refused(lab):
    (lab.home / "link").symlink_to(lab.home)
    with pytest.raises(ConfigError, match="link"):
        lab.build(artifact_root=lab.home / "link" / "kept")


async def test_opening_creates_the_artifact_root_alone(lab):
    async with lab.open(rlm_artifact_root=lab.home / "absent") as desk:
        assert await desk.count() == 0
        assert await desk.find("anything") == []
    assert sorted(path.name for path in lab.home.iterdir()) == ["artifacts", "rlm"]
    assert not any(lab.root.iterdir())


def test_only_the_record_tool_needs_the_rlm_root(lab):
    assert ArtifactSettings(enabled=True, artifact_root=lab.root, resolve_tool=True).enabled
    with pytest.raises(ValidationError, match="rlmArtifactRoot"):
        ArtifactSettings(enabled=True, artifact_root=lab.root, record_tool=True)
    with pytest.raises(ValidationError, match="needs artifactRoot"):
        ArtifactSettings(enabled=True)


def test_each_tool_has_a_switch(lab):
    def names(**changes):
        return [tool.name for tool in lab.build(**changes).tools]

    assert names(resolve_tool=False) == ["memory_artifact_record"]
    assert names(record_tool=False) == ["memory_artifact_resolve"]
    assert names(enabled=False) == []


def test_importing_does_not_load_the_slow_lock_library():
    script = "import sys, dsh_artifact_memory; print({'filelock'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"
