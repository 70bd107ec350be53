import hashlib
import os
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from dsh_artifact_memory import _exports, _objects, _safe_open
from dsh_honcho import InputError, StorageError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="It needs symlinks and FIFOs.")


@pytest.fixture(params=[True, False], ids=["descriptors", "paths"])
def maze(request, lab, monkeypatch):
    """Surround two files that may be recorded with every kind that may not."""
    monkeypatch.setattr(_safe_open, "_HAS_DIR_FD", request.param)
    exports, session = lab.exports, lab.exports.parent
    (exports / "sub").mkdir()
    for path in (exports / "data", exports / "sub" / "data"):
        path.write_bytes(b"own")
    for folder in ("", "exports-old", "snapshots", "../tuesday/exports", "../monday2/exports"):
        (session / folder).mkdir(parents=True, exist_ok=True)
        (session / folder / "data").write_bytes(b"private")
    (exports / "link").symlink_to(session / "data")
    (exports / "inner-link").symlink_to(exports / "data")
    (exports / "door").symlink_to(session)
    os.link(session / "snapshots" / "data", exports / "hard")
    os.mkfifo(exports / "fifo")


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("{sessions}/tuesday/exports/data", "source_outside_exports"),
        ("{sessions}/monday2/exports/data", "source_outside_exports"),
        ("{sessions}/monday/exports-old/data", "source_outside_exports"),
        ("{sessions}/monday/snapshots/data", "source_outside_exports"),
        ("../data", "source_outside_exports"),
        ("sub/../data", "source_outside_exports"),
        *[(name, "unsafe_source") for name in ("link", "inner-link", "door/data", "hard")],
        *[(name, "unsafe_source") for name in ("fifo", "sub", ".")],
        *[(name, "source_not_found") for name in ("absent", "fifo/data", "da\0ta")],
        ("x" * 1000, "source_unreadable"),
    ],
    ids=lambda value: ascii(value[:40]),
)
async def test_a_refusal_names_the_exports_folder(lab, desk, maze, path, code):
    with pytest.raises(InputError) as caught:
        await desk.record(source_path=path.format(sessions=lab.rlm / "sessions"))
    assert caught.value.code == code
    assert str(lab.exports) in str(caught.value)
    assert lab.kept() == []


async def test_a_path_may_be_absolute_or_relative(lab, desk, maze):
    for path in ("data", "./sub/data", str(lab.exports / "data")):
        recorded = await desk.record(source_path=path)
        assert recorded["sha256"] == hashlib.sha256(b"own").hexdigest()


STEPS = ["..", ".", "", "sub", "data", "link", "door", "hard", "fifo", "exports", "exports-old"]


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=400,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(-1, 3), st.lists(st.sampled_from([*STEPS, "monday", "tuesday"]), max_size=5))
@example(-1, ["sub"])
def test_no_path_opens_a_file_from_outside(lab, maze, level, steps):
    start = [str([lab.exports, *lab.exports.parents][level])] if level >= 0 else []
    try:
        with _exports.open_export(lab.rlm, "monday", "/".join([*start, *steps, "data"])) as export:
            content = export.file.read()
    except InputError:
        content = None
    assert content in (b"own", None)


@pytest.mark.parametrize("level", ["exports", "monday", "sessions"])
async def test_a_link_above_the_file_is_refused(lab, desk, level):
    (folder,) = lab.rlm.rglob(level)
    folder.symlink_to(folder.rename(lab.home / "moved"))
    with pytest.raises(InputError, match="link"):
        await desk.record()


@pytest.mark.parametrize("session", ["..", "monday/../monday", "a b"])
async def test_a_session_id_is_never_a_path(lab, desk, session):
    with pytest.raises(InputError, match="no exports folder"):
        await desk.record(caller=replace(lab.caller, session=session))


@pytest.mark.parametrize("change", ["rewrite", "grow", "shrink", "swap", "link"])
async def test_a_file_that_changes_while_it_is_read_is_refused(lab, desk, monkeypatch, change):
    path, other = lab.exports / "data", lab.exports / "other"
    content = bytes(3 * 1024 * 1024)
    path.write_bytes(content)
    os.utime(path, (1, 1))
    changes = {
        "rewrite": lambda: path.write_bytes(b"x" * len(content)),
        "grow": lambda: path.write_bytes(content * 2),
        "shrink": lambda: path.write_bytes(b"x"),
        "swap": lambda: (other.write_bytes(content), other.replace(path)),
        "link": lambda: os.link(path, other),
    }
    between_chunks = [changes[change], lambda: None]
    monkeypatch.setattr(
        _objects, "raise_if_cancelled", lambda: between_chunks and between_chunks.pop()()
    )
    with pytest.raises(InputError, match="changed while it was read"):
        await desk.record(source_path="data")
    assert lab.kept() == []


@pytest.mark.parametrize("folder", ["objects", "cards", "tmp"])
async def test_nothing_is_written_through_a_link(lab, desk, folder):
    (lab.home / "outside").mkdir()
    lab.project.mkdir(parents=True)
    (lab.project / folder).symlink_to(lab.home / "outside")
    with pytest.raises(StorageError, match="link"):
        await desk.record()
    assert not any((lab.home / "outside").iterdir())


async def test_an_object_behind_a_link_is_not_resolved(lab, desk):
    recorded = await desk.record()
    folder = lab.object_file(recorded).parent
    folder.symlink_to(folder.rename(lab.home / "outside"))
    with pytest.raises(StorageError, match="damaged"):
        await desk.resolve(recorded)
