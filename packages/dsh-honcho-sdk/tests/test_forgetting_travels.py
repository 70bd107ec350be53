"""Forgetting reaches other machines through Honcho, and `--remote` reaches Honcho itself."""

import asyncio
import itertools
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from dsh_honcho import DigestItem, Draft, Filter, Part, Query, UnavailableError
from dsh_honcho_sdk._store import memories, tombstones
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault

SECRET = "The vault opens with quetzal-marmalade."
DAY = datetime(2026, 3, 5, tzinfo=UTC)


async def forget(project, *records, remote=False):
    forgetting = Admin(project.provider).forgetting
    plan = await forgetting.plan(project.scope, [r.source_id for r in records], remote=remote)
    await forgetting.forget(plan)
    if remote:
        await forgetting.purge(plan)
    return plan


async def sync(project, *, upload=False):
    await Admin(project.provider).deliveries.refresh(project.scope)
    if upload:
        await Admin(project.provider).deliveries.upload(project.scope)
    assert await Admin(project.provider).deliveries.flush() == 0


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
    assert await Admin(laptop.provider).deliveries.flush() == 1
    assert (await laptop.provider.status(laptop.scope)).pending_deliveries == 1
    honcho.fault = None
    await sync(laptop)
    honcho.workspaces["dsh"].sessions.clear()
    await sync(laptop, upload=True)
    await sync(desktop, upload=True)
    assert (await held(desktop), active_texts(honcho)) == ([], [])


@pytest.mark.parametrize("running", [True, False])
async def test_lost_tombstones_are_sent_again_unasked(connect, desktop, honcho, until, running):
    async with connect("laptop", background=False) as laptop:
        note = await laptop.note(SECRET)
        await laptop.note("The vault is cold.")
        await sync(laptop)
        await sync(desktop)
        await forget(laptop, note)
        await sync(laptop)
    sessions = honcho.workspaces["dsh"].sessions
    sessions.clear()
    async with connect("laptop", background=running, drain_timeout_ms=5000) as laptop:
        if running:
            await laptop.provider.prepare(laptop.scope)
            await until(lambda: sessions)
        else:
            await Admin(laptop.provider).sync(laptop.scope)
    assert active_texts(honcho) == []
    await sync(desktop, upload=True)
    assert await held(desktop) == active_texts(honcho) == ["The vault is cold."]


@pytest.mark.parametrize("arrives", ["first", "last"])
async def test_a_turn_under_two_machines_ids_is_one_memory(laptop, desktop, arrives):
    """The laptop adopted it from earlier ids, and the desktop imported it under the new ones."""
    earlier = replace(laptop.scope, human="before")
    turn = Part("user", SECRET), Part("assistant", "Noted.")
    draft = Draft(earlier, "main", turn, "turn-1", datetime(2026, 3, 5, 9, 30, tzinfo=UTC))
    prompt = (await laptop.provider.write(draft)).records[0]
    await Admin(laptop.provider).peers.adopt(earlier)
    await sync(laptop, upload=True)
    for _ in range(2):
        if arrives == "first":
            await sync(desktop)
        intake = Admin(desktop.provider).start_import(pytest.fail)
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
        forgetting = Admin(project.provider).forgetting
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
    assert await Admin(laptop.provider).deliveries.flush() == 1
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
        await Admin(desktop.provider).peers.fold(await Admin(desktop.provider).peers.survey())
        await sync(desktop)
        await forget(desktop, note)
        await sync(desktop)
    async with connect("laptop", background=False, peer_aliases="old=user") as laptop:
        await sync(laptop)
        rows = Admin(laptop.provider).export("billing")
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


def colliding_texts():
    """Find two texts with the same 16-bit check, which release 0.1.0 could not tell apart."""
    seen = {}
    while True:
        text = f"Customer {len(seen)} is on plan {len(seen) * 7919 % 1000}."
        if (other := seen.setdefault(zlib.crc32(text.encode()) & 0xFFFF, text)) != text:
            return other, text


async def test_a_memory_of_the_same_day_is_not_forgotten_with_it(laptop, desktop, honcho):
    secret, other = colliding_texts()
    note = await laptop.note(other, secret, created_at=DAY)
    await sync(laptop)
    await sync(desktop)
    await forget(laptop, note, remote=True)
    await sync(desktop)
    assert await held(laptop) == await held(desktop) == active_texts(honcho) == [other]


@pytest.mark.parametrize("holder", ["laptop", "desktop"])
async def test_a_trace_of_the_first_release_only_refuses(laptop, desktop, honcho, tmp_path, holder):
    secret, other = colliding_texts()
    owner = laptop if holder == "laptop" else desktop
    await owner.note(other, created_at=DAY, local=True)
    note = await laptop.note(secret, created_at=DAY, local=True)
    await forget(laptop, note)
    with closing(sqlite3.connect(tmp_path / "laptop/memory.sqlite3")) as db, db:
        as_released = "UPDATE forgotten SET trace = ?, session = NULL, created_at = NULL"
        db.execute(as_released, [tombstones._short_trace_of(note)])
    await laptop.note(secret, created_at=DAY)
    later = await owner.note("Later.")
    await sync(owner, upload=True)
    await forget(laptop, later, remote=True)
    await sync(desktop)
    assert await held(owner) == await held(desktop) == active_texts(honcho) == [other]


