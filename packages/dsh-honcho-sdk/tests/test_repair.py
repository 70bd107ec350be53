"""A damaged store: what `export` still gives, and what a repair makes of it."""

import asyncio
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from dsh_honcho import Filter, StorageError
from dsh_honcho_sdk import Provider, Tombstone
from dsh_honcho_sdk._store import repair, vectors
from dsh_honcho_sdk._store.database import store_id
from dsh_honcho_sdk.admin import Admin

PAGE = 4096
MOST_ROWS_IN_A_PAGE = 20


def store_of(settings):
    return settings.state_root / "memory.sqlite3"


def query(settings, sql):
    with closing(sqlite3.connect(store_of(settings))) as db:
        return db.execute(sql).fetchall()


def overwrite(settings, number, filling=bytes(PAGE)):
    # In another process, because closing the file here would release this one's locks on it.
    script = "import sys; f = open(sys.argv[1], 'r+b'); f.seek(int(sys.argv[2])); "
    script += "f.write(sys.stdin.buffer.read()); f.close()"
    command = [sys.executable, "-S", "-c", script, store_of(settings), str((number - 1) * PAGE)]
    subprocess.run(command, input=filling, check=True)


def root_page(settings, name):
    return query(settings, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")[0][0]


def page_with(settings, text):
    return store_of(settings).read_bytes().rindex(text.encode()) // PAGE + 1


async def export(provider, project="billing"):
    """Give the records, and the error that followed them."""
    records = []
    try:
        async for row in Admin(provider).export(project):
            if not isinstance(row, Tombstone):
                records.append(row)
    except StorageError as error:
        return records, error
    return records, None


async def forget(project, record):
    forgetting = Admin(project.provider).forgetting
    await forgetting.forget(await forgetting.plan(project.scope, [record.source_id]))


@pytest.fixture
async def written(settings, project_of):
    """The records of a closed store that has overflow pages, two projects and a tombstone."""
    async with Provider(settings, background=False) as provider:
        project = project_of(provider)
        await project_of(provider, "other").note("Another project's note.")
        for n in range(55):
            await project.note(
                f"Invoice {n} goes to Zürich." + " Then wait." * 1000 * (n % 29 == 1)
            )
        await forget(project, await project.note("The door is behind the fern.", key="door"))
        return (await export(provider))[0]


@pytest.mark.parametrize("kind", ["zeroed", "garbled", "truncated"])
async def test_any_page_can_be_lost(kind, written, settings, project_of):
    whole, rng = store_of(settings).read_bytes(), random.Random(6)
    tombstones, place = query(settings, "SELECT scope, source_id, trace FROM forgotten"), {}
    for record in written:
        place[record] = whole.index(record.text.encode()[:25])
    for start in range(0, len(whole), PAGE * (3 if kind == "truncated" else 1)):
        filling = bytes(PAGE) if kind == "zeroed" else rng.randbytes(PAGE)
        rest = b"" if kind == "truncated" else filling + whole[start + PAGE :]
        shutil.rmtree(settings.state_root)
        settings.state_root.mkdir()
        store_of(settings).write_bytes(damaged := whole[:start] + rest)
        async with Provider(settings, background=False) as provider:
            records, error = await export(provider)
            assert records == [record for record in written if record in records]
            if error is None:  # The page was free.
                assert records == written
                assert await Admin(provider).checkup.repair_store() is None
                continue
            assert error.code == "store_damaged"
            assert "doctor --repair" in error.next_step
            assert "Invoice" not in str(error)
            missing = set(written) - set(records)
            short = [record for record in missing if len(record.text) < 100]
            if kind == "truncated":
                assert all(place[record] >= start for record in short)
            else:
                assert all(start <= place[record] < start + PAGE for record in short)
                assert len(missing) <= MOST_ROWS_IN_A_PAGE

            salvage = await Admin(provider).checkup.repair_store()
            assert await export(provider) == (records, None)
            assert [copy.read_bytes() for copy in Admin(provider).checkup.damaged_copies()] == [
                damaged
            ]
            if kind != "truncated":
                others = (await export(provider, "other"))[0]
                # Without its part of the schema, a table cannot be shown to be whole.
                if b"CREATE TABLE" not in whole[start : start + PAGE]:
                    assert salvage.lost.get("memories", 0) == len(missing) + 1 - len(others)
                assert (
                    query(settings, "SELECT scope, source_id, trace FROM forgotten") == tombstones
                )
            for record in records[-1:]:
                found = await project_of(provider).texts(record.text[:11], limit=20)
                assert record.text[:20] in [text[:20] for text in found]
            await project_of(provider).note("Written after the repair.")


async def test_a_healthy_or_absent_store_is_left_alone(written, settings, tmp_path):
    before = store_of(settings).read_bytes()
    absent = settings.model_copy(update={"state_root": tmp_path.resolve() / "absent"})
    for each in (settings, absent):
        async with Provider(each, background=False) as provider:
            assert await Admin(provider).checkup.repair_store() is None
            assert Admin(provider).checkup.damaged_copies() == []
    assert store_of(settings).read_bytes() == before
    assert not absent.state_root.exists()


@pytest.mark.parametrize("size", [0, 1, 50])
async def test_an_emptied_store_is_damage_and_not_a_new_store(size, written, settings, project_of):
    with store_of(settings).open("r+b") as file:
        file.truncate(size)
    async with Provider(settings, background=False) as provider:
        project = project_of(provider)
        for attempt in (
            project.note("New."),
            project.texts("invoice"),
            Admin(provider).checkup.store(),
        ):
            with pytest.raises(StorageError, match="doctor --repair"):
                await attempt
        assert store_of(settings).stat().st_size == size
        assert not (await Admin(provider).checkup.repair_store()).is_complete
        await project.note("New.")


async def test_the_log_of_a_crashed_process_counts(written, settings, project_of, tmp_path):
    crashed = settings.model_copy(update={"state_root": tmp_path.resolve() / "crashed"})
    async with Provider(settings, background=False) as provider:
        late = await project_of(provider).note("Only the log has this.")
        shutil.copytree(settings.state_root, crashed.state_root)
    overwrite(crashed, 1)
    overwrite(crashed, root_page(settings, "health"))
    with store_of(crashed).with_suffix(".sqlite3-wal").open("ab") as log:
        log.write(b"half a frame" * 100)
    async with Provider(crashed, background=False) as provider:
        await Admin(provider).checkup.repair_store()
        assert await export(provider) == ([*written, late], None)


async def test_lost_project_names_are_worked_out_or_replaced(written, settings):
    for number in (1, 2, 3):  # The schema, the scopes and their index.
        overwrite(settings, number)
    async with Provider(settings, background=False) as provider:
        assert (await export(provider))[0] == written
        (name,) = (await Admin(provider).checkup.repair_store(["wrong", "billing"])).renamed
        assert await export(provider) == (written, None)
        assert [r.text for r in (await export(provider, name))[0]] == ["Another project's note."]


async def test_a_page_that_was_overwritten_with_another_hides_no_rows(written, settings):
    empty = (root_page(settings, "profiles") - 1) * PAGE
    filling = store_of(settings).read_bytes()[empty : empty + PAGE]
    overwrite(settings, root_page(settings, "memories"), filling)
    async with Provider(settings, background=False) as provider:
        assert (await export(provider))[0] == written


@pytest.mark.parametrize("version", [0, -378238589])
async def test_an_impossible_format_number_is_damage(version, written, settings):
    query(settings, f"PRAGMA user_version = {version}")
    async with Provider(settings, background=False) as provider:
        assert (await Admin(provider).checkup.repair_store()).is_complete
        assert await export(provider) == (written, None)


async def test_a_damaged_store_of_a_later_release_is_not_rewritten(written, settings):
    query(settings, "PRAGMA user_version = 99")
    store_of(settings).write_bytes(damaged := store_of(settings).read_bytes()[: 5 * PAGE])
    async with Provider(settings, background=False) as provider:
        with pytest.raises(StorageError, match="later format 99"):
            await Admin(provider).checkup.repair_store()
    assert store_of(settings).read_bytes() == damaged


async def test_a_repair_keeps_the_vectors(written, settings):
    select = "SELECT memory, start, vector FROM vectors JOIN passages USING (scope, number)"
    with closing(sqlite3.connect(store_of(settings))) as db, db:
        missing = vectors.missing(db, 7, None, 1000)
        vectors.add(db, 7, missing, [b"%d" % n for n in range(len(missing))])
    before = set(query(settings, select))
    overwrite(settings, root_page(settings, "memories"))
    async with Provider(settings, background=False) as provider:
        assert (await Admin(provider).checkup.repair_store()).is_complete
    assert set(query(settings, select)) == before != set()


@pytest.mark.parametrize("name", ["schema", "memories_by_time", "passages"])
async def test_a_provider_that_has_the_store_open_goes_on(
    name, written, settings, project_of, monkeypatch
):
    number, locked = 1 if name == "schema" else root_page(settings, name), threading.Event()
    rebuild = repair._rebuild_search_index
    monkeypatch.setattr(repair, "_rebuild_search_index", lambda db: (locked.set(), rebuild(db)))
    async with Provider(settings) as worker, Provider(settings, background=False) as provider:
        project = project_of(worker)
        await project.note("Kept from before.")
        assert await project.texts("invoice 7")
        query(settings, "PRAGMA wal_checkpoint(TRUNCATE)")
        overwrite(settings, number)
        repairing = asyncio.create_task(Admin(provider).checkup.repair_store())
        assert await asyncio.to_thread(locked.wait, 30)
        await project.note("Written during the repair.")
        assert (await repairing).is_complete
        assert await project.texts("repair") == ["Written during the repair."]
        assert (await project.texts("invoice 7"))[0] == written[7].text
        assert len((await export(provider))[0]) == len(written) + 2


@pytest.mark.parametrize("step", ["_open_damaged", "_salvage", "_rebuild_search_index"])
async def test_a_repair_that_is_killed_can_be_repeated(step, written, settings):
    overwrite(settings, 1)
    script = (
        "import os, pathlib, sys; from dsh_honcho_sdk._store import repair; "
        f"repair.{step} = lambda *_: os._exit(9); "
        "repair.rebuild(pathlib.Path(sys.argv[1]), repair.Owner('dsh', 'user', []))"
    )
    killed = await asyncio.create_subprocess_exec(sys.executable, "-c", script, store_of(settings))
    assert await killed.wait() == 9
    async with Provider(settings, background=False) as provider:
        assert (await Admin(provider).checkup.repair_store()).is_complete
        assert await export(provider) == (written, None)


async def test_the_mirror_brings_back_what_a_repair_has_lost(connect, honcho_settings):
    async with connect(background=False) as project:
        for n in range(30):
            await project.note(f"Invoice {n} goes to Zürich.")
        await Admin(project.provider).deliveries.flush()
        await Admin(project.provider).deliveries.refresh(project.scope)
    overwrite(honcho_settings(), page_with(honcho_settings(), "Invoice 29 "))
    async with connect(background=False) as project:
        assert (await Admin(project.provider).checkup.repair_store()).lost["memories"]
        assert query(honcho_settings(), "SELECT sum(delivered) FROM deliveries") == [(30,)]
        await Admin(project.provider).deliveries.refresh(project.scope)
        assert len(await project.provider.history(project.scope, Filter())) == 30


async def read_store_id(settings):
    async with Provider(settings, background=False) as provider:
        return await provider.parts.local.database.read(store_id)


async def test_the_store_id_lasts_as_long_as_the_store(written, settings, project_of):
    first = await read_store_id(settings)
    assert first
    assert await read_store_id(settings) == first
    store_of(settings).unlink()
    assert await read_store_id(settings) is None
    async with Provider(settings, background=False) as provider:
        await project_of(provider).note("A new store.")
    assert await read_store_id(settings) not in (None, first)


@pytest.mark.parametrize(
    ("damaged", "changes"), [("memories_by_time", False), ("store", True), (None, True)]
)
async def test_a_repair_changes_the_store_id_if_it_loses_rows(damaged, changes, written, settings):
    before = await read_store_id(settings)
    page = root_page(settings, damaged) if damaged else page_with(settings, "Invoice 54 goes")
    overwrite(settings, page)
    async with Provider(settings, background=False) as provider:
        assert await Admin(provider).checkup.repair_store()
    after = await read_store_id(settings)
    assert after
    assert (after != before) == changes
