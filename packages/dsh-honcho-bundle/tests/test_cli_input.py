"""What commands take from their working folder and from standard input."""

import json
import shutil
import subprocess
import sys
import time

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's birth times")
def test_a_copied_repository_is_apart_and_the_user_is_told_how_to_link_it(cli, home, config_file):
    for arguments in (["init"], ["remote", "add", "origin", "https://git.example/acme/billing"]):
        subprocess.run(["git", *arguments], check=True, capture_output=True)
    assert cli("record", "Deploys go out on Tuesdays.").stderr == ""
    time.sleep(0.02)  # Longer than a tick of the file system's clock.
    copy = shutil.copytree(home / "project", home / "copy")

    found = cli("search", "deploys", cwd=copy)
    assert "Tuesdays" not in found.stdout
    line = found.stderr.splitlines()[0].partition("configuration: ")[2]
    assert line
    assert line in cli("status", cwd=copy).stdout

    config_file(tables=f"[projects]\n{line}\n")
    found = cli("search", "deploys", cwd=copy)
    assert "Tuesdays" in found.stdout
    assert found.stderr == ""


@pytest.mark.parametrize("command", ["record", "correct"])
def test_input_past_the_limit_is_refused_and_nothing_is_kept(cli, command):
    refused = cli(command, "-", input="word " * (2**24 // 5 + 1), status=1)
    assert "[input_too_large]" in refused.stderr
    assert cli.inline.json("list") == []


def test_input_below_the_limit_is_read_to_its_end(cli):
    cli("record", "-", input=" " * 5 * 2**20 + "Deploys go out on Tuesdays.")
    assert [row["text"] for row in cli.inline.json("list")] == ["Deploys go out on Tuesdays."]


def test_import_reads_the_role_of_a_tombstone_in_any_case(cli):
    cli.inline("record", "Deploys go out on Tuesdays.", "--project", "billing")
    (memory,) = cli.inline.json("list", "--project", "billing")
    tombstone = json.dumps(memory | {"role": " Forgotten", "text": ""})
    assert cli.json("import", "-", input=tombstone)["erased"] == 1


def test_import_stops_reading_objects_that_are_not_rows(cli):
    report = cli.json("import", "-", input='{"role": "user", "text": "Hi."}\n' * 30_000, status=1)
    assert report["problems"] == 10_001  # The last one says that the rest was not read.
