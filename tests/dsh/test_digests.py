"""Digests in real DSH: from a finished session, through DSH's model, to checked items."""

import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from dsh_honcho import Filter
from dsh_honcho_bundle import open_memory
from dsh_honcho_bundle.dsh import plugin_row
from dsh_honcho_sdk.admin import Admin
from support.dsh import NO_SESSION, Reply, Site, is_running, wait_for

PROMPT = "The invoice export times out. Never run the migrations on a Friday."
REPLY = "The export loaded every invoice at once, so it now reads them in pages of 500. " * 5
AT_ONCE = {"digest": True, "digestQuietMs": 0, "digestRetryMs": 1}


def digest(status, *items, after=None):
    return Reply(json.dumps({"status": status, "items": items}), after=after)


def item(kind, text, *turns, **fields):
    return {"kind": kind, "text": text, "turns": turns, **fields}


def administer(site, project, work):
    async def run():
        async with open_memory(site.config, background=False) as memory:
            scope = memory.session("reader", cwd=project).caller.scope
            return await work(Admin(memory.provider), scope)

    return asyncio.run(run())


def items(site, project):
    return {text for role, text in site.stored(project) if role == "digest"}


def figures(site, project):
    return administer(site, project, lambda admin, scope: admin.provider.status(scope)).details


def asked(dsh):
    """Give the prompts of each request for a digest."""
    contents = (request["messages"][-1]["content"] for request in dsh.model.requests[NO_SESSION])
    texts = (each if isinstance(each, str) else each[0]["text"] for each in contents)
    return [[turn["user"] for turn in json.loads(text)["turns"]] for text in texts]


def forget(site, project, prompt):
    async def work(admin, scope):
        (record,) = [r for r in await admin.list(scope, Filter(role="user")) if r.text == prompt]
        await admin.forget(await admin.plan_forget(scope, [record.source_id]))

    administer(site, project, work)


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("digests"), agentMemory=AT_ONCE)
    with site.dsh() as dsh:
        yield site, dsh


@pytest.fixture
def eager(window):
    """A DSH that digests each turn at once, and a new project in it."""
    site, dsh = window
    dsh.model.requests.clear()
    return site, dsh, site.project()


@pytest.mark.core
def test_a_session_becomes_checked_items_and_nothing_else_is_sent(eager):
    site, dsh, project = eager
    dsh.say(dsh.session(project), "Hello.")  # A trivial session costs no request.
    secret = "Zq7vK2" + "mXp9Lr"
    reply = digest(
        "Fixed the invoice export.",
        item("fix", "The invoice export timed out until it was paginated.", 1),
        item("fact", f"The export's password: {secret}", 1),
        item("rule", "No Friday migrations.", 1, quote="Never run the migrations on a Friday."),
        item("rule", "Always push to main.", 1, quote="Always push to main."),
        item("fact", "Another session chose Redis.", 2),
    )
    dsh.model.script(NO_SESSION, reply)
    session = dsh.session(project)
    dsh.say(session, PROMPT, Reply(f"{REPLY} password: {secret}", reasoning="Private thoughts."))
    assert wait_for(lambda: items(site, project)) == {
        "Fixed the invoice export.",
        "The invoice export timed out until it was paginated.",
        "The export's password: [REDACTED]",
        "No Friday migrations.",
    }
    assert asked(dsh) == [[PROMPT]]
    (request,) = dsh.model.requests[NO_SESSION]
    assert request["model"] == dsh.model.requests[session][0]["model"]
    assert (request["thinking"], request.get("tools")) == ({"type": "disabled"}, None)
    assert not any(text in json.dumps(request) for text in (secret, session, "Private thoughts."))

    wait_for(lambda: "Digests: 1 done, 0 waiting, 0 failed" in dsh.command(session)["text"])
    status = dsh.call(session, "memory_status")["value"]
    assert status["digest_sessions_done"] == 1
    assert status["digest_tokens_today"] > 0
    assert "invoice" not in json.dumps(status)
    later = dsh.say(dsh.session(project), "Why did the invoice export time out?")
    assert "Never run the migrations on a Friday." in later.block
    assert "push to main" not in later.block


