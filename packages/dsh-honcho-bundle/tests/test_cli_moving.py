"""`import` and `export` of JSON Lines, through the installed executable."""

import json
from pathlib import Path

import pytest

from dsh_honcho_sdk.testing import StandInHoncho

SECRET = "ghp_" + "a1" * 18


def row(text, role="user", **fields):
    start = {"project": "billing", "session": "one", "role": role, "text": text}
    return start | {"created_at": "2026-03-05T14:30:00Z"} | fields


def jsonl(*rows):
    return "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in rows)


def exported(cli):
    """Give the exported memories, without the tombstones."""
    rows = map(json.loads, cli.inline("export", "--project", "billing").stdout.splitlines())
    return [each for each in rows if each["role"] != "forgotten"]


def counts(report):
    return report["added"], report["known"], report["problems"]


@pytest.fixture
def honcho(monkeypatch):
    with StandInHoncho(workspaces=["team"], key="made-up-" + "k7" * 12) as server:
        monkeypatch.setenv("HONCHO_API_KEY", server.key)
        server.settings = f"baseURL = '{server.url}'\nworkspaceId = 'team'\nuserPeerId = 'ada'\n"
        yield server


def test_export_import_export_gives_the_same_rows(cli, home):
    rows = jsonl(
        row("Staging is on port 6000.", "correction", supersedes="port"),
        row("Staging is on port 5433.", "note", source_id="port"),
        row(f"Use {SECRET} \x1b[2J\u2028 数据库"),
        row("Bob's reply.", "assistant", observed="bob", created_by_peer="codex"),
        row("Elsewhere.", project="shop"),
        row("Why?", created_at="2020-01-01T00:00:00.000001+02:00"),
        row("Because.", "assistant"),
    )
    notes = cli("import", "-", input=rows).stderr
    assert "about bob" in notes
    assert "--project billing" in notes
    (hit,) = cli.inline.json("search", "staging port", "--project", "billing")["items"]
    assert hit["text"] == "Staging is on port 6000."

    first = cli("export", "--project", "billing").stdout
    assert SECRET not in first
    assert "\x1b" not in first
    assert [json.loads(line)["created_at"] for line in first.splitlines()][3:] == [
        "2026-03-05T14:30:00+00:00",
        "2019-12-31T22:00:00.000001+00:00",
        "2026-03-05T14:30:00+00:00",
    ]
    assert counts(cli.json("import", "-", input=first)) == (0, 6, 0)
    (home / "state").rename(home / "old")
    cli("import", "-", input=first)
    assert cli("export", "--project", "billing").stdout == first


def test_a_longer_file_adds_only_its_new_rows_and_forgotten_ones_stay_out(cli):
    rows = [row("Go on."), row("Go on."), row("Done.", "assistant"), row("Go on.")]
    assert counts(cli.json("import", "-", input=jsonl(*rows[:2]))) == (2, 0, 0)
    longer = jsonl(row("Earlier.", "note"), *rows)
    assert counts(cli.json("import", "-", input=longer)) == (3, 2, 0)

    reply = next(each for each in exported(cli) if each["role"] == "assistant")
    cli.inline("forget", reply["source_id"], "--yes", "--project", "billing")
    report = cli.json("import", "-", input=longer)
    assert (report["added"], report["known"], report["forgotten"]) == (0, 3, 2)


def test_bad_rows_are_named_and_good_ones_kept(cli, home):
    file = home / "rows.jsonl"
    rows = jsonl(
        row("Kept."),
        row(" ", "assistant"),
        '{"text": "marmalade',
        row("marmalade", "marmalade"),
        row("marmalade", created_at="03/05/2026"),
        row("marmalade", project="mar malade"),
        row("Named.", "note", source_id=7),
        row("marmalade", "note", source_id="7"),
        row("marmalade" * 2_000_000),
        "[" * 100_000,
    )
    file.write_bytes(rows.encode() + b'{"text": "\xe9"}\n' + jsonl(row("Last.")).encode())
    expected = {f"{file}:{line}": "invalid_row" for line in (3, 4, 5, 6, 10)} | {
        f"{file}:2": "empty_text",
        f"{file}:8": "source_id_conflict",
        f"{file}:9": "row_too_large",
        f"{file}:11": "not_utf8",
        "absent": "unreadable_file",
    }
    for options in (["--dry-run"], []):
        assert not (home / "state").exists()
        done = cli("import", "absent", file, "--json", *options, status=1)
        report = json.loads(done.stdout)
        assert {error["place"]: error["code"] for error in report["errors"]} == expected
        assert report["added"] == 3
        assert f"{file}:5: created_at: is ambiguous" in done.stderr
        assert "malade" not in done.stderr + done.stdout
    assert [each["text"] for each in exported(cli)] == ["Kept.", "Named.", "Last."]


