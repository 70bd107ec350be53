"""Several processes on one `stateRoot`."""

import asyncio
import os
import subprocess
import sys

import pytest

from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault

WRITER = """
import asyncio, sys
from dsh_honcho import Draft, Part, Scope
from dsh_honcho_sdk import Provider, ProviderSettings

async def main(settings, session, turns):
    async with Provider(ProviderSettings.model_validate_json(settings)) as provider:
        for number in range(int(turns)):
            parts = Part("user", f"ask {number}"), Part("assistant", f"answer {number}")
            await provider.write(Draft(Scope("dsh", "user", "billing"), session, parts))
        print("acknowledged", flush=True)
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def start(honcho, honcho_settings):
    """Start a process that writes turns, and then delivers until it is killed."""
    processes = []

    def started(session, turns, key=honcho.key, **changes):
        settings = honcho_settings(**changes).model_dump_json(by_alias=True)
        process = subprocess.Popen(
            [sys.executable, "-c", WRITER, settings, session, str(turns)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"HONCHO_API_KEY": key},
        )
        processes.append(process)
        return process

    yield started
    for process in processes:
        process.kill()
        process.communicate()


def said(turns):
    return [f"{verb} {number}" for number in range(turns) for verb in ("ask", "answer")]


def sessions(honcho):
    held = honcho.workspaces["dsh"].sessions.values()
    return [[message["content"] for message in session.messages] for session in held]


def posts(honcho):
    return [request for request in honcho.requests if request.route == "add_messages"]


async def test_a_survivor_takes_over_from_the_process_that_delivers(start, honcho, until):
    honcho.key = None  # So that each process can sign its requests with a key of its own.
    honcho.fault = lambda request: Fault.hang() if request.route == "add_messages" else None
    writers = {
        f"Bearer window-{n}": start(f"s{n}", 50, f"window-{n}", request_timeout_ms=120_000)
        for n in range(4)
    }
    for writer in writers.values():
        assert writer.stdout.readline().strip() == b"acknowledged"
    await until(lambda: len(posts(honcho)) == 4)
    (deliverer,) = {request.headers["authorization"] for request in honcho.requests}
    honcho.fault = None
    writers[deliverer].kill()
    await until(lambda: len(honcho.messages()) >= 400)
    assert sessions(honcho) == [said(50)] * 4


async def test_the_write_of_a_sender_killed_in_mid_request_is_waited_for(
    start, honcho, connect, until
):
    honcho.fault = lambda request: Fault.delay(0.7) if request.route == "add_messages" else None
    writer = start("session", 1, late_commit_ms=20_000)
    await until(lambda: posts(honcho))
    writer.kill()
    async with connect(background=False) as project:
        assert await Admin(project.provider).deliveries.flush() == 0
    assert (len(posts(honcho)), sessions(honcho)) == (1, [said(1)])


async def test_flush_waits_for_the_lock_and_then_ignores_the_backoff(start, honcho, connect, until):
    slow_refusal = Fault(wait=0.5, reply=Fault.status(503, retry_after=600).reply, commit=False)
    honcho.fault = lambda request: slow_refusal if request.route == "add_messages" else None
    start("session", 1)
    await until(lambda: posts(honcho))
    honcho.fault = None
    async with connect(background=False) as project, asyncio.timeout(30):
        assert await Admin(project.provider).deliveries.flush() == 0
    assert sessions(honcho) == [said(1)]
