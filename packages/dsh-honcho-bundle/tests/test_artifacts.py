"""Artifact memory as the bundle composes it: through `open_memory` and the installed command."""

import hashlib
import json
from pathlib import Path

import pytest

from dsh_honcho import DshHonchoError
from dsh_honcho_bundle import open_memory
from dsh_honcho_sdk.testing import StandInHoncho

CONTENT = b"customer,risk\nacme-7731,0.83\n"
DIGEST = hashlib.sha256(CONTENT).hexdigest()
CARD = {
    "source_path": "lapsed-q3.csv",
    "title": "Churn by cohort",
    "summary": "Share of subscribers who cancelled.",
    "query_fingerprint": "f" * 64,
    "source": "warehouse",
    "source_version": "snapshot-41",
}


@pytest.fixture
def honcho(monkeypatch):
    with StandInHoncho(workspaces=["team"], key="made-up-" + "k7" * 12) as server:
        monkeypatch.setenv("HONCHO_API_KEY", server.key)
        yield server


@pytest.fixture
def machine(home, cli):
    """Configure the machine `name`, which has roots of its own and an export of session `one`."""

    def configure(
        name="desk", honcho=None, provider="", switches="recordTool resolveTool", human="ada"
    ):
        root = home / name
        exports = root / "rlm" / "sessions" / "one" / "exports"
        exports.mkdir(parents=True, exist_ok=True)
        (exports / CARD["source_path"]).write_bytes(CONTENT)
        lines = [
            f"[provider]\nstateRoot = '{root / 'state'}'\nembeddingModel = ''\n{provider}",
            f"workspaceId = 'team'\nuserPeerId = '{human}'\nprojectId = 'billing'",
            "searchTimeoutMs = 8000\ndrainTimeoutMs = 10000",
            f"baseURL = '{honcho.url}'" if honcho else "",
            "[agentMemory]\ncapture = 'completed-root-turns'\nrecall = 'first-root-step'",
            "recallTimeoutMs = 60000",
            f"[artifactMemory]\nartifactRoot = '{root / 'artifacts'}'",
            f"rlmArtifactRoot = '{root / 'rlm'}'",
            *(f"{switch} = true" for switch in ["enabled", *switches.split()]),
        ]
        (home / "config.toml").write_text("\n".join(lines), encoding="utf-8")
        return root

    return configure


async def call(tool, session="one", **arguments):
    async with open_memory(background=False) as memory:
        return await memory.session(session).call(tool, arguments)


async def record(**changes):
    return await call("memory_artifact_record", **CARD | changes)


async def resolve(card):
    return await call("memory_artifact_resolve", "two", experiment_id=card["experiment_id"])


def assert_nothing_private_was_sent(honcho, recorded):
    sent = "\n".join(f"{one.path} {one.query} {one.raw.decode()}" for one in honcho.requests)
    identity = recorded["artifact_id"].removeprefix("art_")[:12]
    for private in (DIGEST, identity, "lapsed-q3", "exports", "acme-7731"):
        assert private not in sent.lower()


async def test_it_is_off_by_default(cli):
    async with open_memory(background=False) as memory:
        assert memory.artifacts is None
        assert memory.memory is memory.provider
        assert len(memory.tools) == 5
    assert "artifactMemory" in cli("artifacts", "list", status=1).stderr


@pytest.mark.parametrize("switches", ["", "recordTool", "resolveTool", "recordTool resolveTool"])
async def test_each_tool_has_its_switch(machine, switches):
    machine(switches=switches)
    async with open_memory(background=False) as memory:
        assert memory.memory is memory.artifacts is not memory.provider
        added = [tool.name for tool in memory.tools[5:]]
    assert added == [f"memory_artifact_{name.removesuffix('Tool')}" for name in switches.split()]


async def test_without_honcho_a_card_is_found_but_neither_listed_nor_recalled(cli, machine):
    machine()
    recorded = await record()
    assert recorded["index_state"] == "disabled"
    for query in ("cohort churn", recorded["artifact_id"], recorded["experiment_id"], "f" * 64):
        (item,) = cli.inline.json("search", query)["items"]
        assert item["kind"] == "experiment-card"
        assert item["experiment_id"] == recorded["experiment_id"]
    assert recorded["experiment_id"] in "".join(cli("search", "churn").stdout.split())
    assert Path((await resolve(item))["path"]).read_bytes() == CONTENT

    cli.inline("record", "Churn by cohort is reviewed on Mondays.")
    assert [row["role"] for row in cli.json("list")] == ["note"]
    block = cli.json("recall", "What is our churn by cohort?")["block"]
    assert "Mondays" in block
    assert "subscribers" not in block
    assert cli.inline.json("search", "churn", "--project", "another")["items"] == []