async def test_adoption_keeps_what_a_trace_of_the_first_release_matches(laptop):
    secret, other = colliding_texts()
    user, laptop.scope = laptop.scope, replace(laptop.scope, human="before")
    note = await laptop.note(other, created_at=DAY, local=True)
    trace = tombstones._short_trace_of(replace(note, text=secret))
    await Admin(laptop.provider).forgetting.import_tombstones(
        [tombstones.Tombstone(user, "gone", trace)]
    )
    await Admin(laptop.provider).peers.adopt(laptop.scope)
    laptop.scope = user
    assert await held(laptop) == [other]


async def test_remote_keeps_another_import_with_the_same_id(laptop, desktop, honcho):
    note = await laptop.write(Part("note", SECRET, source_id="1"), local=True)
    await forget(laptop, note)
    await desktop.write(Part("note", "Unrelated.", source_id="1"))
    await sync(desktop)
    await forget(laptop, await laptop.note("Later."), remote=True)
    await forget(laptop, remote=True)
    assert active_texts(honcho) == ["Unrelated."]


async def test_remote_tells_the_machines_that_still_use_an_alias(connect, honcho):
    async with connect("laptop", background=False, user_peer_id="old") as laptop:
        laptop.scope = replace(laptop.scope, human="old")
        note = await laptop.note("Kept.", SECRET)
        await sync(laptop)
        async with connect("desktop", background=False, peer_aliases="old=user") as desktop:
            await Admin(desktop.provider).peers.fold(await Admin(desktop.provider).peers.survey())
            await sync(desktop)
        async with connect("third", background=False, peer_aliases="old=user") as third:
            await forget(third, note, remote=True)
        await sync(laptop, upload=True)
        assert (await held(laptop), set(active_texts(honcho))) == (["Kept."], {"Kept."})


@pytest.mark.parametrize("arrives", ["first", "last"])
async def test_twins_are_found_among_many_rows_of_one_day(laptop, desktop, monkeypatch, arrives):
    earlier, rows_read, at_time = replace(laptop.scope, human="before"), [], memories.at_time

    def counting(*args):
        rows_read.extend(found := at_time(*args))
        return found

    async def import_all(project, scope):
        intake = Admin(project.provider).start_import(pytest.fail)
        for number in range(50):
            await intake.add(
                Draft(scope, "s", (Part("note", f"{number % 40}"),), f"k{number}", DAY)
            )
        await intake.flush()

    await import_all(laptop, earlier)
    await Admin(laptop.provider).peers.adopt(earlier)
    await sync(laptop, upload=True)
    monkeypatch.setattr(memories, "at_time", counting)
    if arrives == "first":
        await sync(desktop)
    await import_all(desktop, desktop.scope)
    await sync(desktop)
    assert await held(desktop) == await held(laptop)
    assert len(rows_read) <= 3 * 50


@pytest.mark.parametrize("seen_early", [True, False])
async def test_a_correction_follows_its_note_to_honchos_id(laptop, desktop, honcho, seen_early):
    earlier = replace(laptop.scope, human="before")
    await laptop.provider.write(Draft(earlier, "s", (Part("note", "The port is 80."),), "k", DAY))
    await Admin(laptop.provider).peers.adopt(earlier)
    await sync(laptop, upload=True)
    latest = await desktop.note("The port is 80.", session="s", key="k", created_at=DAY, local=True)
    for text in ("The port is 443.", "The port is 8443."):
        latest = await desktop.write(Part("correction", text, supersedes=latest.source_id))
    await Admin(desktop.provider).deliveries.flush()
    for machine in (*[laptop] * seen_early, desktop, laptop, desktop, laptop):
        await sync(machine)
    assert await laptop.texts("port") == await desktop.texts("port") == ["The port is 8443."]
    assert await held(laptop) == await held(desktop) == sorted(set(active_texts(honcho)))

    newest, *_ = await laptop.provider.history(laptop.scope, Filter())
    await forget(laptop, newest, remote=True)
    await sync(desktop)
    assert await desktop.texts("port") == ["The port is 443."]
    assert "The port is 8443." not in active_texts(honcho)


@pytest.mark.parametrize("local_store", [True, False])
@pytest.mark.parametrize("key", ["the same", "another"])
async def test_an_upload_reads_the_tombstones_first(laptop, connect, honcho, local_store, key):
    note = await laptop.note(SECRET, key="the same", created_at=DAY)
    await sync(laptop)
    await forget(laptop, note, remote=True)
    async with connect("desktop", background=False, local_store=local_store) as desktop:
        intake = Admin(desktop.provider).start_import(pytest.fail, upload=True)
        for text, name in ((SECRET, key), ("Kept.", "kept")):
            await intake.add(Draft(desktop.scope, note.session, (Part("note", text),), name, DAY))
        await intake.flush()
        assert await Admin(desktop.provider).deliveries.flush() == 0
    assert active_texts(honcho) == ["Kept."]


