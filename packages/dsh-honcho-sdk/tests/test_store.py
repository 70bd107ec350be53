import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dsh_honcho import Filter, InputError, Part, StorageError
from dsh_honcho_sdk import Provider

WRITER = """
import asyncio, sys
from dsh_honcho import Draft, Part, Scope
from dsh_honcho_sdk import Provider, ProviderSettings

async def main(root, name, count):
    async with Provider(ProviderSettings(state_root=root, embedding_model="")) as provider:
        for n in range(int(count)):
            note = Part("note", f"invoice {name}x{n}")
            await provider.write(Draft(Scope("dsh", "user", "billing"), name, (note,)))
            print(note.text, flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


def start_writer(settings, name, count):
    command = [sys.executable, "-c", WRITER, settings.state_root, name, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


async def stored(project):
    records = await project.provider.history(project.scope, Filter(), 10**6)
    return [record.text for record in records]


async def test_reading_creates_nothing(project, settings):
    assert await project.texts("invoice") == []
    assert (await project.provider.status(project.scope)).memories == 0
    assert not settings.state_root.exists()


async def test_processes_create_and_share_one_store(project, settings):
    assert await project.texts("invoice") == []
    writers = [start_writer(settings, name, 50) for name in "abcd"]
    written = [line for writer in writers for line in writer.communicate()[0].splitlines()]
    assert len(written) == 200
    assert sorted(await stored(project)) == sorted(written)
    assert await project.texts("cx49") == ["invoice cx49"]


async def test_a_kill_loses_nothing_that_was_acknowledged(project, settings):
    with start_writer(settings, "a", 10**6) as writer:
        written = [writer.stdout.readline().strip() for _ in range(100)]
        writer.kill()
    assert set(written) <= set(await stored(project))


async def test_concurrent_calls_all_land(project):
    await asyncio.gather(*(project.note(f"invoice {n}") for n in range(50)))
    assert len(await project.texts("invoice", limit=60)) == 50


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes")
async def test_files_are_for_their_owner_alone(project, settings):
    await project.note("invoice")
    paths = [settings.state_root, *settings.state_root.iterdir()]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}


async def test_a_newer_format_is_refused_and_left_alone(settings, project_of):
    settings.state_root.mkdir()
    file = settings.state_root / "memory.sqlite3"
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    async with Provider(settings) as provider:
        with pytest.raises(StorageError, match="format 99"):
            await project_of(provider).note("invoice")
    assert file.read_bytes() == before


async def test_a_damaged_store_is_an_error_not_an_empty_result(project, settings):
    settings.state_root.mkdir()
    (settings.state_root / "memory.sqlite3").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError) as failure:
        await project.texts("invoice")
    assert failure.value.code == "store_damaged"


async def test_a_correction_must_name_a_memory_of_its_own_project(project, project_of):
    theirs = await project_of(project.provider, "other").note("invoice")
    with pytest.raises(InputError) as refusal:
        await project.write(Part("correction", "no", supersedes=theirs.source_id))
    assert refusal.value.code == "unknown_source_id"


async def test_a_replaced_note_stays_in_the_history(project):
    old = await project.note("We use npm.")
    await project.write(Part("correction", "We use pnpm.", supersedes=old.source_id))
    assert await project.texts("npm") == ["We use pnpm."]
    assert await stored(project) == ["We use pnpm.", "We use npm."]


@pytest.mark.parametrize(("key", "kept"), [("test", True), ("test" + "9x" * 8, False)])
async def test_the_key_is_redacted_but_a_placeholder_is_not(settings, project_of, key, kept):
    async with Provider(settings, environ={"HONCHO_API_KEY": key}) as provider:
        record = await project_of(provider).note(f"Run the latest {key} now.")
    assert (key in record.text) == kept
