"""Everything that release 0.1.0 stored opens whole. The fixtures' README says what they hold."""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sysconfig
from contextlib import closing
from operator import itemgetter
from pathlib import Path

import httpx
import pytest

from dsh_honcho import Filter, Scope
from dsh_honcho_bundle import open_memory
from dsh_honcho_sdk._store import reindex
from dsh_honcho_sdk._store.keys import scope_key
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import StandInHoncho

FIXTURES = Path(__file__).parent / "fixtures" / "released-0.1.0"
COMMAND = shutil.which("dsh-honcho", path=sysconfig.get_path("scripts"))
GARDEN = "garden-w2jbl5wpyqkftp74"
PROJECTS = ("billing", "mobile", GARDEN)
EXPERIMENT = "exp_zo3nmzij34etxmcdbjfs6ojrssnfb5ambnlfvnavbsu5knmg6u2a"
ARTIFACT = b"cohort,cancelled\nspring,0.12\nautumn,0.07\n"
DEAD_LETTER = "Statements are printed on recycled paper."
NEVER_SENT = [
    "Escalate overdue accounts to a phone call.",
    "Overdue accounts now open a call ticket.",
    "Late fees are waived for charities.",
    "Suspend service after sixty days.",
    "Suspension happens on day sixty.",
]


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


EXPORT, FORGOTTEN, SESSIONS = (
    parse_lines((FIXTURES / f"{name}.jsonl").read_text(encoding="utf-8"))
    for name in ("export", "forgotten", "honcho")
)
RELEASED_FIELDS = {field for row in EXPORT for field in row}


def released(rows):
    """Leave out what later releases add: further fields, and rows for forgotten memories."""
    return [
        {field: value for field, value in row.items() if field in RELEASED_FIELDS}
        for row in rows
        if row["role"] != "forgotten"
    ]


def by_id(rows):
    return sorted(rows, key=itemgetter("source_id"))


def texts_in(honcho):
    """List Honcho's memories in order of arrival. A message without text is not a memory."""
    return [message["content"] for message in honcho.messages() if message["content"]]


