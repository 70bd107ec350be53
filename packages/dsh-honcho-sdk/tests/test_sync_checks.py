"""Sessions that are deleted, created again or wiped in Honcho, and what a sync costs."""

import asyncio
import time
from dataclasses import replace

import pytest

from dsh_honcho import Draft, Filter, Part
from dsh_honcho_sdk.admin import Admin


async def send(project, *notes, **draft):
    for note in notes:
        await project.note(note, **draft)
    assert await Admin(project.provider).deliveries.flush() == 0


async def pull(project):
    return (await Admin(project.provider).deliveries.refresh(project.scope)).added


async def upload(project):
    await pull(project)
    queued = await Admin(project.provider).deliveries.upload(project.scope)
    await send(project)
    return queued


async def lost(project):
    return (await project.provider.status(project.scope)).details["memories_lost_in_honcho"]


async def held(project):
    return sorted(r.text for r in await project.provider.history(project.scope, Filter(), 999))


def texts(honcho):
    return sorted(message["content"] for message in honcho.messages())


def delete_sessions(honcho, *, purge=True):
    for session in honcho.workspaces["dsh"].sessions.values():
        session.is_active = False
    if purge:
        honcho.purge()


@pytest.mark.parametrize("purge", [True, False])
@pytest.mark.parametrize("uploader", ["laptop", "desktop"])
async def test_what_honcho_has_lost_is_reported_and_sent_again_on_request(
    honcho, laptop, desktop, purge, uploader
):
    await send(laptop, "one", "two")
    await pull(desktop)
    delete_sessions(honcho, purge=purge)
    first, second = (laptop, desktop) if uploader == "laptop" else (desktop, laptop)
    await pull(first)
    await send(first)
    assert await lost(first) == 2
    assert "sync --upload" in (await first.provider.status(first.scope)).next_step
    assert not any(session.is_active for session in honcho.workspaces["dsh"].sessions.values())

    assert await upload(first) == 2
    assert await upload(second) == 0
    honcho.purge()
    assert texts(honcho) == ["one", "two"]
    assert (await lost(first), await lost(second)) == (0, 0)


@pytest.mark.parametrize("count", [1, 3, 5, 103])
async def test_a_session_that_is_created_again_is_read_from_its_start(
    honcho, laptop, desktop, connect, count
):
    await send(laptop, "old 1", "old 2", "old 3")
    await pull(desktop)
    delete_sessions(honcho)
    async with connect("laptop", background=False) as restarted:
        await send(restarted, *(f"new {number}" for number in range(count)))
        assert await lost(restarted) == 3  # The sender has noticed, without a pull.
    assert await pull(desktop) == count
    assert await lost(desktop) == 3


async def test_a_server_that_is_restored_from_a_backup_is_filled_up(honcho, laptop, connect):
    await send(laptop, "kept")
    (session,) = honcho.workspaces["dsh"].sessions.values()
    backup = dict(session.metadata)
    await send(laptop, "lost")
    await pull(laptop)
    session.metadata = backup
    session.messages.pop()
    honcho.log.pop()
    assert await upload(laptop) == 1
    assert texts(honcho) == ["kept", "lost"]


@pytest.mark.parametrize("noticed_by", ["its mirror", "its exit"])
async def test_a_turn_that_recreates_a_busy_session_reaches_other_machines(
    honcho, connect, desktop, until, noticed_by
):
    async def arrived():
        await pull(desktop)
        return "after" in await held(desktop)

    async with connect(mirror_interval_ms=100, drain_timeout_ms=5000) as worker:
        for note in ("one", "two", "three"):
            await send(worker, note)
        if noticed_by == "its mirror":
            await worker.provider.prepare(worker.scope)
            await until(lambda: sum("reverse" in r.query for r in honcho.requests) > 1)
        delete_sessions(honcho)
        await send(worker, "after")
        if noticed_by == "its mirror":
            await until(arrived)
    assert await arrived()


async def test_a_running_mirror_notices_a_wiped_server(honcho, laptop, connect, until):
    await send(laptop, "one")
    async with connect("desktop", mirror_interval_ms=100) as desktop:
        await desktop.provider.prepare(desktop.scope)
        await until(lambda: held(desktop))
        delete_sessions(honcho)
        await until(lambda: lost(desktop))


