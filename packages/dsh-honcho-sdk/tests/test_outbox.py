"""The outbox's files: whole, private, and of use after a crash or damage."""

import json
import stat
import sys

import pytest

from dsh_honcho import DshHonchoError, Filter
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import StandInHoncho


@pytest.fixture
async def project(connect):
    async with connect(background=False) as project:
        yield project


@pytest.fixture
def root(honcho_settings):
    return honcho_settings().state_root


@pytest.fixture
def file_of(root):
    return lambda record, folder="pending": root / "outbox" / folder / f"{record.delivery_id}.json"


def texts(honcho):
    return [message["content"] for message in honcho.messages()]


async def flush(project):
    """Deliver, and give the state and code of what is left."""
    await Admin(project.provider).deliveries.flush()
    return [(row.state, row.code) for row in await Admin(project.provider).deliveries.undelivered()]


async def kept(project):
    return [record.text for record in await project.provider.history(project.scope, Filter())]


@pytest.fixture
def crash(connect, honcho_settings, root):
    """Leave a note's file in the outbox, as a crash before the store's commit does."""

    async def crashed(text, **draft):
        async with connect("elsewhere", background=False) as project:
            name = f"{(await project.note(text, **draft)).delivery_id}.json"
        pending = root / "outbox" / "pending"
        pending.mkdir(parents=True, exist_ok=True)
        source = honcho_settings("elsewhere").state_root / "outbox" / "pending" / name
        return source.rename(pending / name)

    return crashed


async def test_a_turn_is_one_private_file_until_it_is_delivered(project, file_of):
    path = file_of(await project.turn("Which port?", "Port 8443."))
    assert list(path.parent.iterdir()) == [path]
    content = json.loads(path.read_bytes())
    assert content["format"] == "deepseek-honcho/v1"
    assert [record["text"] for record in content["records"]] == ["Which port?", "Port 8443."]
    if sys.platform != "win32":
        modes = [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:3])]
        assert modes == [0o600, 0o700, 0o700, 0o700]
    assert await flush(project) == []
    assert not path.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Making a link needs a privilege.")
async def test_an_unsafe_state_root_is_refused(connect, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    for unsafe in ("relative", tmp_path.anchor, tmp_path / "link" / "state"):
        with pytest.raises((DshHonchoError, ValueError), match=r"absolute|root|link"):
            async with connect(state_root=unsafe):
                pass


async def test_a_replay_is_delivered_once(project, honcho):
    for _ in range(2):
        await project.note("one", "one", key="turn-1")
        assert await flush(project) == []
    assert texts(honcho) == ["one"]


async def test_a_crash_before_the_stores_commit_heals(crash, project, honcho):
    await crash("one")
    assert await kept(project) == ["one"]
    assert await flush(project) == []
    assert texts(honcho) == ["one"]


async def test_a_crash_before_a_delivered_file_is_removed_heals(project, honcho, file_of):
    path = file_of(await project.note("one"))
    content = path.read_bytes()
    await flush(project)
    path.write_bytes(content)
    assert await flush(project) == []
    assert texts(honcho) == ["one"]


async def test_a_replay_over_the_damaged_file_of_a_crash_is_not_lost(crash, project, honcho):
    (await crash("one", key="turn-1")).write_bytes(b"")
    await project.note("one", key="turn-1")
    await flush(project)
    assert texts(honcho) == await kept(project) == ["one"]


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda whole: b"", "invalid_delivery"),
        (lambda whole: whole[:90], "invalid_delivery"),
        (lambda whole: b"\xff" * 2**21, "invalid_delivery"),
        (lambda whole: whole.replace(b'"two"', b'"six"'), "inconsistent_delivery"),
    ],
    ids=["empty", "cut short", "huge", "altered"],
)
@pytest.mark.parametrize("local_store", [True, False])
async def test_a_damaged_file_is_set_aside_and_made_anew_from_the_store(
    connect, honcho, file_of, damage, code, local_store
):
    async with connect(background=False, local_store=local_store) as project:
        record = await project.note("one", "two")
        await project.note("three")
        damaged = damage(file_of(record).read_bytes())
        file_of(record).write_bytes(damaged)
        assert await flush(project) == [("dead-letter", code)]
    assert file_of(record, "dead-letter").read_bytes() == damaged
    assert texts(honcho) == (["one", "two", "three"] if local_store else ["one", "three"])


async def test_an_unknown_format_is_refused_by_name_and_never_rewritten(project, honcho, file_of):
    record = await project.note("one")
    await project.note("two")
    newer = file_of(record).read_bytes().replace(b"deepseek-honcho/v1", b"deepseek-honcho/v9")
    file_of(record).write_bytes(newer)
    for _ in range(2):
        assert await flush(project) == [("dead-letter", "unknown_format")]
        assert file_of(record, "dead-letter").read_bytes() == newer
        await Admin(project.provider).deliveries.retry([record.delivery_id[:8]])
    assert texts(honcho) == ["two"]


async def test_a_stray_folder_blocks_nothing(project, honcho, file_of):
    file_of(await project.note("one")).with_name("stray.json").mkdir()
    assert await flush(project) == [("dead-letter", "invalid_delivery")]
    assert texts(honcho) == ["one"]


@pytest.mark.parametrize("moved", ["server", "workspace"])
async def test_a_delivery_goes_elsewhere_only_if_the_operator_says_so(
    project, connect, honcho, moved
):
    await project.note("one")
    with StandInHoncho(["dsh"], key=honcho.key) as other:
        honcho.create("second")
        change = {"base_url": other.url} if moved == "server" else {"workspace_id": "second"}
        async with connect(**change) as changed:
            assert await flush(changed) == [("pending", None)]
            assert honcho.requests == other.requests == []
            assert "--redirect" in (await changed.provider.status(changed.scope)).next_step
            assert await Admin(changed.provider).deliveries.redirect() == 1
            assert await flush(changed) == []
    assert honcho.messages("dsh") == []
    assert texts(other if moved == "server" else honcho) == ["one"]


async def test_without_a_local_store_no_text_stays_on_disk(connect, honcho, root):
    async with connect(local_store=False, background=False) as project:
        await project.turn("Where is the zeppelin?", "The zeppelin is in hangar four.")
        (root / "outbox" / "pending" / ".crashed.tmp").write_bytes(b"Half a zeppelin")
        assert await flush(project) == []
        assert await project.texts("zeppelin hangar")
        files = [path for path in root.rglob("*") if path.is_file()]
        assert not [path.name for path in files if b"zeppelin" in path.read_bytes()]
    assert len(honcho.messages()) == 2
