"""`forget`, through the installed executable."""

import json
import subprocess
import sys
from datetime import UTC, datetime

from dsh_honcho import Draft, Part
from dsh_honcho_bundle import open_memory
from dsh_honcho_sdk.testing import StandInHoncho

SECRET = "The vault opens with quetzal-marmalade."

# Keeps the store open and its index loaded, as DSH's worker does.
WORKER = """
import asyncio, sys
from dsh_honcho_bundle import open_memory

async def main():
    async with open_memory() as memory:
        session = memory.session("live")
        for turn in range(60):
            await session.capture(user=f"Filler {turn}. " * 30, assistant="Noted.")
            if turn == 9:
                await session.capture(user=sys.argv[1] * 200, assistant="Quetzal, then: quetzal.")
        for query in sys.stdin:
            found = await session.call("memory_search", {"query": query})
            print(len(found["items"]), flush=True)

asyncio.run(main())
"""


async def capture(*turns, project=None):
    async with open_memory(background=False) as memory:
        for user, assistant in turns:
            await memory.session("s", project=project).capture(user=user, assistant=assistant)


def holding(home):
    files = (file for file in (home / "state").rglob("*") if file.is_file())
    return [file.name for file in files if b"quetzal" in file.read_bytes()]


def texts(rows):
    return [row["text"] for row in rows]


def id_of(rows, text):
    return next(row["source_id"] for row in rows if row["text"] == text)


async def test_it_previews_the_exchange_and_its_repeats_and_asks(cli):
    repeat = "As I said, THE VAULT opens with Quetzal \x1b[2J."
    await capture((SECRET, "Noted."), (repeat, "Noted."), ("The vault is cold.", "Noted."))
    id_ = id_of(cli.inline.json("list"), SECRET)[:8]

    refused = cli("forget", id_, "--json", status=1)
    preview = json.loads(refused.stdout)
    assert "--yes" in refused.stderr
    assert not preview["forgotten"]
    assert texts(preview["memories"]) == [SECRET, "Noted."]
    assert texts(preview["repeats"]) == [repeat]
    assert "[unknown_source_id]" in cli("forget", id_, "nothing", "--yes", status=1).stderr

    screen = cli.on_terminal("forget", id_, typed="\n")
    assert all(part in screen for part in (SECRET, "As I said", "Nothing was forgotten"))
    assert "\x1b[2J" not in screen
    assert "Forgot 2 memories" in cli.on_terminal("forget", id_, typed="y\n")
    assert len(cli.inline.json("list")) == 4
    assert "already forgotten" in cli("forget", id_).stdout


def test_no_byte_is_left_while_another_process_has_the_store_open(cli, home):
    command, pipe = [sys.executable, "-c", WORKER, SECRET], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as worker:

        def hits(query):
            print(query, file=worker.stdin, flush=True)
            return int(worker.stdout.readline())

        assert hits("quetzal") == 2
        assert holding(home)
        cli("forget", cli.inline.json("search", "marmalade")["items"][0]["source_id"], "--yes")
        assert not holding(home)
        assert hits("quetzal") == 0
        assert hits("filler")


async def test_a_delivered_and_a_queued_memory(cli, config_file, home):
    with StandInHoncho(workspaces=["team"]) as honcho:
        config_file(
            f"baseURL = '{honcho.url}'\nworkspaceId = 'team'\nuserPeerId = 'ada'\napiKeyEnv = ''\n"
            "drainTimeoutMs = 0"
        )
        await capture((SECRET, "Noted."))
        await capture(("The vault is elsewhere.", "Noted."), project="other")
        cli.inline("flush")
        await capture(("The quetzal sleeps in the vault.", "Noted."))
        rows = cli.inline.json("list", "--role", "user")
        (session,) = {m["session_id"] for m in honcho.messages() if m["content"] == SECRET}

        said = cli("forget", *(row["source_id"][:8] for row in rows), "--yes").stdout
        assert f"Withdrawn before it reached Honcho: {rows[0]['source_id'][:8]}" in said
        assert f"Honcho still holds {rows[1]['source_id'][:8]}" in said
        assert f"{honcho.url}/v3/workspaces/team/sessions/{session}" in said

        cli.inline("sync", "--upload")
        assert cli.inline.json("search", "vault")["items"] == []
        assert len(cli.inline.json("list", "--project", "other")) == 2
        assert len(honcho.messages()) == 4
        assert not holding(home)