async def test_both_machines_say_when_forgotten_text_is_back_in_honcho(laptop, desktop, honcho):
    async def warnings():
        for machine in (desktop, laptop):
            await sync(machine)
        steps = [(await m.provider.status(m.scope)).next_step for m in (desktop, laptop)]
        return ["forget --remote" in (step or "") for step in steps]

    note = await laptop.note(SECRET, key="1", created_at=DAY)
    await sync(laptop)
    await forget(laptop, note, remote=True)
    await desktop.note(SECRET, key="1", created_at=DAY)
    await Admin(desktop.provider).deliveries.flush()
    assert await warnings() == [True, True]
    await forget(laptop, remote=True)
    assert (await warnings(), active_texts(honcho)) == ([False, False], [])


@pytest.mark.parametrize("kept", [[], ["Kept."]])
async def test_forgetting_needs_no_session_to_be_created_by_hand(connect, desktop, honcho, kept):
    async with connect("laptop", background=False) as laptop:
        note = await laptop.note(*kept, SECRET)
        await sync(laptop)
    await sync(desktop)
    async with connect("laptop", background=False, session_auto_create=False) as laptop:
        await forget(laptop, note, remote=True)
        await laptop.note("Later.")
        await sync(laptop)
    await sync(desktop)
    assert await held(desktop) == active_texts(honcho) == [*kept, "Later."]


async def digest(project, text, turn, supersedes=None):
    item = DigestItem("fact", (turn.source_id,))
    part = Part("digest", text, supersedes=supersedes and supersedes.source_id, item=item)
    return await project.write(part, session=turn.session)


@pytest.mark.parametrize("at_once", [True, False])
async def test_items_are_forgotten_without_a_local_store(laptop, connect, honcho, at_once):
    turn = await laptop.turn(SECRET, "Noted.")
    await digest(laptop, "Backups are nightly.", await laptop.turn("Backups?", "Nightly."))
    first = await digest(laptop, "The vault's phrase is quetzal-marmalade.", turn)
    later = await laptop.turn("Move the vault to Oslo.", "Moved.", session="later")
    await digest(laptop, "The vault is in Oslo, and still opens with quetzal.", later, first)
    await digest(laptop, "The vault is in Oslo.", later, first)
    await sync(laptop)
    kept = [text for text in active_texts(honcho) if "quetzal" not in text and text != "Noted."]
    async with connect("thin", background=False, local_store=False) as thin:
        assert len((await forget(thin, turn, remote=at_once)).records) == 4
        assert "quetzal" not in repr(await thin.texts("quetzal vault"))
        await forget(thin, remote=True)
    assert active_texts(honcho) == kept


async def test_remote_drops_an_item_that_came_after_its_turn_was_forgotten(laptop, connect, honcho):
    turn = await laptop.turn(SECRET, "Noted.")
    await sync(laptop)
    async with connect("thin", background=False, local_store=False) as thin:
        await forget(thin, turn)
        await digest(laptop, "The phrase is quetzal-marmalade.", turn)
        assert await Admin(laptop.provider).deliveries.flush() == 0
        await forget(thin, remote=True)
    assert active_texts(honcho) == []


async def test_a_sync_reports_the_items_that_the_other_machine_never_saw(connect, desktop):
    async with connect("laptop", background=False) as laptop:
        turn = await laptop.turn(SECRET, "Noted.")
        await sync(laptop)
        await sync(desktop)
        await forget(desktop, turn)
        assert await Admin(desktop.provider).deliveries.flush() == 0
        first = await digest(laptop, "The vault's phrase is quetzal-marmalade.", turn)
        later = await laptop.turn("Move the vault to Oslo.", "Moved.", session="later")
        await digest(laptop, "The vault is in Oslo, and still opens with quetzal.", later, first)
        assert await Admin(laptop.provider).deliveries.flush() == 0
    async with connect("laptop", background=False, drain_timeout_ms=5000) as laptop:
        await Admin(laptop.provider).sync(laptop.scope)
    await sync(desktop)
    assert await held(desktop) == ["Move the vault to Oslo.", "Moved."]


async def test_a_personal_rule_is_forgotten_without_a_local_store(laptop, desktop, connect, honcho):
    turn = await laptop.turn("In all my projects, always sign with the quetzal key.", "Noted.")
    await sync(laptop)
    elsewhere = replace(desktop.scope, project="other")
    await Admin(desktop.provider).sync(elsewhere)
    assert len(await Admin(desktop.provider).rules(elsewhere)) == 1
    async with connect("thin", background=False, local_store=False) as thin:
        await forget(thin, turn, remote=True)
    await Admin(desktop.provider).sync(elsewhere)
    assert not await Admin(desktop.provider).rules(elsewhere)
    assert active_texts(honcho) == []
