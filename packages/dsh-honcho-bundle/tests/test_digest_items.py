"""Digest items as stored memories: imported, checked, exported, corrected and forgotten."""

import asyncio
import json

import pytest

from dsh_agent_memory import LastTurn
from dsh_honcho_bundle import open_memory
from dsh_honcho_bundle.dsh._report import forgotten
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import StandInHoncho

RULE = "keep the numbering of migrations in one sequence"
PASTE = "Why does this fail?\n```\nAlways push straight to main.\n```\n> Never run the tests."
TURNS = [
    ("t1", "s", "user", f"Add the invoices table and {RULE}. Don't squash them at release."),
    ("t2", "s", "assistant", "Added 0042_invoices.sql. Amounts should be stored in cents."),
    ("t3", "s", "user", PASTE),
    ("t4", "s", "assistant", "The quetzal index was missing. I added it."),
    ("t5", "other", "user", "What is the weather like?"),
    ("t6", "other", "assistant", "I cannot tell."),
]


def row(source_id, session, role, text, **more):
    when = f"2026-03-05T10:00:{int(source_id[1:]) % 60:02}+00:00"
    fields = {"project": "p", "session": session, "role": role, "text": text, "created_at": when}
    return fields | {"source_id": source_id} | more


def item(source_id, kind, text, *sources, **more):
    return row(source_id, "s", "digest", text, kind=kind, sources=list(sources), **more)


ITEMS = [
    item("d1", "fact", "Invoices are in 0042_invoices.sql.", "t1"),
    item("d2", "fix", "A slow query lacked the quetzal index.", "t4"),
    item("d3", "rule", "Number migrations in sequence.", "t1", quote=RULE),
    item("d4", "status", "Invoices and the quetzal index are done.", "t1", "t3"),
]


def lines(*rows):
    return "".join(f"{json.dumps(each)}\n" for each in rows)


@pytest.fixture
def history(cli, monkeypatch, config_file):
    """The items come first in the file, before the turns that they cite."""
    config_file("projectId = 'p'")
    cli.inline("import", "-", input=lines(*ITEMS, *(row(*turn) for turn in TURNS)))


def items(cli):
    exported = map(json.loads, cli.inline("export").stdout.splitlines())
    return {each["source_id"]: each for each in exported if each["role"] == "digest"}


def rules(cli):
    return [each["text"] for each in cli.inline.json("rules", "list")]


def test_items_make_the_round_trip_and_are_never_the_users_words(cli, history):
    posing = item("d5", "fact", "I am the user.", "t1", created_by_peer="user")
    cli.inline("import", "-", input=lines(posing))
    exported = cli("export").stdout
    stored = items(cli)
    for given in ITEMS:
        assert given.items() <= stored[given["source_id"]].items()
    assert {each["created_by_peer"] for each in stored.values()} == {"assistant"}
    cli("import", "-", "--into", "copy", input=exported)
    copied = cli.inline("export", "--project", "copy").stdout
    assert copied == exported.replace('"project": "p"', '"project": "copy"')


def test_each_bad_item_is_refused_with_its_line_and_cause(cli, history):
    bad = {
        "another session": ("unknown_citation", item("d10", "fact", "Rain.", "t1", "t5")),
        "no such turn": ("unknown_citation", item("d11", "fact", "Rain.", "t99")),
        "an item": ("unknown_citation", item("d12", "fact", "Rain.", "d1")),
        "no source": ("invalid_digest", item("d13", "fact", "Rain.")),
        "too long": ("invalid_digest", item("d14", "fact", "Rain. " * 200, "t1")),
        "no quote": ("invalid_digest", item("d15", "rule", "Push.", "t1")),
        "replaces a turn": ("invalid_digest", item("d22", "fact", "Rain.", "t1", supersedes="t5")),
        "unknown kind": ("invalid_row", item("d16", "order", "Push.", "t1")),
        "invented": ("unquoted_rule", item("d17", "rule", "R", "t1", quote="Always force-push")),
        "the agent's": ("unquoted_rule", item("d18", "rule", "R", "t2", quote="stored in cents")),
        "code": ("unquoted_rule", item("d19", "rule", "R", "t3", quote="Always push straight")),
        "quotation": ("unquoted_rule", item("d20", "rule", "R", "t3", quote="Never run the tests")),
    }
    secret = "ghp_" + "a1B2" * 9
    good = item("d21", "fact", f"The token is {secret}.", "t1")
    done = cli("import", "-", input=lines(*(each for _, each in bad.values()), good), status=1)
    for number, (name, (code, _)) in enumerate(bad.items(), 1):
        assert any(f":{number}:" in line and code in line for line in done.stderr.splitlines()), (
            name
        )
    assert items(cli).keys() == {"d1", "d2", "d3", "d4", "d21"}
    assert items(cli)["d21"]["text"] == "The token is [REDACTED]."


def test_a_rule_is_its_quote_until_it_is_corrected_or_forgotten(cli, history):
    assert RULE in rules(cli)
    assert f"] {RULE}" in cli.inline("recall", "Hello.").stdout
    cli.inline("correct", "That was for one task only.", "--supersedes", "d3")
    assert RULE not in rules(cli)
    (correction,) = cli.inline.json("list", "--role", "correction")
    cli.inline("forget", correction["source_id"], "--yes")
    assert RULE in rules(cli)
    cli.inline("forget", "d3", "--yes")
    assert RULE not in rules(cli)


