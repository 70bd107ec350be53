"""The step of `install` that finds earlier sessions and offers to import them."""

import json
import shlex
import sys

import pytest
import typer

from dsh_honcho_bundle.cli import _history
from dsh_honcho_sdk.testing import StandInHoncho

ASKED = "Import their prompts"
TIME = "2026-03-05T14:30:00Z"


def write_log(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return file


def claude_log(home, session, project, prompt):
    common = {"sessionId": session, "cwd": str(home / project), "timestamp": TIME}
    reply = {"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}
    rows = [
        common | {"type": "user", "uuid": f"{session}-1", "message": {"content": prompt}},
        common | {"type": "assistant", "uuid": f"{session}-2", "message": reply},
    ]
    return write_log(home / ".claude" / "projects" / project / f"{session}.jsonl", rows)


def dsh_log(dsh_home, folder, prompt):
    said = {"id": "1", "content": [{"type": "text", "text": prompt}], "source": {"kind": "user"}}
    reply = {"content": [{"type": "text", "text": "Done."}]}
    rows = [
        {"type": "session", "version": 4, "id": "past", "cwd": str(folder)},
        {"type": "turn/start", "data": {}},
        {"type": "user/message", "time": 1_700_000_000_000, "data": said},
        {"type": "assistant/message", "data": {"message": reply}},
        {"type": "turn/end", "data": {"reason": {"kind": "completed"}}},
    ]
    write_log(dsh_home / "sessions" / "past" / "session.v4.jsonl", rows)


def codex_log(home, project, prompt):
    payloads = [
        ("session_meta", {"id": "thread", "cwd": str(home / project)}),
        ("event_msg", {"type": "user_message", "message": prompt}),
        ("event_msg", {"type": "agent_message", "message": "Done."}),
    ]
    rows = [{"timestamp": TIME, "type": kind, "payload": payload} for kind, payload in payloads]
    write_log(home / ".codex" / "sessions" / "rollout-thread.jsonl", rows)


@pytest.fixture
def history(home):
    claude_log(home, "a", "billing", "Never deploy on a Friday.")
    claude_log(home, "b", "billing", "In all my projects, always write commit subjects in English.")
    claude_log(home, "c", "shop", "Always store money as integer cents.")


def stored_sessions(cli):
    return sum(project["sessions"] for project in cli.inline.json("projects"))


def install(cli, typed):
    return cli.on_terminal("install", "--capture", "--recall", typed=typed)


def test_consent_imports_and_shows_the_rules_and_a_repeat_does_not_ask(cli, home, history):
    dsh_log(home / ".dsh", home / "shop", "Where is the cart?")
    codex_log(home, "shop", "Where is the checkout?")
    screen = install(cli, "y\n")
    assert "Codex: 1 session in 1 project" in screen
    assert "DSH: 1 session in 1 project" in screen
    assert "Claude Code: 3 sessions in 2 projects" in screen
    rules = screen.partition("Found 3 standing rules")[2]
    expected = ["All projects", "in English.", "billing-", "a Friday.", "shop-", "integer cents."]
    assert sorted(expected, key=rules.index) == expected
    assert rules.count("in English.") == 1
    assert stored_sessions(cli) == 5

    screen = install(cli, "n\n")
    assert ASKED not in screen
    assert "memory has 3 already" in screen


def test_sessions_that_would_add_nothing_are_not_offered_again(cli, home, history):
    unfinished = claude_log(home, "d", "shop", "Where is the cart?")
    unfinished.write_text(unfinished.read_text().splitlines()[0] + "\n")
    claude_log(home, "e", "shop", "Don't remember this: my salary.")
    assert "Claude Code: 4 sessions" in install(cli, "y\n")
    assert ASKED not in install(cli, "n\n")

    claude_log(home, "f", "shop", "Where is the checkout?")
    assert ASKED in install(cli, "n\n")


@pytest.mark.parametrize("typed", ["\n", "\x04"], ids=["Enter", "Ctrl-D"])
def test_without_consent_nothing_is_imported(cli, history, typed):
    screen = install(cli, typed)
    assert screen.index(ASKED) < screen.index("dsh-honcho import") < screen.index("is installed")
    assert stored_sessions(cli) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="splits the command as a POSIX shell does")
def test_a_script_gets_a_command_that_follows_its_options(cli, config_file, home, history):
    config = config_file(f"exclude = ['{home / 'shop'}']").rename(home / "other.toml")
    dsh_log(home / ".dsh", home / "elsewhere", "This home was not chosen.")
    dsh_log(home / "my dsh", home / "billing", "Where are the invoices?")
    said = cli("install", "--dsh-home", home / "my dsh", "--config", config, input="y\n").stdout
    assert "Claude Code: 2 sessions in 1 project" in said
    assert cli.inline.json("projects", "--config", config) == []
    (command,) = (line for line in said.splitlines() if "dsh-honcho import" in line)
    cli.inline(*shlex.split(command)[1:])
    assert [each["sessions"] for each in cli.inline.json("projects", "--config", config)] == [3]


@pytest.mark.parametrize("local_store", ["true", "false"])
def test_history_is_never_sent_to_honcho(cli, config_file, history, local_store):
    with StandInHoncho() as honcho:
        identity = "workspaceId = 'acme'\nuserPeerId = 'ada'\napiKeyEnv = ''"
        config_file(f"{identity}\nbaseURL = '{honcho.url}'\nlocalStore = {local_store}")
        screen = install(cli, "y\n")
    assert ("Added 6 memories" if local_store == "true" else "--upload") in screen
    assert cli.inline.json("status")["pending_deliveries"] == 0
    assert honcho.requests == []


@pytest.fixture
def consent(monkeypatch):
    monkeypatch.setattr(_history, "can_ask", lambda: True)
    monkeypatch.setattr(typer, "confirm", lambda _: True)


def test_a_damaged_log_stops_neither_the_import_nor_the_installation(cli, home, history, consent):
    with claude_log(home, "d", "shop", "Where is the cart?").open("ab") as log:
        log.write(b'{"type": \xff\n{}\n' * 20)
    done = cli.inline("install")
    places = [line.partition(": ")[0].rpartition(":")[2] for line in done.stderr.splitlines()]
    assert places == ["3", "5", "7"]  # The import's other problems and its hints are left out.
    assert "20 parts of the history could not be read" in done.stdout
    assert "Never deploy on a Friday." in done.stdout


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_stopped_import_leaves_the_installation_complete(
    cli, home, history, consent, monkeypatch, error
):
    def stop(*_, **__):
        raise error

    monkeypatch.setattr(_history, "import_paths", stop)
    said = cli.inline("install").stdout
    assert said.index("not finished") < said.index("dsh-honcho import") < said.index("is installed")
    assert "deepseek-honcho" in (home / ".dsh" / "cordis.patch.yml").read_text(encoding="utf-8")
