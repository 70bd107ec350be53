"""Forgetting reaches other machines through Honcho, and `--remote` reaches Honcho itself."""

import asyncio
import itertools
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from dsh_honcho import Draft, Filter, Part, Query, UnavailableError
from dsh_honcho_sdk.testing import Fault

SECRET = "The vault opens with quetzal-marmalade."


@pytest.fixture
async def laptop(connect):
    async with connect("laptop", background=False) as project:
        yield project


@pytest.fixture
async def desktop(connect):
    async with connect("desktop", background=False) as project:
        yield project


async def forget(project, *records, remote=False):
    forgetting = project.provider.forgetting
    plan = await forgetting.plan(project.scope, [r.source_id for r in records], remote=remote)
    await forgetting.forget(plan)
    if remote:
        await forgetting.purge(plan)
    return plan


async def sync(project, *, upload=False):
    await project.provider.deliveries.pull(project.scope)
    if upload:
        await project.provider.deliveries.upload(project.scope)
    assert await project.provider.deliveries.flush() == 0


async def held(project):
    return sorted(r.text for r in await project.provider.history(project.scope, Filter(), 999))


def holding(root):
    return [file for file in root.rglob("*") if file.is_file() and b"quetzal" in file.read_bytes()]


def active_texts(honcho):
    sessions = honcho.workspaces["dsh"].sessions.values()
    return sorted(m["content"] for each in sessions if each.is_active for m in each.messages)


async def test_a_running_machine_erases_its_copy(laptop, connect, honcho, tmp_path, until):
    turn = await laptop.turn(SECRET, "I have the quetzal phrase.")
    await laptop.note("The vault is cold.")
    await sync(laptop)
    async with connect("desktop", mirror_interval_ms=100) as desktop:

        async def recalled():
            found = await desktop.provider.search(desktop.scope, Query("vault", purpose="prompt"))
            return "quetzal" in repr(found)

        async def gone():
            return not (holding(tmp_path / "desktop") or await recalled())

        await until(recalled)
        honcho.requests.clear()
        await forget(laptop, turn)
        await sync(laptop)
        await until(gone)
        assert await held(desktop) == ["The vault is cold."]
    assert not any(b"quetzal" in request.raw for request in honcho.requests)
    assert len(honcho.messages()) == 3  # No message that a mirror could take for a memory.


@pytest.mark.parametrize("local_store", [True, False])
async def test_a_new_machine_never_shows_it(laptop, connect, tmp_path, local_store):
    note = await laptop.note(SECRET)
    await laptop.note("The vault is cold.")
    await sync(laptop)
    await forget(laptop, note)
    await sync(laptop)
    async with connect("new", background=False, local_store=local_store) as new:
        for _ in range(2):
            found = await new.provider.search(new.scope, Query("vault", purpose="question"))
            assert [hit.text for hit in found.hits] == ["The vault is cold."]
            assert found.user_context is None
    assert not holding(tmp_path)


async def test_a_copy_that_is_uploaded_later_is_forgotten_too(laptop, desktop):
    draft = {"key": "1", "local": True, "created_at": datetime(2026, 3, 5, tzinfo=UTC)}
    note, _ = await laptop.note(SECRET, **draft), await desktop.note(SECRET, **draft)
    await forget(laptop, note)
    await sync(desktop, upload=True)
    await sync(laptop)
    await sync(desktop)
    assert await held(laptop) == await held(desktop) == []


async def test_tombstones_wait_out_an_outage_and_a_wipe(laptop, desktop, honcho):
    note = await laptop.note(SECRET)
    await sync(laptop)
    await sync(desktop)
    honcho.fault = lambda _: Fault.status(401)
    await forget(laptop, note)
    assert await laptop.provider.deliveries.flush() == 1
    assert (await laptop.provider.status(laptop.scope)).pending_deliveries == 1
    honcho.fault = None
    await sync(laptop)
    honcho.workspaces["dsh"].sessions.clear()
    await sync(laptop, upload=True)
    await sync(desktop, upload=True)
    assert (await held(desktop), active_texts(honcho)) == ([], [])