@pytest.mark.parametrize("turns", [1, 2])
async def test_a_sync_with_nothing_new_is_a_few_requests(honcho, connect, desktop, turns):
    async with connect(background=False, drain_timeout_ms=10_000) as writer:
        for turn in range(turns):
            for number in range(40):
                await writer.note(f"Note {turn} {number}", session=f"s{number}")
            await send(writer)
    assert await pull(desktop) == 40 * turns
    async with connect(background=False) as writer:
        for machine in (writer, desktop):
            honcho.requests.clear()
            assert await pull(machine) == 0
            assert len(honcho.requests) <= 6
        await send(writer, "One more.", session="s7")
    assert await pull(desktop) == 1


async def test_idle_projects_share_their_requests(honcho, connect, until):
    def rounds():
        return sum("reverse" in request.query for request in honcho.requests)

    async with connect(mirror_interval_ms=100) as worker:
        scopes = [replace(worker.scope, project=f"p{number}") for number in range(40)]
        for scope in scopes:
            await worker.provider.write(Draft(scope, scope.project, (Part("note", "A note."),)))
        await send(worker)
        await asyncio.gather(*map(worker.provider.prepare, scopes))
        await until(lambda: rounds() > 2)
        honcho.requests.clear()
        await until(lambda: rounds() >= 6)
        assert len(honcho.requests) <= 6 * rounds()


@pytest.mark.parametrize(
    ("task", "part", "method"),
    [
        ("delivery", "_honcho.delivery.sender.Sender", "send"),
        ("mirror", "_honcho.mirror.Mirror", "pull_all"),
    ],
)
async def test_background_work_restarts_after_a_bug(
    honcho, laptop, connect, until, monkeypatch, task, part, method
):
    async def fail(*_):
        monkeypatch.undo()
        raise KeyError("private text")

    await send(laptop, "from the laptop")
    monkeypatch.setattr(f"dsh_honcho_sdk.{part}.{method}", fail)
    async with connect() as worker, connect(background=False) as command:
        await worker.provider.prepare(worker.scope)
        await worker.note("from the worker")

        async def all_arrived():
            return len(await held(worker)) == len(texts(honcho)) == 2

        await until(all_arrived)
        status = await command.provider.status(command.scope)
    assert status.last_error_code == "background_failed"
    assert f"{task} failed unexpectedly (KeyError)" in status.next_step
    assert "private" not in repr(status)


async def test_sessions_of_the_first_release_take_turns(honcho, laptop, desktop, monkeypatch):
    """That release stamps a session without saying what follows, and then just writes to it."""
    for number in range(12):
        await laptop.note(f"Note {number}", session=f"s{number}")
    await send(laptop)
    sessions = list(honcho.workspaces["dsh"].sessions.values())
    for session in sessions:
        del session.metadata["dsh_last_delivery"]

    def write_to_each(name):
        for session in sessions:
            first, id_ = session.messages[0], f"{name} {session.messages[0]['id']}"
            metadata = first["metadata"] | {"source_id": id_}
            session.messages.append(first | {"id": id_, "content": id_, "metadata": metadata})

    assert await pull(desktop) == 12
    write_to_each("early")
    for _ in range(6):
        honcho.requests.clear()
        await pull(desktop)
        assert sum(request.route == "list_messages" for request in honcho.requests) in (2, 3)
    assert len(await held(desktop)) == 24

    write_to_each("late")
    after_the_leases = time.time() + 1100
    monkeypatch.setattr(time, "time", lambda: after_the_leases)
    assert await pull(desktop) == 12


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_session_joins_its_project_once(connect, honcho, deleted):
    sessions = honcho.workspaces["dsh"].sessions
    for texts in (["One."], ["Two.", "Three."]):
        async with connect("laptop", background=False) as laptop:
            for text in texts:
                if deleted and text == "Three.":
                    sessions.clear()
                await laptop.note(text)
                assert await Admin(laptop.provider).deliveries.flush() == 0
    (session,) = sessions.values()
    assert (session.scopes, session.backfills) == ({laptop.scope.project}, 0)
