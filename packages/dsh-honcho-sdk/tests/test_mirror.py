"""Two machines, each with a stateRoot of its own, and one Honcho between them."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from dsh_honcho import Draft, Filter, Part, Scope
from dsh_honcho_sdk._honcho import mirror
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault


@pytest.fixture
async def laptop(connect):
    async with connect("laptop", background=False) as project:
        yield project


@pytest.fixture
async def desktop(connect):
    async with connect("desktop", mirror_interval_ms=100) as project:
        yield project


async def send(project):
    assert await Admin(project.provider).deliveries.flush() == 0


async def pull(project):
    return (await Admin(project.provider).deliveries.refresh(project.scope)).added


async def held(project):
    return [record.text for record in await project.provider.history(project.scope, Filter(), 999)]


def holds(project, count):
    async def check():
        return len(await held(project)) == count

    return check


def routes(honcho):
    return [request.route for request in honcho.requests]


async def test_a_turn_arrives_by_itself_exactly_as_it_was_written(laptop, desktop, until):
    await desktop.provider.prepare(desktop.scope)
    await laptop.turn("What ends a text?", "The marker <|endoftext|>, not < |endoftext|>. 好")
    await send(laptop)
    await until(holds(desktop, 2))
    assert await desktop.provider.history(desktop.scope, Filter()) == (
        await laptop.provider.history(laptop.scope, Filter())
    )
    assert await Admin(desktop.provider).deliveries.upload(desktop.scope) == 0


@pytest.mark.parametrize("session", ["earlier", "another"])
async def test_a_late_delivery_arrives(laptop, desktop, until, session):
    await laptop.note("Said today.")
    await send(laptop)
    await desktop.provider.prepare(desktop.scope)
    await until(holds(desktop, 1))
    long_ago = datetime.now(UTC) - timedelta(days=40)
    await laptop.note("Said offline.", created_at=long_ago, session=session)
    await send(laptop)
    await until(holds(desktop, 2))


@pytest.mark.parametrize("hours", [-48, -0.5, 48])
async def test_a_senders_wrong_clock_loses_nothing(
    honcho, laptop, desktop, until, monkeypatch, hours
):
    await laptop.note("First.")
    await send(laptop)
    (session,) = honcho.workspaces["dsh"].sessions.values()
    session.metadata[mirror.STAMP_KEY] += int(hours * 3_600_000)
    await desktop.provider.prepare(desktop.scope)
    await until(holds(desktop, 1))
    await laptop.note("Second, under the same marker.")
    await send(laptop)
    monkeypatch.setattr(mirror, "time", SimpleNamespace(time=lambda: time.time() + 1200))
    await until(holds(desktop, 2))


async def test_an_idle_pull_is_a_few_requests_however_many_sessions(honcho, laptop, desktop, until):
    for number in range(20):
        await laptop.note(f"Note {number}.", session=f"s{number}")
    await send(laptop)
    await desktop.provider.prepare(desktop.scope)
    await until(holds(desktop, 20))
    honcho.requests.clear()
    await until(lambda: routes(honcho).count("list_sessions") >= 5)
    assert len(honcho.requests) <= 4 * 5


async def test_a_long_session_is_read_from_where_it_was_left(honcho, laptop, connect):
    for number in range(55):
        await laptop.turn(f"Question {number}", f"Answer {number}")
    await send(laptop)
    async with connect("desktop", background=False) as desktop:
        assert await pull(desktop) == 110
    await laptop.note("One more.")
    await send(laptop)
    honcho.requests.clear()
    async with connect("desktop", background=False) as desktop:
        assert await pull(desktop) == 1
    assert [r.query["page"] for r in honcho.requests if r.route == "list_messages"] == ["2"]


async def test_a_rate_limit_slows_a_pull_but_does_not_end_it(honcho, laptop, desktop):
    for number in range(3):
        await laptop.note(f"Note {number}.", session=f"s{number}")
    await send(laptop)
    faults = iter([None, None, Fault.status(429, retry_after=0.1)])
    honcho.fault = lambda request: next(faults, None)
    assert await pull(desktop) == 3


async def test_corrections_hold_across_machines(laptop, desktop, connect):
    npm = await laptop.note("We install packages with npm.")
    await send(laptop)
    await pull(desktop)
    yarn = await desktop.write(Part("correction", "It is yarn.", supersedes=npm.source_id))
    await send(desktop)
    await pull(laptop)
    behind = npm.created_at - timedelta(hours=1)
    pnpm = Part("correction", "It is pnpm.", supersedes=yarn.source_id)
    await laptop.write(pnpm, created_at=behind)
    await send(laptop)
    await pull(desktop)
    assert await desktop.texts("install packages", purpose="prompt") == ["It is pnpm."]
    for local_store in (True, False):
        async with connect(f"{local_store}", background=False, local_store=local_store) as fresh:
            assert await fresh.texts("install packages") == ["It is pnpm."]


@pytest.mark.parametrize("honest", [True, False], ids=["filtering", "ignoring filters"])
async def test_replies_are_found_under_their_human_and_project_only(
    honcho, laptop, connect, honest
):
    ours = laptop.scope
    for scope in (ours, replace(ours, human="bob"), replace(ours, project="web")):
        reply = Part("assistant", f"Deploy {scope.project} as {scope.human}.")
        await laptop.provider.write(Draft(scope, "main", (Part("user", "How?"), reply)))
    await send(laptop)
    if not honest:
        honcho.fault = lambda request: request.body and request.body.pop("filters", None) and None
    async with connect("searching", background=False) as machine:
        assert await machine.texts("deploy") == ["Deploy billing as user.", "How?"]
        assert list(await Admin(machine.provider).peers.holdings()) == [ours]
    async with connect("mirroring", background=False) as machine:
        await pull(machine)
        assert await Admin(machine.provider).peers.holdings() == {ours: 2}
        assert "Deploy billing as user." in await held(machine)


async def test_a_message_stored_twice_is_mirrored_once(honcho, laptop, desktop):
    await laptop.note("Once.")
    await send(laptop)
    (session,) = honcho.workspaces["dsh"].sessions.values()
    session.messages.append(session.messages[0] | {"id": "a-repeat"})
    assert await pull(desktop) == 1


async def test_adopted_memory_is_uploaded_only_on_request(honcho, laptop):
    earlier = Scope("old", "me", "billing")
    turn = Part("user", "Which port?"), Part("assistant", "Port 8443.")
    await laptop.provider.write(Draft(earlier, "main", turn))
    status = await laptop.provider.status(laptop.scope)
    assert status.details["memories_under_other_ids"] == 2
    assert "dsh-honcho sync" in status.next_step

    assert await Admin(laptop.provider).peers.adopt(earlier) == 2
    await send(laptop)
    assert honcho.messages() == []
    assert await Admin(laptop.provider).deliveries.upload(laptop.scope) == 1
    await send(laptop)
    assert [(m["peer_id"], m["content"]) for m in honcho.messages()] == [
        ("user", "Which port?"),
        ("assistant", "Port 8443."),
    ]
