"""The installed command on a damaged store, and on a full disk."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dsh_honcho_sdk._store.schema import MIGRATIONS

PAGE = 4096

posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs modes and resource limits.")


@pytest.fixture
def store(cli, home):
    """A store with 300 notes in the project `billing`."""
    row = {"project": "billing", "session": "s", "role": "note", "created_at": "2026-01-05T09:00Z"}
    lines = [json.dumps(row | {"text": f"Invoice {n} is overdue."}) for n in range(300)]
    cli.inline("import", "-", input="\n".join(lines))
    return home / "state" / "memory.sqlite3"


@posix
def test_a_zeroed_page_costs_only_its_own_rows(cli, store):
    whole = store.read_bytes()
    start = whole.index(b"Invoice 150 ") // PAGE * PAGE
    lost = whole[start : start + PAGE].count(b"Invoice ")
    store.write_bytes(damaged := whole[:start] + bytes(PAGE) + whole[start + PAGE :])

    salvaged = cli("export", "--project", "billing", status=1)
    assert len(salvaged.stdout.splitlines()) == 300 - lost
    assert f"rows lost: {lost} of `memories`" in salvaged.stderr
    assert "doctor --repair" in salvaged.stderr

    checks = {check["name"]: check for check in cli.json("doctor", "--repair")["checks"]}
    assert f"memories read: {300 - lost}; rows lost: {lost} " in checks["repair"]["detail"]
    assert checks["store"]["status"] == "ok"
    (copy,) = store.parent.glob("memory.damaged-*.sqlite3")
    assert str(copy) in checks["damaged_copy"]["detail"]
    assert (copy.read_bytes(), copy.stat().st_mode & 0o777) == (damaged, 0o600)
    assert cli("export", "--project", "billing").stdout == salvaged.stdout


def test_a_store_without_its_first_pages_keeps_its_project_and_tombstones(cli, home):
    cli.inline(
        "forget", cli.inline.json("record", "The door is behind the fern.")["source_id"], "--yes"
    )
    cli.inline("record", "Invoices go out on Fridays.")
    with (home / "state" / "memory.sqlite3").open("r+b") as file:
        file.write(bytes(3 * PAGE))
    rows = map(json.loads, cli("export", status=1).stdout.splitlines())
    assert [row["role"] for row in rows] == ["note", "forgotten"]
    cli("doctor", "--repair")
    assert "Fridays" in cli.inline("search", "invoices").stdout


def leave_a_log(store):
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); "
        "db.execute(\"UPDATE memories SET session = 't'\"); db.commit(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, store], check=True)


def go_back_to_version_1(store):
    with closing(sqlite3.connect(old := store.with_name("old"))) as db:
        db.executescript(f"{MIGRATIONS[0]} PRAGMA user_version = 1; PRAGMA journal_mode = WAL;")
        db.execute("ATTACH ? AS new", (str(store),))
        for table in ("scopes", "memories", "threads", "passages"):
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        db.commit()
    old.replace(store)


def without_room(cli, *arguments):
    """Run the command in a process that cannot write a byte to any file."""
    command = ["sh", "-c", 'ulimit -f 0 && exec "$@"', "sh", cli.executable, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


@posix
@pytest.mark.parametrize(
    ("prepare", "session"), [(None, "s"), (leave_a_log, "t"), (go_back_to_version_1, "s")]
)
def test_a_new_process_reads_on_a_full_disk(prepare, session, cli, store):
    if prepare:
        prepare(store)
    exported = without_room(cli, "export", "--project", "billing")
    assert [json.loads(row)["session"] for row in exported.stdout.splitlines()] == [session] * 300
    assert "Invoice 77 " in without_room(cli, "search", "invoice 77", "--project", "billing").stdout
    refused = without_room(cli, "record", "A new note.", "--project", "billing")
    assert refused.returncode == 1
    assert "free disk space" in refused.stderr
    cli("record", "A new note.", "--project", "billing")


@posix
@pytest.mark.parametrize("command", [["list"], ["status"], ["recall", "Is invoice 77 overdue?"]])
def test_a_folder_that_was_never_seen_needs_no_room(command, cli, store):
    done = without_room(cli, *command)
    assert done.returncode == 0, done.stderr
