"""Aliases and the roster, from the configuration to Honcho, and the commands about peers."""

import httpx
import pytest

from dsh_honcho import ConfigError, Draft, Filter, Part, Scope
from dsh_honcho_bundle import load_config, open_memory
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import StandInHoncho


@pytest.fixture
def honcho(monkeypatch):
    with StandInHoncho(workspaces=["dsh"], key="made-up-" + "k7" * 12) as server:
        monkeypatch.setenv("HONCHO_API_KEY", server.key)
        yield server


def online(honcho, user="user"):
    return f"baseURL='{honcho.url}'\nworkspaceId='dsh'\nuserPeerId='{user}'\ndrainTimeoutMs=0\n"


async def write(text, human="user", observer=None, author=None, *, flush=False):
    async with open_memory(background=False) as memory:
        part = Part("note", text, created_by_peer=author)
        draft = Draft(Scope("dsh", human, "p"), "s", (part,), observer=observer)
        receipt = await memory.provider.write(draft)
        if flush:
            assert await Admin(memory.provider).deliveries.flush() == 0
        return receipt.records[0]


async def found(query):
    async with open_memory(background=False) as memory:
        result = await memory.session("s", project="p").call("memory_search", {"query": query})
        return sorted(item["text"] for item in result["items"])


async def history():
    async with open_memory(background=False) as memory:
        scope = memory.session("s", project="p").caller.scope
        return await memory.provider.history(scope, Filter())


def by_id(report):
    return {row["peer"]: row for row in report["peers"]}


@pytest.mark.parametrize(
    "lines",
    [
        "agentPeerIds = 'x, y'\npeerAliases = 'a=b, c=d'",
        "agent_peer_ids = ['x', 'y']\npeer_aliases = ['a=b', 'c = d']",
        "agentPeerIds = ['x,y']\npeerAliases = {a = 'b', c = 'd'}",
        "agentPeerIds = ['x', 'y']\n[provider.peerAliases]\na = 'b'\nc = 'd'",
    ],
)
def test_the_file_takes_any_shape_and_comes_before_the_environment(config_file, lines):
    environ = {"HONCHO_AGENT_PEER_IDS": "z", "HONCHO_PEER_ALIASES": "a=e"}
    identity = load_config(config_file(lines), environ).provider.identity
    assert [identity.resolve(peer) for peer in "ac"] == ["b", "d"]
    assert [identity.classify(peer) == "known_agent" for peer in "xyz"] == [True, True, False]
    identity = load_config(config_file(), environ).provider.identity
    assert (identity.resolve("a"), identity.classify("z")) == ("e", "known_agent")


def test_a_user_who_resolves_to_the_assistant_is_refused(config_file):
    with pytest.raises(ConfigError, match=r"HONCHO_PEER_ALIASES.*must differ"):
        load_config(config_file(), {"HONCHO_PEER_ALIASES": "user=assistant"})


@pytest.mark.parametrize("back", ["", ",ada=oldname,helper=oldbot"], ids=["plain", "circle"])
async def test_an_alias_reaches_only_its_event(cli, config_file, honcho, home, back):
    config_file(
        f"{online(honcho, 'oldname')}assistantPeerId = 'oldbot'\n"
        f"peerAliases = 'oldname=ada,oldbot=helper{back}'"
    )
    seen = []
    async with open_memory() as memory:
        memory.events.subscribe(seen.append)
        session = memory.session("s", project="p")
        scope, provider = session.caller.scope, memory.provider
        await provider.prepare(scope)
        receipt = await session.capture(user="The port is 8443.", assistant="Noted.")
        old = await provider.expand_id(scope, receipt.records[0].source_id[:8])
        await session.call("memory_correct", {"correction": "The port is 9443.", "supersedes": old})
        assert "9443" in str(await session.call("memory_recall", {"question": "port"}))
        assert (await provider.status(scope)).memories == 3
        assert len(await provider.history(scope, Filter())) == 3
        assert await Admin(provider).deliveries.flush() == 0
        assert (await Admin(provider).deliveries.refresh(scope)).added == 0
    (held,) = honcho.workspaces["dsh"].sessions.values()
    assert {peer: flags["observe_me"] for peer, flags in held.peers.items()} == {
        "ada": True,
        "helper": False,
    }
    traces = [request.path.encode() + request.raw for request in honcho.requests]
    for file in (home / "state").rglob("*"):
        if file.is_file() and "agent_events" not in file.name:
            traces.append(file.read_bytes())
    assert not any(b"oldname" in trace or b"oldbot" in trace for trace in traces)
    assert {event["original"] for event in seen} == {"oldname", "oldbot"}
    assert cli.json("events") == seen
    assert "original=oldname resolved=ada class=canonical_user" in cli("events").stdout


async def test_sweep_folds_all_three_fields_and_no_other_human(cli, monkeypatch):
    await write("Deploy from main.", "me")
    await write("Deploy on Tuesdays.", observer="bot", author="bot")
    await write("Deploy as Bob.", "bob")
    monkeypatch.setenv("HONCHO_PEER_ALIASES", "me=user,bot=assistant")
    monkeypatch.setenv("HONCHO_AGENT_PEER_IDS", "planner")
    peers = by_id(cli.json("list-peers"))
    assert {name: (row["class"], row["memories"]) for name, row in peers.items()} == {
        "assistant": ("known_agent", 2),
        "bob": ("unexpected", 1),
        "bot": ("known_agent", 1),
        "me": ("canonical_user", 1),
        "user": ("canonical_user", 1),
    }
    screen = cli("sweep", input="y\n").stdout
    assert all(word in screen for word in ("alias of user", "bob is unexpected", "Nothing was"))
    assert "Deploy" not in screen
    assert await found("deploy") == ["Deploy on Tuesdays."]

    assert "Folded 2 memories" in cli.on_terminal("sweep", typed="y\n")
    assert await found("deploy") == ["Deploy from main.", "Deploy on Tuesdays."]
    assert [(r.observer, r.created_by_peer) for r in await history()] == [
        ("assistant", "assistant"),
        ("assistant", "user"),
    ]
    again = cli.json("sweep", "--yes")
    assert (again["folded"], list(by_id(again))) == (0, ["bob"])