def test_a_file_as_people_save_it_is_the_same_file(cli, home):
    cli(
        "import", "-", input=jsonl(row("Café?", session="7"), row("Oui.", "assistant", session="7"))
    )
    rows = (
        row("Cafe\u0301?", "User", session=7, created_at=1772721000000, source_id=None, model="x"),
        row("Oui.", "assistant", session=7, created_at="Thu, 05 Mar 2026 15:30:00 +0100"),
    )
    text = "\r\n\r\n".join(json.dumps(each, ensure_ascii=False) for each in rows)
    (home / "saved.jsonl").write_bytes(text.encode("utf-8-sig"))
    assert counts(cli.json("import", "~/saved.jsonl")) == (0, 2, 0)


def test_a_dry_run_writes_nothing_and_artifact_paths_are_concealed(cli, config_file, home):
    roots = f"artifactRoot = '{home / 'artifacts'}'\nrlmArtifactRoot = '{home / 'rlm'}'\n"
    config_file(tables=f"[artifactMemory]\nenabled = true\n{roots}")
    rows = jsonl(row(f"See {home / 'artifacts' / 'a.csv'} now.", observed="me"))
    env, before = {"HONCHO_PEER_ALIASES": "me=user"}, set(home.rglob("*"))
    assert "Would add 1 memory" in cli("import", "--dry-run", "-", input=rows, env=env).stdout
    assert set(home.rglob("*")) == before
    cli("import", "-", input=rows, env=env)
    assert [(each["text"], each["observed"]) for each in exported(cli)] == [
        ("See [REDACTED] now.", "user")
    ]


def test_only_an_upload_sends_and_only_what_it_imports(cli, config_file, honcho):
    config_file(honcho.settings)
    shared = [row("Shared?"), row("Shared.", "assistant")]
    cli("import", "-", input=jsonl(row("Private.", "note"), *shared))
    assert honcho.requests == []
    for _ in range(2):
        cli("import", "--upload", "-", input=jsonl(*shared, row("New.", "note")))
        assert [each["content"] for each in honcho.messages()] == ["Shared?", "Shared.", "New."]


def test_without_a_local_store_import_needs_an_upload(cli, config_file, honcho, home):
    config_file(honcho.settings + "localStore = false")
    rows = jsonl(row("marmalade"))
    assert "[upload_needed]" in cli("import", "-", input=rows, status=1).stderr
    assert counts(cli.json("import", "--upload", "-", input=rows)) == (1, 0, 0)
    assert counts(cli.json("import", "--upload", "-", input=rows)) == (0, 1, 0)
    assert [each["content"] for each in honcho.messages()] == ["marmalade"]
    files = (path for path in (home / "state").rglob("*") if path.is_file())
    assert not any(b"marmalade" in path.read_bytes() for path in files)


def test_without_a_local_store_an_imported_id_can_be_corrected(cli, config_file, honcho):
    config_file(honcho.settings + "localStore = false\nprojectId = 'billing'")
    cli.inline(
        "import", "--upload", "-", input=jsonl(row("Port 5433.", "note", source_id="note-1"))
    )
    assert "replacing note-1" in cli("correct", "Port 6000.", "--supersedes", "note-1").stdout


def test_a_row_keeps_its_project_unless_all_are_to_move(cli):
    rows = jsonl(row("Named."), row("Unnamed.", project=None))
    done = cli("import", "-", "--project", "shop", "--json", input=rows)
    assert json.loads(done.stdout)["projects"] == {"billing": 1, "shop": 1}
    assert "--into" in done.stderr
    assert cli.json("import", "-", "--into", "all", input=rows)["projects"] == {"all": 2}


def test_the_id_that_a_table_shows_names_one_memory(cli):
    rows = (row(f"Note {n}.", "note", source_id=f"note-2026-00{n}") for n in (1, 2))
    cli.inline("import", "-", input=jsonl(*rows))
    newest = cli("list", "--project", "billing").stdout.splitlines()[1].split()[0]
    cli("forget", newest, "--yes", "--project", "billing")
    assert [each["text"] for each in exported(cli)] == ["Note 1."]


