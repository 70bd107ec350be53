"""The subcommands of `/memory`, in real DSH."""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from dsh_honcho_bundle import open_memory
from dsh_honcho_launcher.cli import app
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import StandInHoncho
from support.dsh import OLD_DSH, Reply, Site, wait_for

pytestmark = pytest.mark.core

FACT = "We deploy billing with make ship."
QUESTION = "How do we deploy billing?"


def memory(dsh, session, arguments="", kind="success"):
    """Run `/memory`, and give its text."""
    result = dsh.command(session, f"/memory {arguments}".strip())
    assert result["kind"] == kind, result
    return result["text"]


def verdict(*arguments):
    return memory(*arguments).splitlines()[0]


def prompts(site, project):
    return [text for role, text in site.stored(project) if role == "user"]


def import_logs(site, logs):
    with pytest.raises(SystemExit) as exited:
        app(["--config", str(site.config), "import", str(logs)])
    assert exited.value.code == 0


@contextmanager
def running_turn(dsh, session, text, *last_replies):
    """Start a turn whose model answers only after the body has run."""
    release, asked = threading.Event(), len(dsh.model.requests[session])
    first = Reply(call=("memory_search", {"query": text}), after=release)
    with ThreadPoolExecutor() as pool:
        replies = (first, *last_replies) if last_replies else (Reply("Done.", after=release),)
        turn = pool.submit(dsh.say, session, text, *replies)
        wait_for(lambda: len(dsh.model.requests[session]) > asked)
        try:
            yield
        finally:
            release.set()
        assert turn.result().end == "completed"


@contextmanager
def sent_command(dsh, session, arguments):
    """Give the future result of a command that the bridge has passed on to the worker."""
    with ThreadPoolExecutor() as pool:
        result = pool.submit(dsh.command, session, f"/memory {arguments}")
        wait_for(lambda: dsh.drive("events", session)[-1]["type"] == "command/run")
        dsh.drive("flush", session)  # The bridge waits for the same, and then asks.
        yield result


def test_what_is_paused_or_taken_back_stays_out_after_restarts_and_imports(site, tmp_path):
    project = site.project()
    pins = {str(project): "billing"}
    with StandInHoncho(workspaces=["team"], key=None) as honcho:
        server = {"baseURL": honcho.url, "workspaceId": "team", "userPeerId": "ada"}
        site.configure(provider={**server, "apiKeyEnv": ""}, projects=pins)
        with site.dsh() as dsh:
            dsh.say(dsh.session(project), FACT)
            session, blank = dsh.session(project), dsh.session(project)
            dsh.say(session, "Before the pause.")
            dsh.say(session, "hush: cut off", Reply("One", cut_off=True))
            assert verdict(dsh, session, "pause").startswith("Memory is paused")
            assert dsh.say(session, f"hush: {QUESTION}").block == ""
            assert "memory was paused" in verdict(dsh, session, "why")
            assert dsh.call(session, "memory_record", note="hush: a note")["isError"]
            if not OLD_DSH:
                dsh.drive("searchInSubagents", query="hush: from the child")
                task = ("subagent", {"description": "look", "prompt": "Look it up."})
                dsh.say(session, "hush: delegate", Reply(call=task))
                refused = wait_for(lambda: dsh.drive("foundInSubagent"))
                assert "paused" in json.dumps(refused["content"])
                wait_for(lambda: "subagent-settled" in str(dsh.drive("events", session)))
                dsh.say(session, "hush: once the child has reported")
            dsh.drive("fork", session, child="fork")
            dsh.say("fork", "hush: in the fork")
            memory(dsh, "fork", "resume")
            dsh.say("fork", "In the resumed fork.")

            with running_turn(dsh, "fork", "hush: still running", Reply("Done.")):
                memory(dsh, "fork", "pause")
                assert "next prompt" in verdict(dsh, "fork", "resume")
            dsh.say("fork", "The heron was delivered.")
            wait_for(lambda: "heron" in str(honcho.messages()))
            assert re.match(
                'Forgot the last turn, "The heron.*Honcho (still|may) hold',
                verdict(dsh, "fork", "forget"),
            )

            (worker,) = dsh.workers()
            with running_turn(dsh, "fork", "The owl was still queued."):
                worker.suspend()
            with sent_command(dsh, "fork", "forget") as result:
                worker.resume()
                assert "The owl" in result.result()["text"]
            worker.suspend()
            with sent_command(dsh, "fork", "remember hush: never sent twice") as result:
                worker.kill()
                assert result.result()["kind"] == "error"
            memory(dsh, blank, "pause")
            dsh.process.kill()

        with site.dsh() as dsh:
            for each in (blank, session):
                dsh.drive("resume", each)
                assert verdict(dsh, each).startswith("Memory is paused")
                dsh.say(each, "hush: after the restart")
            memory(dsh, session, "resume")
            dsh.say(session, "After the pause.")
            wait_for(lambda: "After the pause." in str(honcho.messages()))
        assert "hush" not in str(honcho.requests)

    kept = ["After the pause.", "Before the pause.", "In the resumed fork.", FACT]
    assert prompts(site, project) == kept
    assert not any(map(site.on_disk, ("hush", "heron", "The owl")))
    (tmp_path / "other").mkdir()
    other_machine = Site(tmp_path / "other", projects=pins)
    for each in (site, other_machine):
        import_logs(each, site.home)
        assert prompts(each, project) == kept


