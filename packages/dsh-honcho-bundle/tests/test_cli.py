"""The memory commands, through the installed command."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import pytest
import typer

from dsh_honcho_bundle import open_memory
from dsh_honcho_bundle.cli._options import parse_time_option


def test_a_note_is_corrected_by_the_start_of_its_id(cli):
    short = cli("record", "Deploys go out on Tuesdays.").stdout.split()[2]
    correction = cli.json("correct", "Deploys go out on Mondays.", "--supersedes", short)
    found = cli("search", "deploys", "Tuesdays").stdout
    assert correction["source_id"][:8] in found
    assert "Tuesdays" not in found
    new, old = cli.json("list")
    assert old["source_id"].startswith(short)
    assert new == {
        "project": old["project"],
        "session": "cli",
        "role": "correction",
        "text": "Deploys go out on Mondays.",
        "created_at": new["created_at"],
        "source_id": correction["source_id"],
        "created_by_peer": "user",
        "observer": "assistant",
        "observed": "user",
        "supersedes": old["source_id"],
    }


async def test_json_is_what_the_tools_return(cli):
    cli("record", "-", "--project", "web", input="\ufeffThe cache is Redis.\r\n")
    async with open_memory(background=False) as memory:
        session = memory.session("any", project="web")
        found = await session.call("memory_search", {"query": "cache"})
        status = await session.call("memory_status")
    assert found["items"][0]["text"] == "The cache is Redis."
    assert cli.json("search", "cache", "--project", "web") == found
    assert cli.json("status", "--project", "web") == status
    assert cli.json("search", "cache")["items"] == []


async def test_filters_narrow_list_and_search(cli):
    async with open_memory(background=False) as memory:
        for day in (1, 10, 20):
            await memory.session(f"s{day}").capture(
                user=f"deploy {day}",
                assistant=f"deployed {day}",
                created_at=datetime(2026, 3, day, 12, tzinfo=UTC),
            )
    rows = cli.json("list", "--since", "2026-03-05", "--until", "2026/3/15", "--role", "user")
    assert [row["text"] for row in rows] == ["deploy 10"]
    items = cli.json("search", "deploy", "--session", "s20")["items"]
    assert {item["session_id"] for item in items} == {"s20"}
    limited = cli("list", "--limit", "1")
    assert len(limited.stdout.splitlines()) == 2
    assert "--limit" in limited.stderr


def test_times_are_read_as_typed_and_ambiguous_ones_refused():
    assert parse_time_option("2026-03-05T14:30Z") == datetime(2026, 3, 5, 14, 30, tzinfo=UTC)
    assert parse_time_option("2026.3.5") == parse_time_option("2026-03-05 00:00")
    assert (
        parse_time_option("2w")
        <= datetime.now(UTC) - timedelta(days=14)
        <= parse_time_option("13d")
    )
    assert parse_time_option("Yesterday") < parse_time_option("today") <= datetime.now(UTC)
    with pytest.raises(typer.BadParameter, match="year first"):
        parse_time_option("03/05/2026")


def test_recall_shows_the_block_even_while_switched_off(cli, config_file):
    config_file(off=True)
    cli.inline("record", "Billing runs on Postgres.")
    done = cli("recall", "What does billing run on?")
    assert "Billing runs on Postgres." in done.stdout
    assert "Recall is off" in done.stderr
    assert cli.json("recall", "zebra") == {"block": None}


def test_stored_text_cannot_act_on_the_terminal(cli):
    cli.inline(
        "record", "trap \x1b]0;title\x07 \x9b2J \u202egnp.exe [bold]loud[/bold] [/oops] :smile:"
    )
    screens = [cli(*command).stdout for command in (["search", "trap"], ["list", "--json"])]
    screens += [cli("recall", "trap").stdout, cli.on_terminal("list", env={"NO_COLOR": "1"})]
    for screen in screens:
        assert not set(screen) & set("\x1b\x07\x9b\u202e")
        assert all(text in screen for text in ("[bold]loud[/bold]", "[/oops]", ":smile:"))


def test_output_is_utf8_whatever_the_locale(cli):
    cli("record", "配置 café")
    assert "配置 café" in cli("list", env={"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no EPIPE")
def test_a_closed_pipe_is_quiet(cli):
    reader, writer = os.pipe()
    os.close(reader)
    command = [cli.executable, "status"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--config", "gone.toml", "status"], "config_not_found"),
        (["status", "--config", "."], "unreadable_file"),
        (["record", " "], "empty_text"),
        (["list", "--project", "two words"], "invalid_id"),
    ],
)
def test_an_error_is_a_cause_and_a_code_on_stderr(cli, arguments, code):
    done = cli(*arguments, status=1)
    assert done.stdout == ""
    assert done.stderr.startswith("error: ")
    assert f"[{code}]" in done.stderr


def test_an_excluded_folder_beats_the_project_option(cli, config_file, home):
    config_file("exclude = ['~/project']")
    assert "[excluded]" in cli("record", "Private.", "--project", "web", status=1).stderr
    assert not (home / "state").exists()


def test_status_says_where_things_are_and_quotes_nothing(cli, home):
    cli.inline("record", "Private.")
    screen = cli("status").stdout
    assert str(home / "state") in screen
    assert str(home / "config.toml") in screen
    assert "Private" not in screen


def test_version_and_completion(cli):
    assert cli("--version").stdout == f"dsh-honcho {version('dsh-honcho-bundle')}\n"
    asked = {"_DSH_HONCHO_COMPLETE": "complete_bash", "COMP_WORDS": "x rec", "COMP_CWORD": "1"}
    assert cli(env=asked).stdout.split() == ["record", "recall"]


@pytest.mark.parametrize(
    ("command", "heavy"),
    [("--help", {"pydantic", "rich", "anyio"}), ("status", {"numpy", "onnxruntime", "rich"})],
)
def test_start_up_imports_nothing_heavy(cli, command, heavy):
    report = cli(command, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & heavy


def test_record_does_not_wait_for_the_end_of_an_endless_input(cli):
    command = [cli.executable, "record", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(b"yes\n" * 2**22 + b"y")  # One byte past the limit, and no end.
        process.stdin.flush()
        assert process.wait(60) == 1
