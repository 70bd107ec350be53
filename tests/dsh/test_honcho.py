"""Honcho behind real DSH."""

import pytest

from dsh_honcho_sdk.testing import Fault, StandInHoncho
from support.dsh import wait_for

FACT = "We deploy billing with make ship."


@pytest.fixture
def honcho(site):
    with StandInHoncho(workspaces=["team"], key="made-up-" + "k7" * 12) as server:
        ids = {"workspaceId": "team", "userPeerId": "ada"}
        site.configure(
            provider={"baseURL": server.url, **ids, "requestTimeoutMs": 120_000},
            agentMemory={"recallTimeoutMs": 30_000},
        )
        yield server


def test_a_hung_honcho_delays_no_turn_and_the_user_hears_once_each_way(site, honcho):
    def heard(count):
        dsh.call(session, "memory_status")
        return len(dsh.notices) >= count

    project = site.project()
    honcho.fault = lambda request: Fault.hang()
    with site.dsh(env={"HONCHO_API_KEY": honcho.key}) as dsh:
        session = dsh.session(project)
        assert not dsh.call(session, "memory_record", note=FACT)["isError"]
        turns = [dsh.say(dsh.session(project), f"Deploy billing {n}.") for n in range(5)]
        # A turn that had waited for Honcho would have sent it the prompt, and timed out.
        assert all(FACT in turn.related for turn in turns)
        assert {request.route for request in honcho.requests}.isdisjoint({"search"})
        assert dsh.notices == []

        honcho.stop()
        wait_for(lambda: heard(1))
        assert dsh.say(session, "And now?").end == "completed"
        honcho.fault = None
        honcho.start()
        wait_for(lambda: len(honcho.messages()) == 13 and heard(2))
        failure, recovery = dsh.notices
    assert "honcho_unreachable" in failure
    assert "working again" in recovery
    assert not site.on_disk(honcho.key)


def test_a_project_cannot_supply_the_key(site, honcho):
    project = site.project()
    (project / ".env").write_text(f"HONCHO_API_KEY={honcho.key}\n", encoding="utf-8")
    with site.dsh(cwd=project) as dsh:
        session = dsh.session(project)
        assert dsh.say(session, FACT).end == "completed"
        shown = dsh.command(session)
    assert shown["kind"] == "error"
    assert "HONCHO_API_KEY holds no usable key" in shown["text"]
    assert dsh.notices == [f"dsh-honcho: {shown['text']}"]
    assert honcho.requests == []
