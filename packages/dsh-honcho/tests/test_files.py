import os
import sys
from pathlib import Path

import pytest

from dsh_honcho import ConfigError, check_root, file_lock, make_private_folder, publish

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and symlinks")


@posix
def test_state_is_for_its_owner_alone(tmp_path):
    make_private_folder(tmp_path / "a" / "b")
    publish(tmp_path / "a" / "b" / "file", b"text")
    modes = [path.stat().st_mode & 0o777 for path in sorted(tmp_path.rglob("*"))]
    assert modes == [0o700, 0o700, 0o600]


def test_a_failed_publish_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    publish(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        publish(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@posix
@pytest.mark.parametrize(
    ("root", "cause"),
    [
        ("relative", "absolute"),
        ("/", "filesystem root"),
        ("{}/link/state", "the link"),
        ("{}/file/state", "not a folder"),
        ("{}/../state", "without '..'"),
    ],
)
def test_an_unsafe_root_is_refused_with_its_cause(tmp_path, root, cause):
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match=cause):
        check_root("stateRoot", Path(root.format(tmp_path)))


def test_a_lock_admits_one_holder(tmp_path):
    with file_lock(tmp_path / "lock"), pytest.raises(TimeoutError):
        file_lock(tmp_path / "lock").acquire(blocking=False)
