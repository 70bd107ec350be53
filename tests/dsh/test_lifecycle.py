"""The worker beside real DSH: crashes, hangs, reloads and exits."""

from concurrent.futures import ThreadPoolExecutor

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
        # A search waits only briefly for the turn that is being stored.
        found = wait_for(lambda: dsh.call(session, "memory_search", query="ship")["value"]["items"])
        assert found[0]["text"] == FACT
    assert site.stored(project) == [("assistant", "Noted."), ("user", FACT)]
    assert "not working" in dsh.notices[0]
    assert dsh.notices[1:] == ["dsh-honcho: Memory is working again."]


def test_turns_go_on_and_recall_returns_after_crashes_a_slow_start_and_a_hang(site):
    project, question = site.project(), "How do we deploy billing?"
    site.configure(agentMemory={"recallTimeoutMs": 1000})
    with site.dsh(rows=[site.row("shaky_worker.py")]) as dsh:

        def recalls():
            """On a busy machine, a new worker may miss the short deadline at first."""
            return FACT in dsh.say(dsh.session(project), question).related

        session = dsh.session(project)
        assert dsh.say(session, FACT).end == "completed"
        wait_for(lambda: len(dsh.notices) == 2)
        assert wait_for(lambda: ("user", FACT) in site.stored(project))
        assert wait_for(recalls)
        assert (site.root / "starts").stat().st_size == 5

        (worker,) = dsh.workers()
        worker.suspend()
        turns = [dsh.say(session, text) for text in ("One.", "Two.", "Three.")]
        assert [(turn.end, turn.block) for turn in turns] == [("completed", "")] * 3
        wait_for(lambda: ("user", "Three.") in site.stored(project))
        prompts = [text for role, text in site.stored(project) if role == "user"]
        assert [text for text in prompts if text != question] == ["One.", "Three.", "Two.", FACT]
        assert not is_running(worker)
        assert wait_for(recalls)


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


def test_no_worker_outlives_reloads_or_a_dsh_killed_in_mid_request(site):
    project = site.project()
    with site.dsh(rows=[]) as dsh, ThreadPoolExecutor() as pool:
        session, workers = dsh.session(project), set()
        for n in range(6):
            dsh.drive("reload", row=plugin_row(site.config))
            dsh.say(session, f"Turn {n}.")
            workers |= set(dsh.workers())
        assert len(workers) == 6

        dsh.drive("reload", row=site.row("slow_worker.py"))
        request = pool.submit(dsh.call, session, "memory_search", query="stuck")
        wait_for((site.root / "stuck.started").exists)
        workers |= set(dsh.workers())
        dsh.process.kill()
        assert isinstance(request.exception(), ConnectionError)
    wait_for(lambda: not any(map(is_running, workers)))
    assert (site.root / "stuck.cancelled").exists()
    assert len(site.stored(project)) == 12
