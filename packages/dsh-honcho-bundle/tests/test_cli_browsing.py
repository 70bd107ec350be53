"""Listing projects and sessions, reading them, and forgetting or exporting a part of a project."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from dsh_honcho import InputError, Scope
from dsh_honcho_bundle import load_config
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin, matched_excerpt, matched_spans, short_session_id
from dsh_honcho_sdk.testing import StandInHoncho

MARCH, APRIL = (f"session-00000000-0000-4000-8000-00000000000{n}" for n in (1, 2))
RULE = "Never push to main."


def row(session, id_, role, text, time, **more):
    fields = {"project": "web", "session": session, "source_id": id_, "role": role, "text": text}
    return fields | {"created_at": f"2026-{time}:00Z"} | more


def item(id_, kind, text, sources, **more):
    return row(MARCH, id_, "digest", text, "03-01T10:05", kind=kind, sources=sources, **more)


HISTORY = [
    row(MARCH, "u1", "user", f"The Contoso demo broke. {RULE}", "03-01T10:00"),
    row(MARCH, "a1", "assistant", "Line one.\n    indented \x1b[2J", "03-01T10:00"),
    row(MARCH, "u2", "user", "Which cache?", "03-01T10:05"),
    row(
        MARCH, "a2", "assistant", "Filler words. " * 200 + "We are caching in Redis.", "03-01T10:05"
    ),
    item("d1", "status", "Chose a store. (search: kv)", ["u2", "a2"]),
    item("d2", "rule", "Model's paraphrase.", ["u1"], quote=RULE),
    row(APRIL, "u3", "user", "Rename the invoices table.", "04-01T09:00"),
    row(APRIL, "a3", "assistant", "Renamed.", "04-01T09:00"),
    row("s1", "n1", "note", "Deploys go out on Tuesdays.", "02-01T09:00"),
    row("s10", "c1", "correction", "Deploys go out on Mondays.", "02-02T09:00", supersedes="n1"),
]


@pytest.fixture
def web(cli):
    """The command, in a folder that is linked to a project with `HISTORY`."""
    cli.inline("import", "-", input="\n".join(map(json.dumps, HISTORY)))
    cli.inline("projects", "link", "web")
    return cli


def exported(cli, *arguments):
    return [json.loads(line) for line in cli.inline("export", *arguments).stdout.splitlines()]


def ids(rows):
    return [each["source_id"] for each in rows]


def test_a_session_is_listed_and_then_read_by_the_id_in_the_table(web):
    web.inline("rules", "add", "Use uv.")
    _, april, march, *notes = web("sessions").stdout.splitlines()
    assert april.endswith("Rename the invoices table.")
    assert march.endswith("(summary) Chose a store.")
    assert [line.split()[0] for line in notes] == ["s10", "s1"]
    short = march.split()[0]
    for screen in (web.inline("show", short).stdout, web.on_terminal("show", short)):
        parts = [
            MARCH,
            "Contoso",
            "      indented \\u001b",
            "Which cache",
            "Redis",
            "summary: rule",
        ]
        assert [screen.index(part) for part in parts] == sorted(map(screen.index, parts))
        assert "paraphrase" not in screen
    shown = web.inline.json("show", short)
    assert (ids(shown["memories"]), ids(shown["digest"])) == (
        ["u1", "a1", "u2", "a2"],
        ["d1", "d2"],
    )
    assert ids(web.inline.json("show", "a2")["memories"]) == ["u2", "a2"]
    assert ids(web.inline.json("show", "d2")["memories"]) == ["u1", "a1"]
    assert "(replaced by c1)" in web.inline("show", "n1").stdout
    assert "[ambiguous_session]" in web("show", "session-0", status=1).stderr


def test_list_reads_forwards_and_search_shows_the_match_with_its_session(web):
    listed = [line.split()[0] for line in web.inline("list").stdout.splitlines()[1:]]
    assert listed == ["u3", "a3", "u1", "a1", "u2", "a2", "d1", "d2", "c1", "n1"]
    assert ids(web.inline.json("list", "--session", short_session_id(APRIL))) == ["a3", "u3"]
    screen = web.on_terminal("search", "redis", "--session", short_session_id(MARCH))
    assert "\x1b[1;33mRedis\x1b[0m" in screen
    assert short_session_id(MARCH) in screen
    assert screen.count("Filler") < 25


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("the deploying", "The team Deployed, then deploys.", ["Deployed", "deploys"]),
        ("userId", "Set `user_id` now", ["user_id"]),
        ("数据库 redis", "我们的数据库用Redis。", ["数据库", "Redis"]),
        ("cafe", "ﬁne café", ["café"]),
        ("", "Anything", []),
    ],
)
def test_matches_are_found_as_search_finds_them(query, text, marked):
    assert [text[start:stop] for start, stop in matched_spans(query, text)] == marked
    excerpt = matched_excerpt(query, f"{'pad ' * 99}{text}{' pad' * 99}", 60)
    assert len(excerpt) <= 62
    assert all(word in excerpt for word in marked)


async def test_the_overview_pages_a_conversation_and_counts_turns_by_day(web):
    scope, now = Scope("dsh", "user", "web"), datetime.now(UTC)
    recent = row("new", "u4", "user", "Hi.", "") | {"created_at": f"{now - timedelta(days=2)}"}
    web.inline("import", "-", input=json.dumps(recent))
    async with Provider(load_config().provider, background=False) as provider:
        overview = Admin(provider).overview
        index = (await overview.position(scope, "a2")).index
        page = await overview.conversation(scope, MARCH, 1, index)
        assert [[r.source_id for r in each] for each in page.exchanges] == [["u2", "a2"]]
        assert (page.total, page.session.turns) == (2, 2)
        assert [each.id for each in await overview.sessions(scope, 2, 1)] == [APRIL, MARCH]
        days = await overview.turns_by_day(scope, 5)
        assert (len(days), sum(days.values())) == (5, 1)
        assert days[(now - timedelta(days=2)).astimezone().date()] == 1
        with pytest.raises(InputError, match="Another project"):
            await overview.rename_project("other", "web")


def test_a_project_is_linked_without_losing_comments_and_is_used_by_its_name(web, home):
    file, other = home / "config.toml", home / "other folder"
    other.mkdir()
    file.write_text(f"# Mine.\n{file.read_text()}'~/other folder' = 'old'  # Why.\n")
    web.inline("rules", "add", "Reply in German.", "--everywhere")
    web("projects", "rename", "web", "Web shop")
    web("projects", "link", "Web shop", other)
    assert all(comment in file.read_text() for comment in ("# Mine.", "# Why."))
    (project,) = web.inline.json("projects")
    assert (project["id"], project["memories"], project["sessions"]) == ("web", 10, 4)
    assert project["folders"] == [str(home / "project"), str(other)]
    assert "Web shop *" in web.inline("projects").stdout
    assert len(web.inline.json("list", "--project", "Web shop")) == 10


def test_forgetting_by_session_by_date_and_everything(web):
    web.inline("rules", "add", "Use uv.")
    web.inline("rules", "add", "Reply in German.", "--everywhere")
    web.inline("record", "Elsewhere.", "--project", "api")
    for _ in range(2):  # The second time, "s1" must not come to mean "s10".
        web.inline("forget", "--session", "s1", "--yes")
    assert "[unknown_session]" in web("forget", "--session", APRIL[:-1], "-y", status=1).stderr
    web("forget", "u3", "--all", "--yes", status=2)
    assert "months" in web("forget", "--before", "3m", "--yes", status=2).stderr
    preview = web("forget", "--before", "2026-03-01T10:01Z", status=1).stdout
    assert f"These rules end:\n  {RULE}" in preview
    gone = web.inline.json("forget", "--before", "2026-03-01T10:01Z", "--yes")["memories"]
    assert ids(gone) == ["c1", "u1", "a1", "d2"]
    assert "… and" not in web.inline("forget", "--all", "--yes").stdout
    assert web.inline.json("list") == []
    assert [rule["text"] for rule in web.inline.json("rules", "list")] == ["Reply in German."]
    assert len(web.inline.json("list", "--project", "api")) == 1


def test_a_filter_with_remote_deletes_the_same_memories_in_honcho(web, config_file):
    with StandInHoncho(workspaces=["dsh"]) as honcho:
        ids_ = "workspaceId = 'dsh'\nuserPeerId = 'user'\nprojectId = 'web'"
        config_file(f"baseURL = '{honcho.url}'\napiKeyEnv = ''\n{ids_}")
        web.inline("sync", "--upload")
        for choice, left in ((["--session", short_session_id(MARCH)], 4), (["--all"], 0)):
            web.inline("forget", *choice, "--remote", "--yes")
            honcho.purge()
            assert len(honcho.messages()) == len(web.inline.json("list")) == left


def test_a_filtered_export_holds_nothing_that_would_mislead_or_fail_an_import(web):
    web.inline("forget", "u3", "--yes")
    assert ids(exported(web, "--session", MARCH)) == ["u1", "a1", "u2", "a2", "d1", "d2"]
    assert ids(exported(web, "--role", "user", "--role", "digest")) == ["u1", "u2", "d2"]
    assert ids(exported(web, "--before", "2026-03-01")) == ["n1", "c1"]
    notes = web("export", "--role", "note")
    assert (notes.stdout, "--role correction" in notes.stderr) == ("", True)
    (rule,) = web.inline.json("rules", "list")
    web.inline("rules", "remove", rule["id"])
    assert exported(web, "--role", "rule") == []
    assert exported(web, "--session", MARCH)[-1]["session"] == "dsh-honcho:rules:removed"


def test_a_teammate_gets_shared_notes_and_rules_and_no_conversation(web, config_file):
    web.inline("rules", "add", "Use uv.")
    web.inline("rules", "add", "Reply in German.", "--everywhere")
    web.inline("rules", "remove", web.inline.json("rules", "add", "Indent with tabs.")["id"])
    shared = web("export", "--share").stdout
    assert not any(word in shared for word in ("Contoso", "German", "tabs", "cache"))
    config_file("userPeerId = 'bob'\nprojectId = 'web'")
    for added in (4, 0):
        assert web.inline.json("import", "-", input=shared)["added"] == added
    assert {rule["text"] for rule in web.inline.json("rules", "list")} == {RULE, "Use uv."}
    found = web.inline.json("search", "deploys")["items"]
    assert [each["text"] for each in found] == ["Deploys go out on Mondays."]
    kept = web.inline.json("forget", "--all", "--yes")
    assert (len(kept["memories"]), kept["kept_for_other_peers"]) == (4, 13)


def test_a_file_is_kept_and_comes_back_byte_for_byte_without_rlm(cli, config_file, home):
    config_file(tables=f"[artifactMemory]\nenabled = true\nartifactRoot = '{home / 'kept'}'")
    source, copy, content = home / "churn.bin", home / "copy", bytes(range(256)) * 5000
    source.write_bytes(content)
    os.link(source, home / "second name")
    added = cli.json("artifacts", "add", source, "--summary", "Cancellations by cohort.")
    cli.inline("artifacts", "add", source, "--tag", "sales")  # The summary stays.
    source.unlink()
    id_ = added["experiment_id"]
    assert cli.inline.json("search", "cohort")["items"][0]["experiment_id"] == id_
    assert "1 artifact card" in cli.inline("forget", "--all", "--yes").stdout
    assert subprocess.check_output([cli.executable, "artifacts", "get", id_[:10]]) == content
    copy.write_text("mine")
    assert "[file_exists]" in cli("artifacts", "get", id_, "-o", copy, status=1).stderr
    assert copy.read_text() == "mine"
    cli.inline("artifacts", "get", added["artifact_id"], "-o", copy, "--force")
    assert copy.read_bytes() == content
    Path(cli.inline.json("artifacts", "get", id_)["path"]).write_bytes(content[::-1])
    damaged = cli("artifacts", "get", id_, status=1)
    assert (damaged.stdout, "[artifact_damaged]" in damaged.stderr) == ("", True)
    assert "[unsafe_source]" in cli("artifacts", "add", home, status=1).stderr