@pytest.mark.parametrize("arrives", ["first", "last"])
async def test_a_turn_under_two_machines_ids_is_one_memory(laptop, desktop, arrives):
    """The laptop adopted it from earlier ids, and the desktop imported it under the new ones."""
    earlier = replace(laptop.scope, human="before")
    turn = Part("user", SECRET), Part("assistant", "Noted.")
    draft = Draft(earlier, "main", turn, "turn-1", datetime(2026, 3, 5, 9, 30, tzinfo=UTC))
    prompt = (await laptop.provider.write(draft)).records[0]
    await laptop.provider.peers.adopt(earlier)
    await sync(laptop, upload=True)
    for _ in range(2):
        if arrives == "first":
            await sync(desktop)
        intake = desktop.provider.archive.intake(pytest.fail)
        await intake.add(replace(draft, scope=desktop.scope))
        await intake.flush()
        await sync(desktop, upload=True)
        assert await held(desktop) == ["Noted.", SECRET]
    await forget(desktop, prompt)
    await sync(desktop)
    await sync(laptop)
    assert await held(desktop) == await held(laptop) == []


async def test_an_id_is_found_on_a_server_whose_search_misses_it(connect, honcho):
    async with connect(background=False, local_store=False) as project:
        turn = await project.turn(SECRET, "Noted.", session="old")
        await project.note("Something else.")
        await sync(project)
        honcho.fault = lambda r: (
            r.body.update(filters={"peer_id": "-"}) if "limit" in r.body else None
        )
        assert [r.text for r in (await forget(project, turn)).records] == [SECRET, "Noted."]


@pytest.mark.parametrize("local_store", [True, False])
async def test_remote_replaces_the_session(connect, desktop, honcho, local_store):
    async with connect("laptop", background=False, local_store=local_store) as laptop:
        note = await laptop.note(SECRET)
        await laptop.turn("Question <|endoftext|>", "Answer")
        await laptop.note("Elsewhere.", session="another")
        await sync(laptop)
        await desktop.note("From the desktop.")
        await sync(desktop)
        before = {m["content"]: m for m in honcho.messages()}

        (purge,) = (await forget(laptop, note, remote=True)).purges
        assert (purge.forgotten, purge.kept) == (1, 3)
        assert purge.honcho_session == before[SECRET]["session_id"]
        await laptop.note("Before the purge.")
        await desktop.note("Before the purge, from the desktop.")
        await sync(laptop)
        await sync(desktop)
        honcho.purge()
        await sync(laptop, upload=True)
        await sync(desktop, upload=True)
        assert not (await forget(laptop, remote=True)).purges
        found = await laptop.provider.search(laptop.scope, Query("desktop", purpose="question"))

    expected = sorted(
        {*before, "Before the purge.", "Before the purge, from the desktop."} - {SECRET}
    )
    assert active_texts(honcho) == expected
    assert len(await held(desktop)) == len(expected)
    assert (await desktop.provider.status(desktop.scope)).details["memories_lost_in_honcho"] == 0
    for message in honcho.messages():
        if old := before.get(message["content"]):
            assert all(message[key] == old[key] for key in ("metadata", "peer_id", "created_at"))
    assert "From the desktop." in found.user_context
    assert "Answer" not in found.user_context


async def test_remote_reaches_what_was_forgotten_earlier(laptop, desktop, honcho):
    note = await laptop.note("Kept.", SECRET)
    await sync(laptop)
    await forget(laptop, note)
    await sync(laptop)
    assert len((await forget(desktop, remote=True)).purges) == 1
    assert active_texts(honcho) == ["Kept."]


async def test_remote_keeps_a_message_that_arrives_during_it(laptop, honcho):
    def write_at_the_last_moment(request):
        if request.route == "delete_session":
            session = honcho.workspaces["dsh"].sessions[request.ids["session"]]
            late = {"content": "By another tool.", "id": "late", "metadata": {}}
            session.messages.append(session.messages[0] | late)

    note = await laptop.note(SECRET)
    await sync(laptop)
    honcho.fault = write_at_the_last_moment
    await forget(laptop, note, remote=True)
    assert active_texts(honcho) == ["By another tool."]


