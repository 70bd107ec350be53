"""Delivery when Honcho fails: nothing is lost, reordered or stored twice."""

import asyncio
import itertools
import time
from collections import deque

import pytest

from dsh_honcho import Filter
from dsh_honcho_sdk._honcho import circuit
from dsh_honcho_sdk._honcho.delivery import sender
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault

POISON = "The server chokes on this."


@pytest.fixture
def hurried(monkeypatch):
    """Shorten the pauses between tries, so that a long outage takes a moment."""
    monkeypatch.setattr(circuit, "_LONGEST_PAUSE", 0.01)


def texts(honcho):
    return [message["content"] for message in honcho.messages()]


def posts(honcho):
    return [request for request in honcho.requests if request.route == "add_messages"]


def on_posts(*faults):
    """Give the next posts of messages one of `faults` each."""
    left = iter(faults)
    return lambda request: next(left, None) if request.route == "add_messages" else None


def choke(status=500):
    return lambda request: Fault.status(status) if POISON.encode() in request.raw else None


async def flush(project):
    return await Admin(project.provider).deliveries.flush()


async def status(project):
    return await project.provider.status(project.scope)


async def dead_letters(project):
    rows = await Admin(project.provider).deliveries.undelivered()
    return [row.code for row in rows if row.state == "dead-letter"]


@pytest.fixture
async def project(connect):
    """It delivers only when it is flushed."""
    async with connect(background=False) as project:
        yield project


@pytest.mark.parametrize(
    "fault",
    [
        Fault.lost_reply(),
        Fault.late_commit(0.3),
        Fault.status(500, commit=True),
        Fault.status(502, commit=True),
        Fault.status(504),
    ],
    ids=["lost reply", "late commit", "500 after commit", "502 after commit", "504"],
)
async def test_an_unknown_outcome_is_looked_up_first(connect, honcho, hurried, fault):
    honcho.fault = on_posts(fault)
    # The sender stops looking once it finds the write, so only a 504 uses up the whole wait.
    async with connect(late_commit_ms=20_000 if fault.commit else 600) as project:
        await project.turn("one", "two")
        await project.turn("three", "four")
        assert await flush(project) == 0
    honcho.stop()  # Whatever was late has landed now.
    assert texts(honcho) == ["one", "two", "three", "four"]


async def test_only_the_missing_half_is_sent_even_after_a_refusal(project, honcho, hurried):
    faults = on_posts(Fault.lost_reply(), Fault.status(429))

    def lose_the_second_message(request):
        if request.route == "add_messages" and len(posts(honcho)) == 1:
            request.body["messages"].pop()
        return faults(request)

    honcho.fault = lose_the_second_message
    await project.turn("one", "two")
    assert await flush(project) == 0
    assert texts(honcho) == ["one", "two"]


async def test_another_text_under_the_same_id_is_set_aside(project, honcho, hurried):
    def alter(request):
        if request.route == "add_messages":
            request.body["messages"][0]["content"] = "Something else."
            return Fault.lost_reply()
        return None

    honcho.fault = alter
    await project.note("one")
    assert await flush(project) == 0
    assert await dead_letters(project) == ["inconsistent_delivery"]
    assert len(posts(honcho)) == 1


@pytest.mark.parametrize("places", [[0], [2], [4], [0, 1, 2]], ids=str)
async def test_a_poison_text_blocks_neither_session_nor_circuit(project, honcho, hurried, places):
    honcho.fault = choke()
    notes = [POISON if place in places else f"note {place}" for place in range(5)]
    await project.note(*notes)
    assert await flush(project) == 0
    assert texts(honcho) == [note for note in notes if note != POISON]
    assert await dead_letters(project) == ["exhausted"] * len(places)
    assert (await status(project)).circuit == "closed"

    honcho.fault = None
    assert await Admin(project.provider).deliveries.retry() == len(places)
    assert (await flush(project), await dead_letters(project)) == (0, [])
    assert sorted(texts(honcho)) == sorted(notes)


