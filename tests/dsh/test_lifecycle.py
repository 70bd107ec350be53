"""The worker beside real DSH: crashes, hangs, reloads and exits."""

import pytest

from dsh_honcho_bundle.dsh import plugin_row
from support.dsh import is_running, wait_for

FACT = "We deploy billing with make ship."


@pytest.mark.core
def test_a_killed_worker_is_replaced_and_sent_the_turns_it_missed(site):
    project = site.project()
    site.configure(agentMemory={"recall": "off"})
    with site.dsh() as dsh:
        session = dsh.session(project)
        (worker,) = dsh.workers()
        worker.suspend()
        assert dsh.say(session, FACT).end == "completed"
        worker.kill()
        wait_for(lambda: len(dsh.notices) == 2)
        assert dsh.call(session, "memory_search", query="ship")["value"]["items"][0]["text"] == FACT
    assert site.stored(project) == [("assistant", "Noted."), ("user", FACT)]
    assert "not working" in dsh.notices[0]
    assert dsh.notices[1:] == ["dsh-honcho: Memory is working again."]


def test_turns_go_on_past_a_hung_worker_until_it_is_replaced(site):
    project = site.project()
    site.configure(agentMemory={"recallTimeoutMs": 1000})
    with site.dsh() as dsh:
        session = dsh.session(project)
        (worker,) = dsh.workers()
        worker.suspend()
        turns = [dsh.say(session, text) for text in (FACT, "Two.", "Three.")]
        assert [(turn.end, turn.block) for turn in turns] == [("completed", "")] * 3
        assert is_running(worker)
        wait_for(lambda: len(site.stored(project)) == 6)
        assert not is_running(worker)
        assert FACT in dsh.say(dsh.session(project), "How do we deploy billing?").block


@pytest.mark.core
@pytest.mark.parametrize("hung", [False, True])
def test_a_turn_just_before_exit_is_kept(site, hung):
    project = site.project()
    site.configure(agentMemory={"recallTimeoutMs": 100})
    with site.dsh(cwd=project) as dsh:
        if hung:
            dsh.workers()[0].suspend()
        dsh.harness.run(FACT)
    assert wait_for(lambda: site.stored(project)) == [("assistant", "Noted."), ("user", FACT)]


def test_no_worker_outlives_reloads_or_a_killed_dsh(site):
    project = site.project()
    with site.dsh(rows=[]) as dsh:
        session, workers = dsh.session(project), set()
        for n in range(5):
            dsh.drive("reload", row=plugin_row(site.config))
            dsh.say(session, f"Turn {n}.")
            workers |= set(dsh.workers())
        assert len(workers) == 5
        dsh.process.kill()
    wait_for(lambda: not any(map(is_running, workers)))
    assert len(site.stored(project)) == 10