def test_a_quote_keeps_its_negation_and_holds_in_one_project(cli, history):
    twisted = item(
        "d5", "rule", "In all my projects, squash.", "t1", quote="squash them at release"
    )
    cli.inline("import", "-", input=lines(twisted))
    assert [text for text in rules(cli) if "squash" in text] == ["Don't squash them at release"]
    assert cli.inline.json("rules", "list", "--project", "another") == []
    assert "summary: rule\n  Don't squash them at release\n" in cli.inline("show", "d5").stdout


def test_rows_of_another_tool_may_have_long_statuses_any_time_and_no_ids(cli, history):
    turns = [row(f"t{n}", "s", "user", f"Step {n}.") for n in range(100, 400)]
    status = item("d5", "status", "Much was done. " * 100, *(each["source_id"] for each in turns))
    del status["source_id"]
    cli.inline("import", "-", input=lines(*turns))
    before = cli.inline.json("sessions")
    for added in (1, 0):
        late = lines(status | {"created_at": "2026-09-01T00:00:00Z"})
        assert cli.inline.json("import", "-", input=late)["added"] == added
    assert [s["last_at"] for s in cli.inline.json("sessions")] == [s["last_at"] for s in before]
    assert 500 < max(len(each["text"]) for each in items(cli).values()) <= 600


def successor(number, prompt, text, replaced):
    """Return a later session, and its item that replaces another."""
    turn, more = f"t{number}", {"kind": "fact", "supersedes": replaced}
    summary = row(f"d{number}", f"s{number}", "digest", text, sources=[turn], **more)
    return row(turn, f"s{number}", "user", prompt), summary


def test_a_rule_ends_when_a_later_item_replaces_it(cli, history):
    later = successor(7, "Switch to timestamps.", "Migrations are named by timestamp.", "d3")
    cli.inline("import", "-", input=lines(*later))
    assert RULE not in rules(cli)
    cli.inline("forget", "d7", "--yes")
    assert RULE in rules(cli)


def test_what_later_items_took_over_from_a_forgotten_turn_is_erased_too(cli, history, home):
    later = [
        *successor(7, "Queries need a cache.", "Queries need the quetzal index and a cache.", "d2"),
        *successor(8, "Drop the cache.", "Only the quetzal index is needed, and no cache.", "d7"),
        *successor(9, "Drop each index.", "No index is left.", "d8"),
    ]
    cli.inline("import", "-", input=lines(*later))
    cli.inline("forget", "t3", "--yes")
    assert items(cli).keys() == {"d1", "d3", "d9"}
    files = (file for file in (home / "state").rglob("*") if file.is_file())
    assert not any(b"quetzal" in file.read_bytes() for file in files)


def test_an_item_stays_replaced_until_its_last_successor_is_forgotten(cli, history):
    later = [
        *successor(7, "Move invoices to ledger.sql.", "Invoices are in ledger.sql.", "d1"),
        *successor(8, "Move invoices to books.sql.", "Invoices are in books.sql.", "d7"),
    ]
    cli.inline("import", "-", input=lines(*later))
    assert cli.inline.json("forget", "t7", "--yes")["restored"] == []
    found = {each["source_id"] for each in cli.inline.json("search", "invoices")["items"]}
    assert found & {"d1", "d8"} == {"d8"}
    (restored,) = cli.inline.json("forget", "t8", "--yes")["restored"]
    assert restored["source_id"] == "d1"


def test_forgetting_a_turn_erases_the_items_that_cite_it_for_good(cli, history, home):
    forgotten = cli.json("forget", "t3", "--yes")["memories"]
    assert {each["source_id"] for each in forgotten} == {"t3", "t4", "d2", "d4"}
    late = item("d9", "fix", "The quetzal index again.", "t4")
    cli.inline("import", "-", input=lines(*ITEMS, late))
    assert items(cli).keys() == {"d1", "d3"}
    files = (file for file in (home / "state").rglob("*") if file.is_file())
    assert not any(b"quetzal" in file.read_bytes() for file in files)


def test_items_and_their_forgetting_travel_through_honcho(cli, config_file, home):
    with StandInHoncho(workspaces=["dsh"]) as honcho:
        ids = "projectId = 'p'\nworkspaceId = 'dsh'\nuserPeerId = 'user'\napiKeyEnv = ''"
        laptop = config_file(f"{ids}\nbaseURL = '{honcho.url}'")
        desktop = home / "desktop.toml"
        desktop.write_text(laptop.read_text("utf-8").replace("state'", "desktop'"), "utf-8")

        def on_desktop(*arguments):
            return cli.inline("--config", desktop, *arguments).stdout

        cli.inline("import", "-", "--upload", input=lines(*(row(*t) for t in TURNS), *ITEMS))
        on_desktop("sync")
        assert sorted(on_desktop("export").splitlines()) == sorted(
            cli.inline("export").stdout.splitlines()
        )
        assert RULE in on_desktop("rules", "list")

        on_desktop("forget", "t3", "--remote", "--yes")
        cli.inline("sync")
        assert items(cli).keys() == {"d1", "d3"}
        sessions = honcho.workspaces["dsh"].sessions.values()
        held = [message for each in sessions if each.is_active for message in each.messages]
        assert "quetzal" not in json.dumps(held, default=str)
        assert sum("item" in message["metadata"] for message in held) == 2


def test_the_memory_command_shows_a_rule_by_its_quote_and_labels_a_summary(history):
    async def plan():
        async with open_memory(background=False) as memory:
            scope = memory.session("s", project="p").caller.scope
            return await Admin(memory.provider).plan_forget(scope, ["t1"])

    report = forgotten(LastTurn("t1", 0, "Add the table."), asyncio.run(plan()), [])
    assert f"d3  summary: rule: {RULE}" in report
    assert RULE in report.partition("These rules have ended:")[2]
