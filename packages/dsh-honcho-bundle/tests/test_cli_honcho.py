"""The commands for Honcho, through the installed executable."""

import pytest

from dsh_honcho import ConfigError
from dsh_honcho_bundle import open_memory
from dsh_honcho_sdk.testing import Fault, StandInHoncho


@pytest.fixture
def honcho(monkeypatch):
    with StandInHoncho(workspaces=["team", "other"], key="made-up-" + "k7" * 12) as server:
        monkeypatch.setenv("HONCHO_API_KEY", server.key)
        yield server


@pytest.fixture
def turn_on(cli, config_file, honcho):
    """Point the configuration at `honcho`. Only a flush delivers."""

    def write(workspace="team"):
        return config_file(
            f"baseURL = '{honcho.url}'\nworkspaceId = '{workspace}'\nuserPeerId = 'ada'\n"
            "drainTimeoutMs = 0"
        )

    return write


async def remember(*notes):
    async with open_memory(background=False) as memory:
        for note in notes:
            await memory.session("any").call("memory_record", {"note": note})


def texts(honcho, workspace="team"):
    return [message["content"] for message in honcho.messages(workspace)]


async def test_flush_fails_with_the_cause_until_all_is_delivered(cli, honcho, turn_on):
    turn_on()
    await remember("Private.")
    done = cli("flush", status=1, env={"HONCHO_API_KEY": "wrong"})
    assert "1 pending" in done.stdout
    assert "[honcho_unauthorized]" in done.stderr
    screen = cli("status").stdout
    assert all(word in screen for word in (honcho.url, "open", "honcho_unauthorized", "apiKeyEnv"))
    assert not any(word in screen for word in ("Private", honcho.key))
    assert cli.json("flush") == {
        "delivered": 1,
        "pending_deliveries": 0,
        "dead_letter_count": 0,
        "error_code": None,
    }
    assert texts(honcho) == ["Private."]


def test_imported_notes_reach_another_machine_with_their_origin(cli, home, honcho, turn_on):
    file = turn_on()
    (home / "notes.md").write_text("- Always use tabs for indentation.")
    assert cli.inline.json("import", "--upload", "--into", "shop", home / "notes.md")["delivered"]
    file.write_text(file.read_text().replace(str(home / "state"), str(home / "other")))
    cli.inline("sync", "--project", "shop")
    (row,) = cli.inline.json("list", "--project", "shop")
    assert (row["observer"], row["created_by_peer"]) == ("markdown", "markdown")
    assert "tabs" not in cli.inline("rules", "list", "--project", "shop").stdout


async def test_a_dead_letter_is_listed_and_retried(cli, honcho, turn_on, monkeypatch):
    file = turn_on()
    await remember("Refused.", "Taken.")
    honcho.fault = lambda request: Fault.status(422) if b"Refused." in request.raw else None
    flushed = cli.json("flush", status=1)
    assert (flushed["delivered"], flushed["error_code"]) == (1, "dead_letter")
    honcho.fault = None
    monkeypatch.delenv("DSH_HONCHO_CONFIG")
    table = cli("--config", file, "outbox", "list").stdout
    short_id, state, code, *_ = table.splitlines()[1].split()
    assert (state, code) == ("dead-letter", "honcho_rejected")
    assert "Refused" not in table
    assert cli.json("outbox", "retry", short_id, "--config", file)["retried"] == 1
    cli.inline("flush", "--config", file)
    assert texts(honcho) == ["Taken.", "Refused."]


async def test_a_delivery_changes_its_destination_only_on_request(cli, honcho, turn_on):
    turn_on("other")
    await remember("Waiting.")
    turn_on("team")
    assert "[other_destination]" in cli("flush", status=1).stderr
    (row,) = cli.json("outbox", "list")
    assert row["destination"].endswith("/other")
    cli("outbox", "retry", row["delivery_id"], "--redirect", status=2)
    assert "Redirected 1 delivery" in cli("outbox", "retry", "--redirect").stdout
    cli.inline("flush")
    assert (texts(honcho), texts(honcho, "other")) == (["Waiting."], [])


async def test_sync_adopts_and_uploads_only_what_it_is_told_to(cli, honcho, turn_on, home):
    await remember("From before.")
    turn_on()
    assert "sync --adopt dsh/user" in cli("sync", "--upload", input="y\n").stderr
    assert "[nothing_to_adopt]" in cli("sync", "--adopt", "dsh/bob", status=1).stderr
    assert honcho.messages() == []
    report = cli.json("sync", "--adopt", "dsh/user", "--upload")
    assert (report["adopted"], report["delivered"], report["other_ids"]) == (1, 1, {})
    assert texts(honcho) == ["From before."]

    (home / "state").rename(home / "another machine")
    assert cli.json("sync", "--project", report["project"])["pulled"] == 1


async def test_sync_asks_on_a_terminal_and_the_default_is_no(cli, config_file):
    await remember("From before.")
    config_file("userPeerId = 'ada'")
    assert "Left 1 memory under dsh/user" in cli.on_terminal("sync", typed="\n")
    assert "Adopted 1 memory" in cli.on_terminal("sync", typed="y\n")


def test_a_request_does_not_load_the_command_line_of_httpx(cli, honcho, turn_on):
    turn_on()
    imported = cli("sync", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "httpx" in imported
    assert "pygments" not in imported


def test_an_outage_is_not_taken_for_success(cli, honcho, turn_on):
    turn_on()
    honcho.fault = lambda request: Fault.status(503)
    assert cli.json("sync", status=1)["error_code"] == "honcho_unavailable"
    assert "Honcho did not answer" in cli("search", "anything").stderr


async def test_only_what_goes_to_honcho_needs_the_key(cli, honcho, turn_on, monkeypatch):
    turn_on()
    monkeypatch.delenv("HONCHO_API_KEY")
    with pytest.raises(ConfigError, match="HONCHO_API_KEY"):
        await remember("Never kept.")
    assert cli.json("record", "Kept.")["queued"]
    assert "[missing_key]" in cli("flush", status=1).stderr
    status = cli("status", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "HONCHO_API_KEY" in status.stdout
    assert not {"httpx", "numpy", "rich"} & set(status.stderr.split())
    installed = cli("install")
    assert f"go to Honcho at {honcho.url}" in installed.stdout
    assert "HONCHO_API_KEY" in installed.stderr
    assert honcho.requests == []
