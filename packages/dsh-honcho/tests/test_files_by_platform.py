"""File primitives on Windows and macOS. The calls of those systems are simulated."""

import errno
import os
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

from dsh_honcho import EventLog, Projects, _files, publish


@pytest.fixture
def deny(monkeypatch):
    """`deny(method, times)` makes a method of `Path` fail as on Windows when a file is in use."""
    monkeypatch.setattr(_files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(_files, "time", SimpleNamespace(sleep=lambda _: None))

    def patch(method, times):
        real, refusals = getattr(Path, method), iter(range(times))

        def refusing(*arguments):
            if next(refusals, None) is not None:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*arguments)

        monkeypatch.setattr(Path, method, refusing)

    return patch


def test_publish_waits_for_a_reader_on_windows(deny, tmp_path):
    deny("replace", 10)
    publish(tmp_path / "file", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"


def test_publish_gives_up_and_leaves_the_file_as_it_was(deny, tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    deny("replace", 1000)
    with pytest.raises(PermissionError):
        publish(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_events_are_read_while_windows_replaces_their_file(deny, tmp_path):
    EventLog(tmp_path).emit("started", {})
    deny("read_bytes", 10)
    assert [event["type"] for event in EventLog(tmp_path).read()] == ["started"]


def test_projects_are_read_while_windows_replaces_their_file(deny, tmp_path):
    projects = Projects(tmp_path / "state")
    project = projects.resolve(tmp_path)
    deny("read_bytes", 10)
    assert projects.resolve(tmp_path) == project


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot open a folder.")
@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_flushes_the_drive_for_the_file_and_its_folder(is_supported, tmp_path, monkeypatch):
    calls = []

    def note(call, descriptor):
        calls.append((call, "folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "file"))

    def fcntl(descriptor, command):
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        note(command, descriptor)

    monkeypatch.setattr(_files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(_files, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="F_FULLFSYNC"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: note("fsync", descriptor))
    publish(tmp_path / "file", b"new")
    call = "F_FULLFSYNC" if is_supported else "fsync"
    assert calls == [(call, "file"), (call, "folder")]