def test_only_new_turns_are_sent_and_forgetting_digests_again(eager):
    site, dsh, project = eager
    session, release = dsh.session(project), threading.Event()
    dsh.model.script(
        NO_SESSION,
        digest("First."),
        digest("Stale.", item("fact", "Stale too.", 1), after=release),
        digest("Both.", item("fact", "From the fourth.", 2)),
        digest("Third alone."),
    )
    dsh.say(session, "One.", Reply(REPLY))
    wait_for(lambda: items(site, project))
    dsh.say(session, "Two.", Reply(REPLY))
    wait_for(lambda: len(asked(dsh)) == 2)
    # Turns go on while the model has yet to answer.
    assert [dsh.say(session, t, Reply(REPLY)).end for t in ("Three.", "Four.")] == ["completed"] * 2
    wait_for(lambda: ("user", "Four.") in site.stored(project))
    forget(site, project, "Two.")
    release.set()
    wait_for(lambda: items(site, project) == {"First.", "Both.", "From the fourth."})
    forget(site, project, "Four.")
    wait_for(lambda: items(site, project) == {"First.", "Third alone."})
    assert asked(dsh) == [["One."], ["Two."], ["Three.", "Four."], ["Three."]]


def test_failures_are_retried_a_few_times_and_then_on_request(eager):
    site, dsh, project = eager
    failures = Reply("No JSON."), Reply(status=500), Reply('{"status": "Cut', cut_off=True)
    dsh.model.script(NO_SESSION, *failures, Reply(status=400), Reply(status=429))
    session = dsh.session(project)
    dsh.say(session, PROMPT, Reply(REPLY))
    wait_for(lambda: figures(site, project)["digest_sessions_failed"])
    shown = dsh.command(session)["text"]
    assert "digest_rate_limited" in shown
    assert "doctor --retry-digests" in shown
    assert (asked(dsh), items(site, project)) == ([[PROMPT]] * 5, set())

    dsh.model.script(NO_SESSION, digest("At last."))
    program = Path(sys.executable).with_name("dsh-honcho")
    command = [program, "--config", site.config, "doctor", "--retry-digests"]
    assert b"try 1 session again" in subprocess.run(command, capture_output=True).stdout
    assert wait_for(lambda: items(site, project)) == {"At last."}


def test_opting_in_later_a_kill_an_exit_two_windows_and_a_spent_budget(site):
    project, release = site.project(), threading.Event()
    with site.dsh() as dsh:
        session = dsh.session(project)
        dsh.say(session, PROMPT, Reply(REPLY))
        assert "Digests: off" in dsh.command(session)["text"]
    assert asked(dsh) == []

    # The quiet time is a day, so only the end of its DSH makes a session due.
    settings = {"digest": True, "digestQuietMs": 86_400_000, "digestRetryMs": 1}
    site.configure(agentMemory=settings)
    with site.dsh(rows=[]) as first, site.dsh(rows=[]) as second:
        row = plugin_row(site.config)
        first.model.script(NO_SESSION, digest("Never sent.", after=release))
        second.model.script(NO_SESSION, digest("Survived."), digest("Too late.", after=release))
        first.drive("reload", row=row)
        wait_for(lambda: asked(first))
        second.drive("reload", row=row)
        assert "0 done, 1 waiting" in second.command(second.session(project))["text"]
        assert asked(second) == []
        first.say(first.session(project), "From the first window.", Reply(REPLY))
        wait_for(lambda: ("user", "From the first window.") in site.stored(project))
        first.process.suspend()  # Or it could replace its worker between the two kills.
        for process in (*first.workers(), first.process):
            process.kill()
        wait_for(lambda: len(asked(second)) == 2)
        assert asked(second) == [["From the first window."], [PROMPT]]
        second.drive("resume", session)
        second.say(session, "Resumed.", Reply(REPLY))
        (worker,) = second.workers()
        # The model never answers, and DSH still exits by itself.
        second.process.terminate()
        wait_for(lambda: not (is_running(second.process) or is_running(worker)))
    release.set()
    assert items(site, project) == {"Survived."}
    spent = figures(site, project)["digest_tokens_today"]
    assert spent > 2 * 3000  # Both requests that died are charged in full.

    site.configure(agentMemory=settings | {"digestDailyTokens": spent + 100})
    with site.dsh(rows=[]) as dsh:
        dsh.drive("reload", row=row)
        reader = dsh.session(project)
        wait_for(lambda: "budget for digests is spent" in dsh.command(reader)["text"])
        assert asked(dsh) == []

        site.configure(agentMemory=settings)
        dsh.model.script(NO_SESSION, digest("The rest."))
        dsh.drive("reload", row=row)
        wait_for(lambda: "The rest." in items(site, project))
        assert asked(dsh) == [[PROMPT, "Resumed."]]