async def test_sweep_ends_under_a_circle_of_aliases(cli, config_file):
    await write("Deploy as a.", "a")
    await write("Deploy as b.", "b", author="x")
    config_file("userPeerId = 'a'\npeerAliases = 'a=b,b=a,x=y,y=x'")
    assert cli.json("sweep", "--yes")["folded"] == 1
    once = await history()
    assert [(r.scope.human, r.created_by_peer) for r in once] == [("b", "x"), ("b", "b")]
    assert "x is part of a chain or circle" in cli("sweep", "--yes").stdout
    assert await history() == once


@pytest.mark.parametrize("local_store", ["true", "false"])
async def test_sweep_copies_what_honcho_holds_once(cli, config_file, honcho, home, local_store):
    config_file(online(honcho))
    await write("Deploy from main.", "me")
    await write("Deploy as Bob.", "bob", flush=True)
    (home / "state").rename(home / "another-machine")
    settings = f"{online(honcho)}localStore = {local_store}\n"
    config_file(settings)
    await write("Deploy when queued.", "me")
    await write("Deploy, says the bot.", author="bot")
    before = honcho.messages()

    config_file(f"{settings}peerAliases = 'me=user,bot=assistant'")
    assert cli.json("sweep", "--yes")["folded"] == 3
    texts = ["Deploy from main.", "Deploy when queued.", "Deploy, says the bot."]
    assert await found("deploy") == texts
    added = [message for message in honcho.messages() if message not in before]
    assert sorted((m["content"], m["peer_id"]) for m in added) == list(
        zip(texts, ["user", "user", "assistant"], strict=True)
    )
    assert "No memory is stranded" in cli("sweep", "--yes").stdout
    (home / "state").rename(home / "a-third-machine")
    assert cli.json("sweep", "--yes")["folded"] == 0
    assert len(honcho.messages()) == len(before) + 3


async def test_sweep_sends_nothing_private_or_forgotten(cli, config_file, honcho):
    await write("Deploy in private.", "me")
    config_file(online(honcho, "me"))
    regretted = await write("Deploy with regret.", "me", flush=True)
    cli.inline("forget", regretted.source_id, "--yes", "--project", "p")
    config_file(f"{online(honcho)}peerAliases = 'me=user'")
    assert cli.json("sweep", "--yes")["folded"] == 1
    assert await found("deploy") == ["Deploy in private."]
    assert len(honcho.messages()) == 1


async def test_list_peers_counts_honcho_or_says_why_not(cli, config_file, honcho):
    config_file(f"{online(honcho)}peerAliases = 'stray=user'")
    await write("Private.", flush=True)
    httpx.post(
        f"{honcho.url}/v3/workspaces/dsh/sessions/theirs/messages",
        json={"messages": [{"peer_id": "stray", "content": "Private too."}] * 100},
        headers={"Authorization": f"Bearer {honcho.key}"},
        trust_env=False,
    ).raise_for_status()
    honcho.requests.clear()
    peers = by_id(cli.json("list-peers"))
    assert {name: (row["memories"], row["honcho_messages"]) for name, row in peers.items()} == {
        "assistant": (1, 1),
        "stray": (0, 100),
        "user": (1, 1),
    }
    assert "100 messages that another tool wrote" in cli("sweep").stdout
    assert all(request.route.startswith("list_") for request in honcho.requests)
    honcho.stop()
    done = cli("list-peers")
    assert "canonical_user" in done.stdout
    assert "Honcho could not be reached" in done.stderr
    assert cli.json("sweep", status=1)["error_code"] == "honcho_unreachable"
    honcho.start()


@pytest.mark.parametrize(
    ("settings", "command"),
    [
        ("peerAliases = 'me=user'", "sweep --yes"),
        ("peerAliases = 'me=user'\nuserPeerId = 'me'", "sweep --yes"),
        ("", "sync --adopt dsh/me"),
    ],
)
async def test_artifacts_move_with_their_human(cli, config_file, home, settings, command):
    tables = (
        "[artifactMemory]\nenabled = true\nrecordTool = true\nresolveTool = true\n"
        f"artifactRoot = '{home / 'artifacts'}'\nrlmArtifactRoot = '{home / 'rlm'}'"
    )
    (exports := home / "rlm" / "sessions" / "s" / "exports").mkdir(parents=True)
    (exports / "a.csv").write_bytes(b"1,2")
    card = {"source_path": "a.csv", "title": "Churn", "summary": "Who left.", "source": "shop"}
    card |= {"query_fingerprint": "f" * 64, "source_version": "v1"}
    async with open_memory(config_file("userPeerId = 'me'", tables), background=False) as memory:
        recorded = await memory.session("s", project="p").call("memory_artifact_record", card)
    config_file(settings, tables)
    cli(*command.split())
    assert len(await found("churn")) == 1
    async with open_memory(background=False) as memory:
        wanted = {"experiment_id": recorded["experiment_id"]}
        resolved = await memory.session("t", project="p").call("memory_artifact_resolve", wanted)
    assert resolved["sha256"] == recorded["sha256"]
