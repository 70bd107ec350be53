"""`memory_search` opens an id and filters by date, on the real provider."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from dsh_honcho import Draft, InputError, Part
from dsh_honcho_bundle import open_memory
from dsh_honcho_sdk.testing import StandInHoncho

START = datetime(2026, 3, 6, 12, tzinfo=UTC)
LONG_REPLY = "".join(f"Step {n} of the migration is done.\n" for n in range(250)).strip()


@pytest.fixture(params=[False, True], ids=["plain", "artifacts"])
async def memory(config_file, home, request):
    """One session with a turn on each of seven days, and another session that runs beside it."""
    tables = f"[artifactMemory]\nenabled = true\nartifactRoot = '{home / 'artifacts'}'\n"
    tables += f"rlmArtifactRoot = '{home / 'rlm'}'\n"
    async with open_memory(config_file(tables=tables if request.param else "")) as memory:
        for day in range(7):
            await memory.session("past", project="billing").capture(
                user=f"Migrate table t{day}.",
                assistant=LONG_REPLY if day in (3, 4) else f"Migrated t{day}.",
                created_at=START + timedelta(day),
            )
        await memory.session("beside", project="billing").capture(
            user="Lunch?", assistant="Noodles.", created_at=START + timedelta(3, hours=11.5)
        )
        yield memory


async def search(memory, project="billing", **arguments):
    return (await memory.session("now", project=project).call("memory_search", arguments))["items"]


async def test_an_id_opens_the_whole_exchange_among_its_neighbours(memory):
    found = (await search(memory, query="t3"))[0]
    assert f"id {found['id']}]" in await memory.session("new", project="billing").recall("table t3")
    items = await search(memory, id=found["id"])
    assert items == await search(memory, id=found["source_id"])
    assert [item["text"] for item in items[::2]] == [f"Migrate table t{n}." for n in range(1, 6)]
    assert [item["text"] for item in items if "opened" in item] == [found["text"], LONG_REPLY]
    (cut,) = [item for item in items if "truncated" in item]
    assert (await search(memory, id=cut["id"]))[5]["text"] == LONG_REPLY


async def test_a_short_id_is_corrected_and_opens_with_its_last_correction(memory):
    session, wrong = memory.session("now", project="billing"), (await search(memory, query="t0"))[0]
    fix = wrong
    for text in ("It was skipped.", "It was dropped."):
        arguments = {"correction": text, "supersedes": fix["source_id"][:8]}
        fix = await session.call("memory_correct", arguments)
    first, *_, last = await search(memory, id=wrong["id"])
    assert (first["corrected_by"], last["text"]) == (fix["source_id"], "It was dropped.")


async def test_an_opened_exchange_stays_within_the_limit(memory):
    await memory.session("past", project="billing").capture(
        user="huge " * 4000, assistant="reply " * 4000
    )
    items = await search(memory, id=(await search(memory, query="huge"))[0]["id"])
    assert 15_000 < sum(len(item["text"]) for item in items) <= 16_000
    assert all(item["text"] for item in items)


async def test_an_id_must_name_one_memory_of_this_project(memory):
    session = memory.session("now", project="billing")
    for id_ in ("row-10", "row-21", "row-22"):
        note = Part("note", "Imported.", source_id=id_)
        await memory.provider.write(Draft(session.caller.scope, "imported", (note,)))
    known = (await search(memory, query="t3"))[0]["id"]
    for project, id_, code in (
        ("other", known, "unknown_source_id"),
        ("billing", "\ud83d%", "unknown_source_id"),
        ("billing", "row-2", "ambiguous_id"),
    ):
        with pytest.raises(InputError) as refusal:
            await search(memory, project, id=id_)
        assert refusal.value.code == code
    with pytest.raises(InputError, match="No memory"):
        await session.call("memory_correct", {"correction": "No.", "supersedes": "row-1"})


@pytest.fixture
def in_shanghai():
    if not hasattr(time, "tzset"):
        pytest.skip("The time zone cannot be changed on this platform.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CST-8")
        time.tzset()
        yield
    time.tzset()


async def test_dates_are_whole_days_in_the_users_time_zone(memory, in_shanghai):
    listed = await search(memory, since="2026-03-10", until="2026-03-10")
    assert [item["text"][:10] for item in listed] == [
        "Migrate ta",
        "Step 0 of ",
        "Lunch?",
        "Noodles.",
    ]
    assert listed[-1]["created_at"] == "2026-03-10T07:30:00+08:00"
    assert await search(memory, query="lunch", until="2026-03-09") == []
    assert await search(memory, query="lunch", until="2026-03-09T23:45Z")


async def test_without_a_local_store_only_a_query_works(config_file):
    with StandInHoncho(workspaces=["dsh"]) as honcho:
        provider = f"baseURL = '{honcho.url}'\napiKeyEnv = ''\nlocalStore = false\n"
        provider += "workspaceId = 'dsh'\nuserPeerId = 'user'"
        async with open_memory(config_file(provider)) as memory:
            session = memory.session("past", project="billing")
            await session.call("memory_record", {"note": "Staging is in Oslo."})
            (note,) = await search(memory, query="staging", since="today")
            for arguments in ({"id": note["id"]}, {"since": "today"}):
                with pytest.raises(InputError, match="local store"):
                    await search(memory, **arguments)
            fix = {"correction": "Staging is in Bergen."}
            with pytest.raises(InputError, match="localStore"):
                await session.call("memory_correct", fix | {"supersedes": note["id"]})
            assert await session.call("memory_correct", fix | {"supersedes": note["source_id"]})