class Machine:
    """A configuration with folders of its own, used through the command and the Python API."""

    def __init__(self, root):
        self.root, self.config = root, root / "config.toml"
        self.config.write_text(
            f"""
            [provider]
            stateRoot = '{root / "state"}'
            embeddingModel = ''
            baseURL = 'http://honcho.invalid'
            allowInsecureHttp = true
            apiKeyEnv = ''
            workspaceId = 'acme'
            userPeerId = 'ada'
            drainTimeoutMs = 0  # Nothing is delivered until a test asks for it.
            [agentMemory]
            recall = 'first-root-step'
            recallTimeoutMs = 20000
            [artifactMemory]
            enabled = true
            resolveTool = true
            artifactRoot = '{root / "artifacts"}'
            rlmArtifactRoot = '{root / "rlm"}'
            """,
            encoding="utf-8",
        )

    def open(self):
        return open_memory(self.config, background=False)

    def run(self, *arguments):
        command = [COMMAND, "--config", self.config, *arguments]
        done = subprocess.run(command, cwd=self.root, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    async def rows(self):
        """Give the history of every project in the form of an export, ordered by id."""
        records = []
        async with self.open() as memory:
            for project in PROJECTS:
                scope = memory.session("new", project=project).caller.scope
                records += await memory.provider.history(scope, Filter(), 100)
        return by_id(
            {
                "project": record.scope.project,
                "observed": record.scope.human,
                "created_at": record.created_at.isoformat(),
            }
            | {
                field: value
                for field in RELEASED_FIELDS - {"project", "observed", "created_at"}
                if (value := getattr(record, field)) is not None
            }
            for record in records
        )


async def search(memory, project, query):
    session = memory.session("new", project=project)
    return (await session.call("memory_search", {"query": query, "limit": 20}))["items"]


@pytest.fixture(autouse=True)
def honcho(monkeypatch):
    """An empty Honcho. It is also the HTTP proxy, so the stored URL reaches it on any port."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with StandInHoncho(["acme"]) as server:
        monkeypatch.setenv("http_proxy", server.url)
        yield server


@pytest.fixture
def filled_honcho(honcho):
    """Honcho with the sessions and messages that the release sent it."""
    with httpx.Client(base_url=f"{honcho.url}/v3/workspaces/acme", trust_env=False) as client:
        for held in SESSIONS:
            client.post("sessions", json=held["session"]).raise_for_status()
            if held["messages"]:
                route = f"sessions/{held['session']['id']}/messages"
                client.post(route, json={"messages": held["messages"]}).raise_for_status()
    return honcho


@pytest.fixture
def new_machine(tmp_path):
    return Machine(tmp_path.resolve())


@pytest.fixture
def upgraded(new_machine):
    """A machine with the release's files. Git keeps no private modes, so they are restored."""
    root = new_machine.root
    for folder in ("state", "artifacts"):
        shutil.copytree(FIXTURES / folder, root / folder)
    for packed in list(root.rglob("*.gz")):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    for path in root.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    return new_machine


async def test_every_memory_is_listed_and_exported_unchanged(upgraded):
    assert len(EXPORT) == 30
    exported = "".join(upgraded.run("export", "--project", project) for project in PROJECTS)
    assert released(parse_lines(exported)) == EXPORT
    listed = upgraded.json("list", "--project", "billing")
    assert by_id(released(listed)) == by_id(row for row in EXPORT if row["project"] == "billing")
    assert await upgraded.rows() == by_id(EXPORT)


async def test_search_finds_every_memory_that_no_correction_replaced(upgraded):
    replaced = {row["supersedes"] for row in EXPORT if "supersedes" in row}
    assert len(replaced) == 4
    async with upgraded.open() as memory:
        for row in EXPORT:
            last_line = row["text"].strip("`\n").splitlines()[-1]
            items = await search(memory, row["project"], last_line)
            found = {item["source_id"]: item["text"] for item in items}
            assert replaced.isdisjoint(found)
            if row["source_id"] in replaced:
                continue
            if len(row["text"]) < 1000:
                assert found[row["source_id"]] == row["text"]
            else:  # Search gives a passage of a long text.
                assert last_line in found[row["source_id"]]


async def test_an_outdated_fact_leads_to_the_last_correction_of_its_chain(upgraded):
    async with upgraded.open() as memory:
        for project, query, correction in [
            ("billing", "Tuesdays", "Deploys go out on Thursdays."),
            ("billing", "finance desk", "Refunds are approved by the support lead."),
            (GARDEN, "vent opens at 31", "The greenhouse vent opens at 26 degrees."),
        ]:
            assert [item["text"] for item in await search(memory, project, query)] == [correction]


async def test_neither_honcho_nor_an_import_brings_back_what_was_forgotten(upgraded, filled_honcho):
    without_ids = upgraded.root / "without-ids.jsonl"
    fields = ("project", "session", "role", "text", "created_at", "created_by_peer")
    lines = (json.dumps({field: row[field] for field in fields}) for row in FORGOTTEN)
    without_ids.write_text("\n".join(lines), encoding="utf-8")
    upgraded.run("import", FIXTURES / "forgotten.jsonl", without_ids)
    upgraded.run("sync", "--project", "billing")
    assert await upgraded.rows() == by_id(EXPORT)
    async with upgraded.open() as memory:
        for word in ("walrus", "planetarium", "cactus"):
            assert await search(memory, "billing", word) == []


async def test_what_the_release_forgot_is_forgotten_on_other_machines(upgraded, filled_honcho):
    upgraded.run("flush")
    (root := upgraded.root / "other").mkdir()
    other = Machine(root)
    other.run("sync", "--project", "billing")
    mirrored = {row["source_id"] for row in await other.rows()}
    assert mirrored
    assert mirrored.isdisjoint(row["source_id"] for row in FORGOTTEN)


def test_the_outbox_is_delivered_once_and_in_order(upgraded, filled_honcho):
    before = texts_in(filled_honcho)
    upgraded.run("flush")
    assert texts_in(filled_honcho) == [*before, *NEVER_SENT]
    (dead,) = upgraded.json("outbox", "list")
    assert (dead["state"], dead["code"]) == ("dead-letter", "honcho_rejected")
    upgraded.run("outbox", "retry")
    upgraded.run("sync", "--upload", "--project", "billing")
    assert texts_in(filled_honcho) == [*before, *NEVER_SENT, DEAD_LETTER]
    sessions = {held["session"]["id"] for held in SESSIONS}
    assert {one["session_id"] for one in filled_honcho.messages() if one["content"]} == sessions


async def test_a_delivery_with_an_unknown_outcome_is_sent_if_honcho_lacks_it(upgraded, honcho):
    async with upgraded.open() as memory:
        assert await Admin(memory.provider).deliveries.flush() == 0
    assert texts_in(honcho) == [
        "Send the first reminder after seven days.",
        "The first reminder is scheduled for day seven.",
        *NEVER_SENT,
    ]


async def test_the_export_imports_whole_into_a_new_store(new_machine):
    new_machine.run("import", FIXTURES / "export.jsonl")
    assert await new_machine.rows() == by_id(EXPORT)


async def test_a_new_machine_mirrors_all_that_honcho_holds(new_machine, filled_honcho):
    async with new_machine.open() as memory:
        for project in PROJECTS:
            await Admin(memory.provider).deliveries.refresh(
                memory.session("new", project=project).caller.scope
            )
        (card,) = await search(memory, "billing", "churn cohort")
    assert (card["kind"], card["experiment_id"]) == ("experiment-card", EXPERIMENT)
    # The release did not tell Honcho about forgetting, so the chain there has its middle link.
    correction, note, _ = FORGOTTEN
    expected = [correction, note]
    for row in EXPORT:
        if row.get("supersedes") == correction["supersedes"]:
            expected.append(row | {"supersedes": correction["source_id"]})
        elif row["text"] not in (*NEVER_SENT, DEAD_LETTER):
            expected.append(row)
    assert await new_machine.rows() == by_id(expected)


@pytest.mark.parametrize("background", [True, False])
async def test_stored_exchanges_are_recalled_at_first_use(upgraded, background):
    async with open_memory(upgraded.config, background=background) as memory:
        session = memory.session("new", project="billing")
        block = await session.recall("When do we send the first reminder?")
    assert "The first reminder is scheduled for day seven." in block


def test_one_command_reindexes_the_store(upgraded):
    recalled = upgraded.run("recall", "When is the first reminder sent?", "--project", "billing")
    assert "The first reminder is scheduled for day seven." in recalled
    with closing(sqlite3.connect(upgraded.root / "state" / "memory.sqlite3")) as db:
        assert reindex.outdated(db, scope_key(db, Scope("acme", "ada", "billing"))) == []


@pytest.mark.skipif(os.name == "nt", reason="it needs resource limits")
def test_stored_exchanges_are_recalled_on_a_full_disk(upgraded):
    without_room = ["sh", "-c", 'ulimit -f 0 && exec "$@"', "sh", COMMAND]
    recall = ["recall", "When is the first reminder sent?", "--project", "billing"]
    recalled = subprocess.check_output([*without_room, "--config", upgraded.config, *recall])
    assert b"The first reminder is scheduled for day seven." in recalled


async def test_the_cached_profile_is_recalled_although_honcho_is_empty(upgraded):
    async with upgraded.open() as memory:
        block = await memory.session("new", project="mobile").recall("Retake the screenshots.")
    assert "Ada reviews screenshots on a small phone first." in block
    assert "Screenshots for the store listing use the dark theme." in block


async def test_the_artifact_is_found_and_resolves(upgraded):
    async with upgraded.open() as memory:
        (card,) = await search(memory, "billing", "churn cohort")
        resolved = await memory.session("new", project="billing").call(
            "memory_artifact_resolve",
            {"experiment_id": card["experiment_id"], "current_source_version": "snapshot-41"},
        )
    assert card["experiment_id"] == EXPERIMENT
    assert Path(resolved["path"]).read_bytes() == ARTIFACT
    assert (resolved["title"], resolved["freshness"]) == ("Churn by cohort", "fresh")


@pytest.mark.skipif(os.name == "nt", reason="the stored paths are POSIX paths")
async def test_folders_keep_their_projects(upgraded):
    async with upgraded.open() as memory:
        assert memory.projects.resolve(Path("/made-up/src/garden")) == GARDEN
        in_repository = Path("/made-up/src/almanac/docs")
        assert memory.projects.resolve(in_repository) == "almanac-d7a3cv76hpyaleou"


def test_the_event_log_is_read(upgraded):
    stored = (FIXTURES / "state" / "agent_events.jsonl").read_text(encoding="utf-8")
    assert upgraded.json("events") == parse_lines(stored)