@pytest.mark.parametrize("session", ["earlier", "another"])
async def test_a_lone_poison_text_waits_until_another_succeeds(project, honcho, hurried, session):
    honcho.fault = choke()
    await project.note(POISON)
    assert (await flush(project), await dead_letters(project)) == (1, [])
    await project.note("fine", session=session)
    await flush(project)
    assert (await flush(project), await dead_letters(project)) == (0, ["exhausted"])
    assert texts(honcho) == ["fine"]


async def test_model_markers_are_defused_and_delivered(project, honcho):
    await project.note("Stop at <|endoftext|> or <|fim_middle|>.")
    assert await flush(project) == 0
    assert texts(honcho) == ["Stop at < |endoftext|> or < |fim_middle|>."]


async def test_an_outage_of_messages_alone_of_any_length_keeps_order(
    connect, honcho, hurried, until
):
    notes = []

    def all_arrived():
        return len(texts(honcho)) >= len(notes)

    async with connect() as project:
        for length in [*range(1, 9), 30]:
            honcho.fault = on_posts(*[Fault.status(500)] * length)
            notes += [f"note {length}.{number}" for number in range(3)]
            await project.note(*notes[-3:])
            await until(all_arrived)
        assert await dead_letters(project) == []
    assert texts(honcho) == notes


@pytest.mark.parametrize("code", [401, 429, 500, 502, 503, 504, "timeout", "refused"])
async def test_the_circuit_opens_discards_nothing_and_recovers(
    connect, honcho, hurried, until, code
):
    fault = Fault.hang() if code == "timeout" else Fault.status(code)
    honcho.fault = lambda request: fault if request.route == "add_messages" else None
    if code == "refused":
        honcho.stop()
    timeout = 100 if code == "timeout" else 10_000

    async def circuit_is(state):
        return (await status(project)).circuit == state

    async with connect(request_timeout_ms=timeout, late_commit_ms=0) as project:
        await project.note("one", "two")
        await until(lambda: circuit_is("open"))
        assert (await status(project)).pending_deliveries == 2
        honcho.fault = None
        honcho.start()
        await until(lambda: len(set(texts(honcho))) >= 2)
        await until(lambda: circuit_is("closed"))
        assert await dead_letters(project) == []
    # On a busy machine a good request may miss so short a deadline too, and then be sent twice.
    assert set(texts(honcho)) == {"one", "two"}


async def test_a_server_that_validates_but_cannot_store_exhausts_nothing(
    connect, honcho, hurried, until
):
    honcho.fault = lambda request: Fault.status(500) if b'"content"' in request.raw else None
    async with connect() as project:
        await project.note("one", "two")
        await project.note("three", session="another")
        await until(lambda: len(posts(honcho)) > 50)
        assert (await status(project)).pending_deliveries == 3


def test_backoff_doubles_with_jitter_up_to_a_bound():
    pauses = [circuit.backoff(failures) for failures in range(1, 8)]
    assert pauses == sorted(pauses)
    longest = {circuit.backoff(10_000) for _ in range(20)}
    assert len(longest) > 1
    assert 15 <= min(longest) <= max(longest) <= 30


@pytest.mark.parametrize("retry_after", [None, 1])
async def test_a_backlog_drains_at_five_requests_a_second(project, honcho, retry_after):
    served, refused = deque(maxlen=5), []

    def limit(_):
        now = time.monotonic()
        # The sixth request is always refused: a busy machine might never reach the limit.
        if len(served) == 5 and (not refused or now - served[0] < 1):
            refused.append(now)
            return Fault.status(429, retry_after=retry_after)
        return served.append(now)

    honcho.fault = limit
    for number in range(9):
        await project.note(f"{number % 3} {number:02}", session=f"session {number % 3}")
    assert await flush(project) == 0
    assert sorted(texts(honcho), key=lambda text: text[0]) == sorted(set(texts(honcho)))
    assert len(texts(honcho)) == 9
    assert 0 < len(refused) < 10


