"""`import` on the logs that real DSH writes."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import zstandard

from dsh_honcho_bundle.dsh import plugin_row
from support.dsh import OLD_DSH, Reply, Site, wait_for


def run(site, *arguments, cwd=None):
    command = shutil.which("dsh-honcho", path=sysconfig.get_path("scripts"))
    done = subprocess.run(
        [command, "--config", site.config, *arguments, "--json"],
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.core
def test_the_logs_give_exactly_what_live_capture_kept(site, tmp_path):
    billing, shop, client = map(site.project, ("billing", "shop", "client"))
    provider = {"exclude": [str(client)], "redactPatterns": ["heron"]}
    pins = {str(billing): "billing", str(shop): "shop"}
    site.configure(provider=provider, projects=pins)
    with site.dsh() as dsh:
        first = dsh.session(billing)
        search = Reply("Interim.", reasoning="Hm.", call=("memory_search", {"query": "q"}))
        dsh.say(first, "Billing runs on Postgres, on heron.", search, Reply("Postgres."))
        dsh.say(first, "This one fails.", Reply(status=400))
        dsh.drive("fork", first, child="fork")
        dsh.say("fork", "Said in the fork.")
        dsh.drive("fork", "fork", child="fork-of-fork")
        dsh.say("fork-of-fork", "Said in its fork.")
        assert dsh.say(dsh.session(billing), "What does billing run on?").related
        dsh.say(dsh.session(client), "The client's codename is marmalade.")
        if not OLD_DSH:
            dsh.drive("move", first, cwd=str(client))
            dsh.say(first, "Said at the client's.")
            parent, before = dsh.session(shop), set(dsh.model.requests)
            task = ("subagent", {"description": "style", "prompt": "I prefer tabs"})
            dsh.say(parent, "Delegate it.", Reply(call=task), Reply("Delegated."))
            (child,) = wait_for(lambda: set(dsh.model.requests) - before - {parent})
            wait_for(lambda: any(e["type"] == "turn/end" for e in dsh.drive("events", child)))
        dsh.say(dsh.session(shop), "The shop closes at six.")
        wait_for(lambda: ("user", "The shop closes at six.") in site.stored(shop))

    def exported(site):
        rows = (run(site, "export", "--project", project).splitlines() for project in pins.values())
        return [sorted(each) for each in rows]

    live = exported(site)
    assert list(map(len, live)) == [8, 2 if OLD_DSH else 4]
    again = json.loads(run(site, "import", site.home))
    assert (again["added"], again["known"]) == (0, sum(map(len, live)))
    assert again["excluded"] == (1 if OLD_DSH else 2)

    (tmp_path / "fresh").mkdir()
    fresh = Site(tmp_path / "fresh")
    fresh.configure(provider=provider, agentMemory={"capture": "off"}, projects=pins)
    (log,) = site.home.rglob("fork/session*.zstd")
    with zstandard.open(log) as frames:
        log.with_suffix("").write_bytes(frames.read() + b'{"type":"turn/sta')
    log.unlink()
    assert json.loads(run(fresh, "import", "--dry-run", site.home))["added"] == again["known"]
    assert not fresh.state.exists()
    run(fresh, "import", site.home)
    assert exported(fresh) == live
    assert not fresh.on_disk("client's")


@pytest.mark.core
def test_cut_off_turns_are_kept_alike_live_and_from_the_logs(site, tmp_path):
    project = site.project()
    pins = {str(project): "billing"}
    site.configure(projects=pins)
    with site.dsh() as dsh:
        session = dsh.session(project)
        assert dsh.say(session, "Use ClickHouse.", Reply("One", cut_off=True)).end == "max-tokens"
        dsh.workers()[0].kill()
        dsh.say(session, "go on", Reply("Two", cut_off=True))
        dsh.say(session, "continue", Reply("Finished."))
        dsh.say(session, "Before a failure.", Reply("Three", cut_off=True))
        dsh.say(session, "This one fails.", Reply(status=400))
        dsh.say(session, "Before the exit.", Reply("Four", cut_off=True))
        dsh.command(session)
    with site.dsh() as dsh:
        dsh.drive("resume", session)
        dsh.say(session, "After the restart.", Reply("Five"))
        dsh.say(session, "Never continued.", Reply("Six", cut_off=True))
        dsh.command(session)

    live = run(site, "export", "--project", "billing").splitlines()
    assert sorted(json.loads(row)["text"] for row in live) == sorted(
        [
            *("Use ClickHouse.\n\ngo on\n\ncontinue", "One\n\nTwo\n\nFinished."),
            *("Before a failure.", "Three", "Before the exit.", "Four"),
            *("After the restart.", "Five", "Never continued.", "Six"),
        ]
    )
    (tmp_path / "fresh").mkdir()
    fresh = Site(tmp_path / "fresh")
    fresh.configure(projects=pins)
    run(fresh, "import", site.home)
    assert sorted(run(fresh, "export", "--project", "billing").splitlines()) == sorted(live)


def test_a_cut_off_turn_that_was_imported_is_not_captured_again(shared, dsh, project):
    session = dsh.session(project)
    dsh.say(session, "Use ClickHouse.", Reply("One", cut_off=True))
    (log,) = wait_for(lambda: list(shared.home.rglob(f"{session}/session*.zstd")))
    wait_for(lambda: json.loads(run(shared, "import", log))["added"])
    dsh.say(session, "continue", Reply("Finished."))
    wait_for(lambda: len(shared.stored(project)) > 2)
    texts = [text for _, text in shared.stored(project)]
    assert texts == ["Finished.", "One", "Use ClickHouse.", "continue"]


def test_the_zip_that_dsh_exports_gives_what_live_capture_kept(site, tmp_path):
    project, file = site.project(), tmp_path / "export.zip"
    pins = {str(project): "billing"}
    site.configure(projects=pins)
    route = str(Path(__file__).with_name("export_route.mjs"))
    rows = [
        plugin_row(site.config),
        {"id": "route", "name": route, "config": {"file": str(file)}},
        {"id": "export", "name": "@deepseek-ai/dsh-session-log-export"},
    ]
    with site.dsh(rows=rows) as dsh:
        session = dsh.session(project)
        dsh.say(session, "Billing runs on Postgres.", Reply("Noted.", reasoning="Hm."))
        dsh.command(session, "/memory pause")
        dsh.say(session, "Said in a pause.")
        dsh.command(session, "/memory resume")
        dsh.drive("fork", session, child="fork")
        dsh.say("fork", "Said in the fork.")
        assert dsh.command(session, f"/download {session}")["text"] == "Saved."

    (tmp_path / "fresh").mkdir()
    fresh = Site(tmp_path / "fresh")
    fresh.configure(projects=pins)
    assert json.loads(run(fresh, "import", file))["added"] == 4
    live, imported = (run(each, "export", "--project", "billing") for each in (site, fresh))
    assert sorted(imported.splitlines()) == sorted(live.splitlines())