async def test_the_operator_lists_and_verifies_and_nothing_is_deleted(cli, machine, home):
    machine()
    assert cli.json("artifacts", "list") == []
    recorded = await record(title="Churn \x1b[31mby cohort")
    (row,) = cli.json("artifacts", "list")
    assert row["experiment_id"] == recorded["experiment_id"]
    table = cli("--config", home / "config.toml", "artifacts", "list").stdout
    assert recorded["experiment_id"] in table
    assert "\x1b" not in table
    assert "No damage" in cli("artifacts", "verify").stdout

    stored = Path((await resolve(recorded))["path"])
    stored.chmod(0o600)
    stored.write_bytes(CONTENT.upper())
    done = cli("artifacts", "verify", status=1)
    assert f"{recorded['experiment_id']}  artifact_damaged" in done.stdout
    assert cli.json("artifacts", "verify", status=1)["damaged"] == [recorded["experiment_id"]]
    assert stored.read_bytes() == CONTENT.upper()
    with pytest.raises(DshHonchoError):
        await resolve(recorded)


@pytest.mark.parametrize("provider", ["", "localStore = false"])
async def test_honcho_gets_the_card_and_never_what_names_the_bytes(cli, machine, honcho, provider):
    machine(honcho=honcho, provider=provider)
    recorded = await record()
    assert recorded["index_state"] == "queued"
    path = (await resolve(recorded))["path"]
    for name in (recorded["artifact_id"], DIGEST, DIGEST.upper(), f"what is in {path}?"):
        await call("memory_search", query=name)
        await call("memory_recall", question=name)
    cli("search", DIGEST)
    cli("recall", f"Open {recorded['artifact_id']}.")
    shortened = recorded["artifact_id"][:16]
    cli.inline("record", f"The table is {path}, digest {DIGEST}, id {shortened}…")
    cli.inline("flush")

    card, note = honcho.messages()
    assert card["peer_id"] == "assistant"
    assert "Churn by cohort" in card["content"]
    assert note["content"].startswith("The table is ")
    assert_nothing_private_was_sent(honcho, recorded)

    honcho.stop()
    for query in (recorded["artifact_id"], "churn by cohort"):
        found = await call("memory_search", query=query)
        assert found["items"][0]["experiment_id"] == recorded["experiment_id"]


@pytest.mark.parametrize("provider", ["", "localStore = false"])
async def test_another_machine_sees_the_card_without_its_bytes(cli, machine, honcho, provider):
    machine(honcho=honcho, provider=provider)
    recorded = await record()
    cli.inline("flush")
    (here,) = cli.inline.json("search", "churn")["items"]

    machine("laptop", honcho, provider)
    if not provider:
        cli.inline("sync")
    (there,) = cli.json("search", "churn")["items"]
    assert there["experiment_id"] == recorded["experiment_id"]
    assert (here["local_available"], there["local_available"]) == (True, False)
    with pytest.raises(DshHonchoError):
        await resolve(there)


async def test_only_an_upload_sends_an_earlier_card_and_only_its_projection(cli, machine, honcho):
    machine()
    recorded = await record(summary="SELECT cohort, sum(lapsed) FROM accounts_q3 GROUP BY 1")
    machine(honcho=honcho)
    async with open_memory() as memory:
        await memory.session("two").call("memory_search", {"query": "churn"})
    cli("sync")
    assert honcho.messages() == []

    for _ in range(2):
        cli("sync", "--upload")
    (card,) = honcho.messages()
    assert "Churn by cohort" in card["content"]
    assert "accounts_q3" not in str(card)
    assert_nothing_private_was_sent(honcho, recorded)
    assert "accounts_q3" in str(await resolve(recorded))


async def test_a_human_with_an_alias_finds_their_cards(machine):
    machine(provider="peerAliases = 'ada=lovelace'")
    recorded = await record()
    (item,) = (await call("memory_search", query="churn"))["items"]
    assert (item["experiment_id"], item["local_available"]) == (recorded["experiment_id"], True)


async def test_an_alias_reaches_no_card_file_and_a_search_is_no_event(machine):
    root = machine(provider="peerAliases = 'ada=lovelace'")
    recorded = await record()
    (card,) = root.rglob("exp_*.json")
    assert [each["human"] for each in json.loads(card.read_bytes())["holders"]] == ["lovelace"]
    async with open_memory(background=False) as memory:
        seen = []
        await memory.session("two").call("memory_search", {"query": "churn"})
        memory.events.subscribe(seen.append)
        await memory.session("two").call("memory_search", {"query": "churn"})
    assert seen == []
    machine(human="lovelace")
    assert (await resolve(recorded))["sha256"] == DIGEST


@pytest.mark.parametrize("was_online", [False, True])
async def test_an_adopted_card_is_uploaded_once(cli, machine, honcho, was_online):
    machine(honcho=honcho if was_online else None, human="user")
    await record()
    machine(honcho=honcho)
    cli("sync", "--adopt", "team/user")
    (item,) = cli.inline.json("search", "churn")["items"]
    assert Path((await resolve(item))["path"]).read_bytes() == CONTENT
    cli.inline("flush")
    assert len(honcho.messages()) == was_online
    cli("sync", "--upload")
    assert len(honcho.messages()) == was_online + 1


@pytest.mark.parametrize("title", [CARD["title"], "Churn by signup month"])
async def test_a_card_recorded_offline_and_again_online_is_sent_once(cli, machine, honcho, title):
    machine()
    await record()
    await record(source_version="snapshot-42")
    machine(honcho=honcho)
    again = await record(title=title)
    cli("sync", "--upload")
    sent = [message["content"] for message in honcho.messages()]
    (card,) = [text for text in sent if again["experiment_id"] in text]
    assert title in card
    assert len(sent) == 2
