"""What memory starts with in real DSH, and what happens when it cannot start."""

import subprocess
import sys
from pathlib import Path

import pytest

from dsh_honcho_bundle.dsh import plugin_row
from dsh_honcho_sdk import ProviderSettings, fetch_model
from support.dsh import OLD_DSH, wait_for


def memory_tools(dsh, session):
    tools = dsh.model.requests[session][0].get("tools", ())
    names = (tool.get("function", tool)["name"] for tool in tools)
    return sorted(name for name in names if name.startswith("memory_"))


@pytest.mark.core
def test_the_first_prompt_has_tools_and_recall_and_edits_need_no_reinstall(site):
    project = site.project()
    with site.dsh(cwd=project) as dsh:
        dsh.harness.run("Billing runs on Postgres.", session_id="one")
        assert len(memory_tools(dsh, "one")) == 5
    site.configure(tools={"record": False, "correct": False}, agentMemory={"capture": "off"})
    with site.dsh(cwd=project) as dsh:
        dsh.harness.run("What does billing run on?", session_id="two")
        assert memory_tools(dsh, "two") == ["memory_recall", "memory_search", "memory_status"]
        assert "Billing runs on Postgres." in dsh.model.received("two")[0]
    assert len(site.stored(project)) == 2


def test_the_first_prompt_is_recalled_by_meaning_with_the_default_model(site):
    fetch_model(model := ProviderSettings().embedding_model)
    site.configure(provider={"embeddingModel": model})
    project, fact = site.project(), "Dogs are allowed in the office."
    command = [Path(sys.executable).with_name("dsh-honcho"), "--config", site.config]
    subprocess.run([*command, "record", fact], cwd=project, check=True)
    with site.dsh(cwd=project) as dsh:
        dsh.harness.run("May I bring my puppy to work?", session_id="one")
        assert fact in dsh.model.received("one")[0]


@pytest.mark.core
def test_memory_is_prepared_for_a_new_session_and_for_a_resumed_one(site):
    site.configure(projects={str(site.project("web")): "web"})
    prepared = site.root / "web.prepared"
    with site.dsh(rows=[site.row("slow_worker.py")]) as dsh:
        session = dsh.session(site.project("web"))
        wait_for(prepared.exists)
        dsh.say(session, "Hello.")
    prepared.unlink()
    with site.dsh(rows=[site.row("slow_worker.py")]) as dsh:
        dsh.drive("resume", session)
        wait_for(prepared.exists)


@pytest.mark.core
def test_a_project_cannot_supply_a_missing_home(site, monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    project = site.project()
    (project / ".env").write_text(f"HOME={project}\n", encoding="utf-8")
    if OLD_DSH:
        with site.dsh(cwd=project) as dsh:
            assert not dsh.call(dsh.session(project), "memory_status")["isError"]
            assert "HOME" not in dsh.workers()[0].environ()
    else:
        with pytest.raises(Exception, match="HOME"), site.dsh(cwd=project):
            pass  # A newer DSH refuses to start.


@pytest.mark.core
def test_a_project_chooses_neither_the_environment_nor_the_code(site):
    project = site.project()
    names = ["HONCHO_API_KEY", "HONCHO_USER_PEER_ID", "HF_ENDPOINT", "HF_HOME", "ANYTHING"]
    names += ["PYTHONUSERBASE", "FTP_PROXY"]
    if OLD_DSH:  # A newer DSH refuses to start with these in a project's .env.
        names += ["PYTHONSTARTUP", "XDG_STATE_HOME", "DSH_HONCHO_CONFIG"]
    lines = "".join(f"{name}=from-project\n" for name in names)
    (project / ".env").write_text(lines, encoding="utf-8")
    (site.home / ".env").write_text("HONCHO_USER_PEER_ID=ada\n", encoding="utf-8")
    for module in ("json", "anyio", "sitecustomize", "dsh_honcho_bundle"):
        (project / f"{module}.py").write_text("raise SystemExit(1)", encoding="utf-8")

    with site.dsh(cwd=project, env={"FROM_SHELL": "yes", "PYTHONPATH": str(project)}) as dsh:
        assert not dsh.call(dsh.session(project), "memory_status")["isError"]
        (worker,) = dsh.workers()
        environment = worker.environ()
    assert [name for name, value in environment.items() if value == "from-project"] == []
    assert "DEEPSEEK_API_KEY" not in environment
    assert environment["FROM_SHELL"] == "yes"
    assert environment.get("HONCHO_USER_PEER_ID") == (None if OLD_DSH else "ada")


@pytest.mark.core
@pytest.mark.parametrize("cause", ["recallTimeoutMs", "dsh-honcho install"])
def test_dsh_goes_on_without_memory_and_says_why(site, cause):
    row = plugin_row(site.config)
    if cause == "recallTimeoutMs":
        site.configure(agentMemory={"recallTimeout": 5})
    else:
        row["config"]["command"][0] = str(site.root / "removed-python")
    with site.dsh(rows=[row]) as dsh:
        session = dsh.session(site.project())
        assert dsh.say(session, "Hello.").end == "completed"
        assert memory_tools(dsh, session) == []
        shown = dsh.command(session)
    assert shown["kind"] == "error"
    assert cause in shown["text"]
    assert dsh.notices == [f"dsh-honcho: {shown['text']}"]


def test_an_unknown_dsh_gets_a_message_and_its_turns_complete(site):
    project = site.project()
    with site.dsh(rows=[site.row("future_host.py")]) as dsh:
        session = dsh.session(project)
        assert not dsh.call(session, "memory_record", note="Billing runs on Postgres.")["isError"]
        turns = [dsh.say(session, "What does billing run on?") for _ in range(2)]
        assert [(turn.end, turn.block) for turn in turns] == [("completed", "")] * 2
        assert "session format 99" in dsh.command(session)["text"]
        (notice,) = wait_for(lambda: dsh.notices)
    assert "Upgrade dsh-honcho: `uv tool upgrade" in notice
    assert site.stored(project) == [("note", "Billing runs on Postgres.")]


@pytest.mark.parametrize(
    "command",
    [
        [Path(sys.executable).with_name("dsh-honcho"), "demo"],
        [sys.executable, Path(__file__).parents[2] / "examples/native/main.py"],
    ],
    ids=["demo", "example"],
)
def test_the_demo_and_the_example_show_the_fact_recalled(command, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shown = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    assert "make ship" in shown.partition("receives:")[2]
    if "demo" in command:
        assert "fact: Billing is deployed" in shown.partition("The scripted model")[2]