def test_a_correction_is_undone_and_no_import_brings_it_back(cli, home):
    note = cli.inline.json("record", "The vault is open.")["source_id"]
    correction = cli.inline.json("correct", SECRET, "--supersedes", note)["source_id"]
    rows = [json.loads(line) for line in cli.inline("export").stdout.splitlines()]
    without_id = {key: value for key, value in rows[-1].items() if key != "source_id"}
    file = home / "rows.jsonl"
    file.write_text("\n".join(map(json.dumps, [*rows, without_id])), encoding="utf-8")

    assert texts(cli.json("forget", correction, "--yes")["restored"]) == ["The vault is open."]
    cli("import", file)
    assert texts(cli.inline.json("search", "vault")["items"]) == ["The vault is open."]
    assert not holding(home)


async def test_remote_previews_and_then_replaces_the_session(cli, config_file):
    with StandInHoncho(workspaces=["team"]) as honcho:
        config_file(
            f"baseURL = '{honcho.url}'\nworkspaceId = 'team'\nuserPeerId = 'ada'\napiKeyEnv = ''"
        )
        await capture((SECRET, "Noted."), ("The vault is cold.", "Brr."))
        id_ = id_of(cli.inline.json("list"), SECRET)
        preview = cli("forget", id_, "--remote", status=1).stdout
        assert "with 2 forgotten messages. Its 2 other messages will be sent again" in preview
        assert len(cli.inline.json("list")) == 4
        assert "Deleted 1 session in Honcho" in cli("forget", id_, "--remote", "--yes").stdout
        honcho.purge()
        assert [message["content"] for message in honcho.messages()] == [
            "The vault is cold.",
            "Brr.",
        ]


async def test_forgetting_travels_in_an_export(cli, config_file, home):
    await capture((SECRET, "Noted."), ("The vault is cold.", "Brr."))
    before = cli("export").stdout
    cli("forget", id_of(cli.inline.json("list"), SECRET), "--yes")
    after = cli("export").stdout
    assert "quetzal" not in after
    assert [json.loads(row)["role"] for row in after.splitlines()][2:] == ["forgotten"] * 2

    (home / "state").rename(home / "first machine")
    cli.inline("import", "-", input=before)
    cli.inline("import", "-", "--into", "moved", input=before)
    assert cli.json("import", "-", "--dry-run", input=after)["erased"] == 2
    assert "2 erased as forgotten elsewhere" in cli("import", "-", input=after).stdout
    assert cli.inline.json("import", "-", input=before)["forgotten"] == 2
    assert cli("export").stdout == after
    # A memory that was moved to another project, and forgotten where it came from, stays.
    assert len(cli.inline.json("import", "-", "--into", "moved", input=after)["not_erased"]) == 2
    advice = cli.inline("import", "-", "--into", "moved", input=after).stderr.split("`")[1]
    assert "Forgot 2 memories" in cli(*advice.split()[1:], "--yes").stdout


async def test_it_names_each_workspace_that_still_holds_the_text(cli, config_file):
    with StandInHoncho(workspaces=["first", "second"]) as honcho:

        def use(workspace):
            server = f"baseURL = '{honcho.url}'\nuserPeerId = 'ada'\napiKeyEnv = ''"
            config_file(f"{server}\nworkspaceId = '{workspace}'")

        use("first")
        await capture((SECRET, "Noted."))
        use("second")
        cli.inline("sync", "--adopt", "first/ada")
        done = cli("forget", id_of(cli.inline.json("list"), SECRET), "--remote", "--yes")
        assert f"{honcho.url}/v3/workspaces/first, which you used earlier" in done.stderr
        use("first")
        assert "`dsh-honcho forget --remote` deletes it" in cli.inline("sync").stderr
        assert "earlier" not in cli("forget", "--remote", "--yes").stderr
        honcho.purge()
        assert not any(each.messages for each in honcho.workspaces["first"].sessions.values())


async def test_list_shows_any_year(cli):
    async with open_memory(background=False) as memory:
        scope = memory.session("s").caller.scope
        for year, month, day in ((1, 1, 1), (9999, 12, 31)):
            time = datetime(year, month, day, month, tzinfo=UTC)
            await memory.provider.write(Draft(scope, "s", (Part("note", "Once."),), None, time))
    for zone in ("EAST-13", "WEST+12"):
        assert len(cli("list", env={"TZ": zone}).stdout.splitlines()) == 3
