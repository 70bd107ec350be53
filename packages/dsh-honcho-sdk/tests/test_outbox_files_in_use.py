"""Windows refuses to open, move or remove a file while another process holds it."""

import errno
from pathlib import Path
from types import SimpleNamespace

import pytest

from dsh_honcho import Admission, Draft, Identity, Part, Scope, _files
from dsh_honcho_sdk._honcho.delivery.files import Folder


@pytest.mark.parametrize("method", ["read_bytes", "replace", "unlink"])
def test_a_file_that_is_briefly_in_use_is_waited_for(tmp_path, monkeypatch, method):
    pending, dead = Folder(tmp_path / "pending"), Folder(tmp_path / "dead")
    draft = Draft(Scope("w", "user", "p"), "s", (Part("note", "The port is 5433."),), key="k")
    (record,) = Admission(Identity()).admit(draft).records
    pending.put("destination", (record,))
    real, refusals = getattr(Path, method), [PermissionError(errno.EACCES, "In use")] * 2

    def in_use(*args, **kwargs):
        if refusals:
            raise refusals.pop()
        return real(*args, **kwargs)

    monkeypatch.setattr(_files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, method, in_use)
    pending.move(record.delivery_id, dead)
    assert dead.read(record.delivery_id).records[0].text == record.text
    dead.remove(record.delivery_id)
    assert (refusals, pending.ids(), dead.ids()) == ([], set(), set())
