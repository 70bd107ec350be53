"""Forgetting against the stand-in Honcho, at each stage of a delivery."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from dsh_honcho import Filter, InputError, Part, Query, StorageError
from dsh_honcho_sdk._store.database import Database
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault

SECRET = "The vault opens with quetzal-marmalade."


async def forget(project, *records):
    """Give the states of the copies that were meant for Honcho."""
    forgetting = Admin(project.provider).forgetting
    plan = await forgetting.plan(project.scope, [record.source_id for record in records])
    return [copy.state for copy in await forgetting.forget(plan)]


def holding(root):
    return [file for file in root.rglob("*") if file.is_file() and b"quetzal" in file.read_bytes()]


def sent(honcho):
    return [message["content"] for message in honcho.messages()]


def is_post(request):
    return b"quetzal" in request.raw and "messages" in request.body


@pytest.mark.parametrize("local_store", [True, False])
@pytest.mark.parametrize(
    ("fault", "state"), [(None, "held"), (Fault.status(422), "withdrawn"), ("unsent", "withdrawn")]
)
async def test_nothing_brings_it_back(connect, honcho, tmp_path, local_store, fault, state):
    async with connect(background=False, local_store=local_store) as project:
        deliveries = Admin(project.provider).deliveries
        turn = await project.turn(SECRET, "I have the quetzal phrase.", key="1")
        await project.note("The vault is in the cellar.")
        if fault != "unsent":
            honcho.fault = lambda request: fault if is_post(request) else None
            await deliveries.flush()
            honcho.fault = None
        assert await forget(project, turn) == [state]

        await project.turn(SECRET, "I have the quetzal phrase.", key="1")
        await deliveries.retry()
        await deliveries.flush()
        await deliveries.refresh(project.scope)
        assert await deliveries.upload(project.scope) == 0
        assert await project.texts("vault quetzal") == ["The vault is in the cellar."]
        assert sent(honcho).count(SECRET) == (state == "held")
        assert not holding(tmp_path)

        await project.note(SECRET)
        assert SECRET in await project.texts("quetzal")


async def test_a_request_in_flight_is_reported_and_not_repeated(connect, honcho, until):
    honcho.fault = lambda request: Fault.hang() if is_post(request) else None
    waits = {"request_timeout_ms": 500, "late_commit_ms": 20_000}
    async with connect(**waits) as worker, connect(background=False) as operator:
        note = await worker.note(SECRET)
        await until(lambda: any(map(is_post, honcho.requests)))
        assert await forget(operator, note) == ["possibly_held"]
        await worker.note("Later.")
        await until(lambda: "Later." in sent(honcho))
    assert sum(map(is_post, honcho.requests)) == 1


async def test_a_delivery_that_is_read_but_not_posted_is_withdrawn(connect, honcho, until):
    def opens_session(request):
        return "peers" in request.body

    honcho.fault = lambda request: Fault.delay(0.7) if opens_session(request) else None
    async with connect() as worker, connect(background=False) as operator:
        note = await worker.note(SECRET)
        await until(lambda: any(map(opens_session, honcho.requests)))
        states = await forget(operator, note)
        await worker.note("Later.")
        await until(lambda: "Later." in sent(honcho))
    assert (SECRET in sent(honcho)) == (states != ["withdrawn"])


async def test_an_old_outbox_file_is_not_healed_back(connect, honcho, tmp_path):
    async with connect(background=False) as project:
        note = await project.note(SECRET)
        (file,) = (tmp_path / "state/outbox/pending").iterdir()
        content = file.read_bytes()
        file.with_name(".crashed.tmp").write_bytes(content[:-9])
        await forget(project, note)
        assert not holding(tmp_path)
    file.write_bytes(content)
    async with connect(background=False) as project:
        await Admin(project.provider).deliveries.flush()
        assert await project.texts("vault") == []
    assert not sent(honcho)
    assert not holding(tmp_path)


async def test_the_picture_of_the_user_waits_until_honcho_has_lost_it(connect, honcho, tmp_path):
    async def picture():
        await Admin(project.provider).deliveries.refresh(project.scope)
        found = await project.provider.search(project.scope, Query("vault", purpose="question"))
        return found.user_context

    async with connect(background=False) as project:
        note = await project.note(SECRET, session="private")
        await project.note("I like the vault tidy.")
        await Admin(project.provider).deliveries.flush()
        assert "quetzal" in await picture()
        await forget(project, note)
        assert await picture() is None
        assert not holding(tmp_path)
        (session,) = {m["session_id"] for m in honcho.messages() if m["content"] == SECRET}
        del honcho.workspaces["dsh"].sessions[session]
        assert "tidy" in await picture()


async def test_an_adopted_memory_is_withdrawn_under_its_earlier_ids(connect, honcho, tmp_path):
    async with connect(background=False, user_peer_id="old") as project:
        project.scope = old = replace(project.scope, human="old")
        note = await project.note(SECRET)
    async with connect(background=False) as project:
        await Admin(project.provider).peers.adopt(old)
        assert await forget(project, note) == ["withdrawn"]
        await Admin(project.provider).deliveries.flush()
    assert not sent(honcho)
    assert not holding(tmp_path)


async def test_another_id_is_refused_but_not_a_neighbour_or_another_project(project, project_of):
    day = datetime(2026, 3, 5, tzinfo=UTC)
    await forget(project, await project.note(SECRET, created_at=day))
    other = project_of(project.provider, "other")
    for each in (project, other):
        await each.note(SECRET, "The vault is cold.", created_at=day)
    assert await project.texts("vault") == ["The vault is cold."]
    assert SECRET in await other.texts("vault")


async def test_a_gap_in_a_chain_is_closed_here_and_on_other_machines(connect):
    async with connect(background=False) as project, connect("other", background=False) as other:
        chain = [await project.note("Deploys go out on Monday.")]
        for day in ("Tuesday", "Friday"):
            part = Part("correction", f"Make that {day}.", supersedes=chain[-1].source_id)
            chain.append(await project.write(part))
        assert not (
            await Admin(project.provider).forgetting.plan(project.scope, [chain[1].source_id])
        ).restored
        await forget(project, chain[1])
        await Admin(project.provider).deliveries.flush()
        for each in (project, other):
            assert await each.texts("deploys") == ["Make that Friday."]
        await forget(project, chain[2])
        assert await project.texts("deploys") == ["Deploys go out on Monday."]


async def test_each_correction_of_a_forgotten_turn_stands(project):
    turn = await project.turn("We use MySQL on port 1.", "Noted.")
    for text in ("We use Postgres.", "The port is 5432."):
        await project.write(Part("correction", text, supersedes=turn.source_id))
    await forget(project, turn)
    assert set(await project.texts("Postgres port")) == {"We use Postgres.", "The port is 5432."}


async def test_a_card_stops_the_whole_command(project):
    records = await project.note(SECRET), await project.write(Part("card", "Churn by month."))
    with pytest.raises(InputError, match="card"):
        await forget(project, *records)
    assert len(await project.provider.history(project.scope, Filter())) == 1


async def test_a_second_run_finishes_what_a_full_disk_stopped(project, tmp_path, monkeypatch):
    async def full(self):
        raise StorageError("storage_failed", "The disk is full.")

    note = await project.note(SECRET)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "scrub", full)
        with pytest.raises(StorageError, match="may still be on disk"):
            await forget(project, note)
    assert await project.texts("vault") == []
    await forget(project, note)
    assert not holding(tmp_path)