@pytest.fixture
def history(home):
    """A DSH log of two turns, and two equal rows without ids."""
    events = [{"type": "session", "version": 4, "id": "s", "cwd": str(home / "project")}]
    for text in ("Use tabs.", "Use marmalade."):
        content = [{"type": "text", "text": text}]
        prompt = {"id": f"m{len(events)}", "content": content, "source": {"kind": "user"}}
        events += [
            {"type": "user/message", "time": 1_700_000_000_000 + len(events), "data": prompt},
            {"type": "assistant/message", "data": {"message": {"content": content}}},
            {"type": "turn/end", "data": {"reason": {"kind": "completed"}}},
        ]
    files = {home / "session.jsonl": events, home / "rows.jsonl": [row("Go on.", "note")] * 2}
    for file, rows in files.items():
        file.write_text(jsonl(*rows), encoding="utf-8")
    return list(files)


@pytest.mark.parametrize("import_first", [False, True])
@pytest.mark.parametrize(
    ("settings", "move"),
    [("peerAliases = 'me=user'", "sweep --yes"), ("workspaceId = 'new'", "sync --adopt dsh/me")],
)
def test_history_is_there_once_and_stays_forgotten_when_it_moves(
    cli, config_file, home, history, settings, move, import_first
):
    config_file("projectId = 'billing'\nuserPeerId = 'me'")
    cli.inline("import", *history)
    before = exported(cli)
    cli.inline("forget", before[2]["source_id"], "--yes")

    config_file(f"projectId = 'billing'\n{settings}")
    if import_first:
        cli.inline("import", *history)
    cli(*move.split())
    report = cli.inline.json("import", *history)
    assert (report["added"], report["known"], report["forgotten"]) == (0, 4, 2)
    assert [each["text"] for each in exported(cli)] == ["Use tabs."] * 2 + ["Go on."] * 2
    files = (path for path in (home / "state").rglob("*") if path.is_file())
    assert not any(b"marmalade" in path.read_bytes() for path in files)


@pytest.mark.parametrize("local_store", ["true", "false"])
def test_what_a_sweep_took_from_honcho_is_known_and_can_be_forgotten(
    cli, config_file, home, honcho, history, local_store
):
    settings = f"{honcho.settings}projectId = 'billing'\nlocalStore = {local_store}\n"
    config_file(settings.replace("'ada'", "'me'"))
    cli.inline("import", "--upload", *history)
    (home / "state").rename(home / "another-machine")
    config_file(f"{settings}peerAliases = 'me=ada'")
    cli("sweep", "--yes")
    assert counts(cli.inline.json("import", "--upload", *history)) == (0, 6, 0)

    found = cli.inline.json("search", "marmalade")["items"]
    copies = cli.inline.json("forget", found[0]["source_id"], "--yes")["honcho"]
    assert [copy["state"] for copy in copies] == ["held", "held"]
    assert cli.json("sweep", "--yes")["folded"] == 0
    assert cli.inline.json("import", "--upload", *history)["added"] == 0
    assert "marmalade" not in str(cli.inline.json("search", "marmalade")["items"])
    assert len(honcho.messages()) == 12


def test_a_sweep_loses_nothing_to_an_id_that_both_peers_use(cli, config_file, honcho):
    settings = f"{honcho.settings}projectId = 'billing'\n"
    config_file(settings)
    rows = [
        row(f"{peer} {id_}", "note", observed=peer, source_id=id_)
        for peer in ("ada", "me")
        for id_ in "123"
    ]
    fix = row("me fix", "correction", observed="me", supersedes="1")
    cli.inline("import", "-", input=jsonl(*rows, fix))
    cli.inline("forget", "2", "--yes")
    config_file(settings.replace("'ada'", "'me'"))
    cli.inline("forget", "3", "--yes")

    config_file(f"{settings}peerAliases = 'me=ada'")
    cli("sweep", "--yes")
    after = {each["text"]: each for each in exported(cli)}
    assert list(after) == ["ada 1", "ada 3", "me 1", "me 2", "me fix"]
    assert after["me fix"]["supersedes"] == after["me 1"]["source_id"] != "1"
    cli.inline("sync", "--upload")
    assert [each["content"] for each in honcho.messages()] == list(after)


@pytest.mark.parametrize("endless", ["/dev/zero", "/dev/urandom"])
def test_input_without_an_end_is_refused(cli, endless):
    if not Path(endless).exists():
        pytest.skip("There is no such device here.")
    assert "unsupported_format" in cli("import", endless, status=1).stderr


def test_an_import_leaves_out_what_is_not_to_be_remembered(cli):
    rows = [
        row("Don't remember this, but I am leaving in May."),
        row("I am sorry that you are leaving.", "assistant"),
        row("Use Postgres. <private>My salary is 5.</private>"),
    ]
    lines = "\n".join(map(json.dumps, rows))
    assert cli.json("import", "-", input=lines)["private"] == 1
    assert [each["text"] for each in cli.inline.json("list", "--project", "billing")] == [
        "Use Postgres."
    ]