@pytest.mark.parametrize("takes_effect", [True, False])
async def test_remote_loses_nothing_wherever_it_is_stopped(connect, honcho, takes_effect):
    """With no local copy, only Honcho has the others. Each run stops at one more request."""
    async with connect(background=False, local_store=False) as project:
        forgetting = project.provider.forgetting
        for stop_at in itertools.count():
            project.scope = replace(project.scope, project=f"p{stop_at}")
            honcho.workspaces["dsh"].sessions.clear()
            note = await project.note("One.", "Two.", SECRET, session=f"s{stop_at}")
            await sync(project)
            plan = await forgetting.plan(project.scope, [note.source_id], remote=True)
            await forgetting.forget(plan)
            faults = iter([*[None] * stop_at, Fault.status(503, commit=takes_effect)])
            honcho.fault = lambda _: next(faults, None)  # noqa: B023
            (outcome,) = await asyncio.gather(forgetting.purge(plan), return_exceptions=True)
            honcho.fault = None
            honcho.purge()
            assert {"One.", "Two."} <= set(active_texts(honcho))
            await forget(project, remote=True)
            assert active_texts(honcho) == ["One.", "Two."]
            if outcome is None:
                break
    assert stop_at > 8


@pytest.mark.parametrize("status", [413, 500])
async def test_a_refused_tombstone_holds_up_no_memory(laptop, desktop, honcho, status):
    note = await laptop.note(SECRET)
    await sync(laptop)
    honcho.fault = lambda request: Fault.status(status) if b'"tombstones":' in request.raw else None
    await forget(laptop, note)
    await laptop.note("New.", session="later")
    assert await laptop.provider.deliveries.flush() == 1
    assert "New." in [message["content"] for message in honcho.messages()]
    honcho.fault = lambda request: None
    await sync(laptop)
    await sync(desktop)
    assert await held(desktop) == ["New."]


async def test_another_import_with_the_same_id_stays(laptop, desktop):
    note = await laptop.write(Part("note", SECRET, source_id="1"))
    await desktop.write(Part("note", "Unrelated.", source_id="1"), session="other", local=True)
    await sync(laptop)
    await forget(laptop, note)
    await sync(laptop)
    await sync(desktop)
    assert await held(desktop) == ["Unrelated."]


async def test_a_copy_under_an_alias_is_erased_too(connect):
    async with connect("laptop", background=False, user_peer_id="old") as laptop:
        laptop.scope = replace(laptop.scope, human="old")
        note = await laptop.note("Kept.", SECRET)
        await sync(laptop)
    async with connect("desktop", background=False, peer_aliases="old=user") as desktop:
        await desktop.provider.peers.fold(await desktop.provider.peers.survey())
        await sync(desktop)
        await forget(desktop, note)
        await sync(desktop)
    async with connect("laptop", background=False, peer_aliases="old=user") as laptop:
        await sync(laptop)
        rows = laptop.provider.archive.export("dsh", "billing")
        exported = [row.text async for row in rows if hasattr(row, "text")]
    assert set(exported) == {"Kept."}


async def test_a_queued_copy_is_withdrawn_without_a_local_store(laptop, connect, honcho, tmp_path):
    same = {"key": "1", "created_at": datetime(2026, 3, 5, tzinfo=UTC)}
    note = await laptop.note(SECRET, **same)
    await sync(laptop)
    await forget(laptop, note, remote=True)
    honcho.purge()
    async with connect("desktop", background=False, local_store=False) as desktop:
        await desktop.note(SECRET, **same)
        await sync(desktop)
    assert (honcho.messages(), holding(tmp_path / "desktop")) == ([], [])


async def test_a_purge_without_a_free_session_says_to_run_it_again(laptop):
    notes = [await laptop.note(f"Note {number}.") for number in range(7)]
    await sync(laptop)
    for note in notes[:5]:
        await forget(laptop, note, remote=True)
    with pytest.raises(UnavailableError, match="must be run again"):
        await forget(laptop, notes[5], remote=True)


async def test_what_honcho_has_lost_is_still_forgotten_everywhere(laptop, desktop, honcho):
    note = await laptop.note(SECRET)
    await sync(laptop)
    await sync(desktop)
    honcho.workspaces["dsh"].sessions.clear()
    await sync(laptop)
    await forget(laptop, note, remote=True)
    await sync(desktop, upload=True)
    assert (await held(desktop), active_texts(honcho)) == ([], [])