def test_a_pause_that_dsh_could_not_save_says_so(dsh, project):
    session = dsh.session(project)
    assert "was not paused" in verdict(dsh, session, "resume")
    dsh.drive("failToSave", session)
    assert "only until DSH exits" in memory(dsh, session, "pause", "error").splitlines()[0]
    dsh.drive("failToSave")
    assert verdict(dsh, session).startswith("Memory is paused")


def test_forget_takes_back_the_last_turn_and_never_an_earlier_one(shared, dsh, project):
    session = dsh.session(project)
    assert "nothing to forget" in verdict(dsh, session, "forget")
    dsh.say(session, FACT)
    dsh.say(session, "This one fails.", Reply(status=400))
    assert "not in memory" in verdict(dsh, session, "forget")
    dsh.say(session, "The gate code is walrus.", Reply("One", cut_off=True))
    note = Reply(call=("memory_record", {"note": "Gate code: walrus."}))
    dsh.say(session, "continue", note, Reply("Two"))
    assert "remember TEXT" in memory(dsh, session, "forget the gate code", "error")
    wait_for(lambda: len(shared.stored(project)) == 5)

    assert "Gate code: walrus." in memory(dsh, session, "forget").partition("Erased:")[2]
    assert "already forgotten" in verdict(dsh, session, "forget")
    with running_turn(dsh, session, "The walrus is still running."):
        assert "never will be" in verdict(dsh, session, "forget")
    dsh.say(session, "The end.")
    wait_for(lambda: "The end." in prompts(shared, project))
    assert prompts(shared, project) == ["The end.", FACT]
    assert not shared.on_disk("walrus")


def test_a_rule_is_added_and_why_names_each_part_of_the_recall(dsh, project):
    dsh.say(dsh.session(project), FACT)
    dsh.say(dsh.session(project), "Redraw the company logo as a teal heron.")
    session = dsh.session(project)
    assert verdict(dsh, session).startswith("Memory is on: ")
    assert "yet" in verdict(dsh, session, "why")
    added = memory(dsh, session, "remember Tabs,  four wide.")
    assert added.startswith("Added a rule for this project: Tabs, four wide.\n")
    assert "/memory remember --everywhere" in added
    assert "150 tokens" in memory(dsh, session, "remember " + "word " * 200, "error")
    for wrong in ("remember", "remember --everywhere", "purge"):
        assert "pause, resume" in memory(dsh, session, wrong, "error").splitlines()[0]

    block = dsh.say(session, QUESTION).block
    reasons, _, given = memory(dsh, session, "why").partition("\n\nThe block:\n")
    assert given == block
    first, rules, last, related, *_ = re.split(r"\n\n\w.*:\n", reasons)
    assert re.search(r"\n    [\d.]+% likely to help; shares \d of your prompt's words", related)
    assert re.search(r"about \d+ tokens: 1 rule, 2 memories of the last session, 2 related", first)
    assert rules.split(maxsplit=1) == [added.split()[-1], "Tabs, four wide."]
    assert "heron" in last
    assert FACT in related
    assert related.split()[0] in block
    dsh.say(session, "Translate zebra into French.")
    assert "nothing related" in verdict(dsh, session, "why")


def test_a_continued_turn_is_shown_with_the_recall_of_its_first_prompt(shared, dsh, project):
    async def related_to_the_turn():
        async with open_memory(shared.config, background=False) as opened:
            admin, scope = Admin(opened.provider), opened.session(session, cwd=project).caller.scope
            found = await admin.recalls.of_turns(
                scope, session, await admin.show_session(scope, session)
            )
            return [record.text for recalled in found.values() for record in recalled.related]

    dsh.say(dsh.session(project), FACT)
    session = dsh.session(project)
    dsh.say(session, QUESTION, Reply("One", cut_off=True))
    dsh.say(session, "continue")
    assert wait_for(lambda: asyncio.run(related_to_the_turn())) == [FACT, "Noted."]