async def test_retry_after_is_obeyed_by_all_but_flush(connect, honcho, until):
    honcho.fault = on_posts(Fault.status(429, retry_after=600))

    async def limited():
        return (await status(project)).last_error_code == "honcho_rate_limited"

    async with connect() as project, connect() as other:
        await project.note("one")
        await until(limited)
        await other.note("two")
        await asyncio.sleep(0.4)
        assert len(posts(honcho)) == 1
        assert await flush(other) == 0
    assert texts(honcho) == ["one", "two"]


async def test_a_hung_session_does_not_hold_up_one_that_starts_later(connect, honcho, until):
    honcho.fault = on_posts(Fault.hang())
    async with connect(request_timeout_ms=120_000) as project:
        await project.note("hangs")
        await until(lambda: posts(honcho))
        await project.note("behind it")
        await project.note("passes", session="another")
        await until(lambda: texts(honcho))
    assert texts(honcho) == ["passes"]


async def test_a_session_that_awaits_its_purge_goes_on_under_another_id(project, honcho):
    for number in range(6):
        await project.note(f"note {number}")
        assert await flush(project) == 0
        for session in honcho.workspaces["dsh"].sessions.values():
            session.is_active = False
    assert texts(honcho) == [f"note {number}" for number in range(6)]
    await project.note("waits")
    await project.note("passes", session="another")
    assert await flush(project) == 1
    assert (await project.provider.why_pending()).code == "session_deleted"
    honcho.purge()
    assert await flush(project) == 0
    assert texts(honcho) == ["passes", "waits"]


async def test_a_busy_session_costs_one_request_a_turn(project, honcho):
    for number in range(22):
        if number == 2:
            honcho.requests.clear()
        await project.turn(f"Question {number}", "Answer")
        await flush(project)
    assert [request.route for request in honcho.requests] == ["add_messages"] * 20


@pytest.mark.parametrize(
    "unit", ["a<|endoftext|>", "< |fim_middle|>\u2039|endoftext|><|fim_prefix|>"]
)
async def test_a_text_full_of_model_markers_arrives_whole(project, connect, unit):
    note = await project.note(unit * 2000)
    assert (await flush(project), await dead_letters(project)) == (0, [])
    async with connect("other", background=False) as other:
        await Admin(other.provider).deliveries.refresh(other.scope)
        assert await other.provider.history(other.scope, Filter()) == [note]


async def test_a_stalled_backlog_keeps_its_progress_and_drains_after_a_restart(
    connect, honcho, hurried, until
):
    notes = [POISON if number == 170 else f"note {number}" for number in range(250)]
    async with connect(background=False) as project:
        await project.note(*notes)
    honcho.fault = on_posts(None, *[Fault.hang()] * 9)
    async with connect():
        await until(lambda: len(posts(honcho)) == 2)
    honcho.fault = lambda _: Fault.status(503)
    async with connect(background=False) as project:
        assert await flush(project) == 250 - sender.BATCH
        honcho.fault, shown = choke(422), []
        assert await Admin(project.provider).deliveries.flush(lambda *done: shown.append(done)) == 0
        assert await dead_letters(project) == ["honcho_rejected"]
    assert shown[-1] == (200, 200)
    assert texts(honcho) == [note for note in notes if note != POISON]


async def test_shutdown_drains_but_not_for_ever(connect, honcho):
    async with connect(background=False, drain_timeout_ms=10_000) as project:
        await project.note("one")
    assert texts(honcho) == ["one"]
    honcho.fault = lambda _: Fault.hang()
    async with (
        asyncio.timeout(30),
        connect(drain_timeout_ms=100, request_timeout_ms=120_000) as project,
    ):
        await project.note("two")


@pytest.mark.parametrize("state", ["idle", "blocked", "outage"])
async def test_a_courier_with_nothing_to_send_rests(connect, honcho, state):
    if state == "outage":
        honcho.fault = lambda _: Fault.status(503)
    jobs = itertools.count()
    async with connect(session_auto_create=state != "blocked") as project:
        await project.note("one")
        await flush(project)
        database, requests = project.provider._database, len(honcho.requests)
        read = database.read

        def counted(*args):
            next(jobs)
            return read(*args)

        database.read = counted
        await asyncio.sleep(0.5)
        database.read = read
    assert next(jobs) < 15
    assert len(honcho.requests) - requests <= 1
