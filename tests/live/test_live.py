"""Against a real Honcho: `nox -s e2e`. It deletes only sessions that it has made."""

import os
import uuid
from dataclasses import replace
from functools import partial

import anyio
import httpx
import pytest

from dsh_honcho import DigestItem, Draft, Filter, Part, Query, Scope
from dsh_honcho.testing.conformance import Conformance
from dsh_honcho_sdk import Provider, ProviderSettings
from dsh_honcho_sdk.admin import Admin

ENVIRON = dict(os.environ)  # Before the fixtures take Honcho's variables away.
BASE_URL = ENVIRON.get("HONCHO_BASE_URL", "https://api.honcho.dev").rstrip("/")
WORKSPACE = ENVIRON.get("HONCHO_LIVE_WORKSPACE_ID")
PADDING = "\n" + "The weather was mild and nothing else happened. " * 130
"""By default, Honcho waits half an hour before it derives from a session that is short."""

pytestmark = pytest.mark.skipif(
    ENVIRON.get("HONCHO_LIVE_TEST") != "1", reason="set HONCHO_LIVE_TEST=1"
)


def new_id():
    return f"synthetic_{uuid.uuid4().hex}"


@pytest.fixture(scope="module", autouse=True)
def api():
    """Look at Honcho directly. A peer is added, since only one shows that a workspace exists."""
    for name in ("HONCHO_API_KEY", "HONCHO_LIVE_WORKSPACE_ID"):
        if not ENVIRON.get(name):
            pytest.fail(f"Set {name}.", pytrace=False)
    with httpx.Client(
        base_url=f"{BASE_URL}/v3/workspaces/{WORKSPACE}/",
        headers={"Authorization": f"Bearer {ENVIRON['HONCHO_API_KEY']}"},
        timeout=30,
    ) as client:
        client.post("peers", json={"id": new_id()}).raise_for_status()
        yield client


@pytest.fixture
def scope():
    return Scope(WORKSPACE, new_id(), new_id())


@pytest.fixture
def machine(tmp_path, scope):
    """Make a provider with a stateRoot of its own."""

    def make(name="laptop", *, background=False, **changes):
        usual = {
            "state_root": tmp_path.resolve() / name,
            "embedding_model": "",
            "base_url": BASE_URL,
            "workspace_id": WORKSPACE,
            "user_peer_id": scope.human,
            "assistant_peer_id": f"{scope.human}_assistant",
            "search_timeout_ms": 8000,
        }
        return Provider(ProviderSettings(**usual | changes), environ=ENVIRON, background=background)

    return make


async def write(provider, scope, *parts, session=None):
    return (await provider.write(Draft(scope, session or new_id(), parts))).records[0]


async def eventually(check):
    with anyio.fail_after(90):
        while not (value := await check()):
            await anyio.sleep(0.5)
    return value


def listed(api, route, **filters):
    return api.post(f"{route}/list", json={"filters": filters}).raise_for_status().json()["items"]


class TestContract(Conformance):
    @pytest.fixture
    def workspace(self):
        return WORKSPACE

    @pytest.fixture(params=[True, False], ids=["local copy", "Honcho only"])
    async def memory(self, request, machine):
        async with machine(background=True, local_store=request.param) as provider:
            yield provider
            assert await Admin(provider).deliveries.flush() == 0
            assert await Admin(provider).deliveries.undelivered() == []


async def test_two_machines_share_turns_and_corrections(machine, scope):
    markers = "<|endoftext|> <|endofprompt|> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> 好"
    session = new_id()
    async with (
        machine() as laptop,
        machine("desktop", background=True, mirror_interval_ms=500) as desktop,
    ):

        async def in_step():
            return await desktop.history(scope, Filter()) == await laptop.history(scope, Filter())

        npm = await write(laptop, scope, Part("note", "We install with npm."), session=session)
        assert await Admin(laptop).deliveries.flush() == 0
        await desktop.prepare(scope)
        await eventually(in_step)
        for where in (session, new_id()):
            await write(
                laptop, scope, Part("user", "Which?"), Part("assistant", markers), session=where
            )
        assert await Admin(laptop).deliveries.flush() == 0
        await eventually(in_step)
        assert (await laptop.search(scope, Query(markers))).remote_error is None

        await write(desktop, scope, Part("correction", "It is pnpm.", supersedes=npm.source_id))
        assert await Admin(desktop).deliveries.flush() == 0
        assert (await Admin(laptop).deliveries.refresh(scope)).added == 1
        found = await laptop.search(scope, Query("install", purpose="prompt"))
        assert [hit.text for hit in found.hits] == ["It is pnpm."]


@pytest.mark.parametrize(
    ("switch", "code"),
    [("peer_auto_create", "peer_missing"), ("session_auto_create", "session_missing")],
)
async def test_a_switch_that_is_off_creates_nothing(api, machine, scope, switch, code):
    async with machine(**{switch: False}) as provider:
        await write(provider, scope, Part("note", "It waits."))
        assert await Admin(provider).deliveries.flush() == 1
        assert (await provider.why_pending()).code == code
    assert listed(api, "peers", id=scope.human) == []
    assert listed(api, "sessions", metadata={"project_id": scope.project}) == []


@pytest.mark.parametrize("observed", [False, True])
async def test_the_assistant_is_observed_only_on_request(api, machine, scope, observed):
    async with machine(assistant_observation=observed) as provider:
        turn = await write(provider, scope, Part("user", "Hello."), Part("assistant", "Hi."))
        assert await Admin(provider).deliveries.flush() == 0
    (session,) = listed(api, "sessions", metadata={"project_id": scope.project})
    for peer, expected in ((scope.human, True), (turn.observer, observed)):
        flags = api.get(f"sessions/{session['id']}/peers/{peer}/config").json()
        assert flags == {"observe_me": expected, "observe_others": False}


async def test_the_picture_of_the_user_stays_within_the_project(api, machine, scope):
    other = Scope(WORKSPACE, scope.human, new_id())
    question = Query("Which language do I write?", purpose="question", timeout=60)
    async with machine(user_context="global") as everywhere, machine("desktop") as limited:

        async def knows_both():
            picture = (await everywhere.search(scope, question)).user_context or ""
            return "Haskell" in picture and "Fortran" in picture

        async def picture():
            return (await limited.search(scope, question)).user_context

        await write(everywhere, scope, Part("note", f"I write only Haskell.{PADDING}"))
        await write(everywhere, other, Part("note", f"I love Fortran.{PADDING}"))
        assert await Admin(everywhere).deliveries.flush() == 0
        await eventually(knows_both)
        pictures = [await eventually(picture)]
    async with machine("asking", dialectic=True) as asking:
        pictures.append((await asking.search(scope, question)).user_context)
    assert [("Haskell" in text, "Fortran" in text) for text in pictures] == [(True, False)] * 2


async def test_a_resumed_session_stays_in_its_project_and_is_derived_once(api, machine, scope):
    session = new_id()
    question = Query("What do I keep?", purpose="question", timeout=60)

    async def knows(provider, word):
        return word in ((await provider.search(scope, question)).user_context or "")

    for animals in ("bees", "hens", "goats"):
        async with machine() as laptop:
            await write(laptop, scope, Part("note", f"I keep {animals}.{PADDING}"), session=session)
            assert await Admin(laptop).deliveries.flush() == 0
            await eventually(partial(knows, laptop, animals))
    status = api.get(f"scopes/{scope.project}/status").raise_for_status().json()
    assert status["backfill_status"] == {}


def messages_in(api, scope):
    sessions = listed(api, "sessions", metadata={"project_id": scope.project})
    items = [item for each in sessions for item in listed(api, f"sessions/{each['id']}/messages")]
    return sorted(item["content"] for item in items)


async def held(provider, scope):
    await Admin(provider).deliveries.refresh(scope)
    return sorted(record.text for record in await provider.history(scope, Filter()))


async def test_forgetting_reaches_the_other_machine_and_then_honcho(api, machine, scope):
    session = new_id()
    async with machine() as laptop, machine("desktop") as desktop:

        async def picture():
            question = Query("What do I keep?", purpose="question", timeout=60)
            return (await desktop.search(scope, question)).user_context

        quetzals, hens = (f"I keep {birds}.{PADDING}End." for birds in ("quetzals", "hens"))
        secret = await write(laptop, scope, Part("note", quetzals), session=session)
        await write(desktop, scope, Part("note", "I keep bees."), session=session)
        assert (
            await Admin(laptop).deliveries.flush() == await Admin(desktop).deliveries.flush() == 0
        )
        assert await held(desktop, scope) == ["I keep bees.", quetzals]
        assert "quetzal" in await eventually(picture)

        plan = await Admin(laptop).forgetting.plan(scope, [secret.source_id], remote=True)
        await Admin(laptop).forgetting.forget(plan)
        await Admin(laptop).forgetting.purge(plan)
        await write(desktop, scope, Part("note", hens), session=session)
        assert await Admin(desktop).deliveries.flush() == 0
        kept = ["I keep bees.", hens]
        assert await held(desktop, scope) == await held(laptop, scope) == kept
        assert messages_in(api, scope) == kept
        assert "quetzal" not in await eventually(picture)
        assert listed(api, f"sessions/{plan.purges[0].honcho_session}/messages") == []


@pytest.mark.parametrize("local_store", [True, False])
async def test_digest_items_travel_and_go_with_their_turn(api, machine, scope, local_store):
    session, quote = new_id(), "Prices are stored in cents."
    async with (
        machine() as laptop,
        machine("desktop") as desktop,
        machine("forgetting", local_store=local_store) as forgetting,
    ):

        async def digest(kind, text, turn, quote=None, supersedes=None):
            item = DigestItem(kind, (turn.source_id,), quote)
            part = Part("digest", text, supersedes=supersedes, item=item)
            return await write(laptop, scope, part, session=session)

        first = await write(laptop, scope, Part("user", quote), session=session)
        second = await write(laptop, scope, Part("user", "Move to Kafka."), session=session)
        await digest("rule", "Use cents.", first, quote)
        fact = await digest("fact", "Amounts are integers.", first)
        await digest("decision", "We use Kafka.", second, supersedes=fact.source_id)
        assert await Admin(laptop).deliveries.flush() == 0
        await Admin(desktop).sync(scope)
        assert {*await desktop.history(scope, Filter())} == {*await laptop.history(scope, Filter())}
        assert [rule.text for rule in await Admin(desktop).rules(scope)] == [quote]

        plan = await Admin(forgetting).forgetting.plan(scope, [first.source_id], remote=True)
        await Admin(forgetting).forgetting.forget(plan)
        await Admin(forgetting).forgetting.purge(plan)
        kept = ["Move to Kafka.", "We use Kafka."]
        assert messages_in(api, scope) == kept
        assert await held(desktop, scope) == await held(laptop, scope) == kept


async def test_personal_rules_and_origins_travel(api, machine, scope):
    rule, other = "In all my projects, always reply in German.", replace(scope, project=new_id())
    async with machine() as laptop, machine("desktop") as desktop:
        draft = Draft(scope, new_id(), (Part("user", rule),), observer="codex")
        (turn,) = (await laptop.write(draft)).records
        assert await Admin(laptop).deliveries.flush() == 0
        await Admin(desktop).sync(other)
        assert [each.text for each in await Admin(desktop).rules(other)] == [rule]
        await Admin(desktop).sync(scope)
        assert [each.origin for each in await desktop.history(scope, Filter())] == ["codex"]

        plan = await Admin(desktop).forgetting.plan(scope, [turn.source_id], remote=True)
        await Admin(desktop).forgetting.forget(plan)
        await Admin(desktop).forgetting.purge(plan)
        await Admin(laptop).sync(scope)
        assert await Admin(laptop).rules(other) == await Admin(desktop).rules(other) == []
    sessions = listed(api, "sessions", metadata={"human_peer_id": scope.human})
    assert not any(listed(api, f"sessions/{each['id']}/messages") for each in sessions)


async def test_forgetting_outlasts_the_loss_of_every_session(api, machine, scope):
    async with machine() as laptop, machine("desktop") as desktop:
        secret = await write(laptop, scope, Part("note", "I keep quetzals."))
        await write(laptop, scope, Part("note", "I keep bees."))
        assert await Admin(laptop).deliveries.flush() == 0
        assert len(await held(desktop, scope)) == 2
        forgetting = Admin(laptop).forgetting
        await forgetting.forget(await forgetting.plan(scope, [secret.source_id]))
        assert await Admin(laptop).deliveries.flush() == 0
        for each in listed(api, "sessions", metadata={"project_id": scope.project}):
            api.delete(f"sessions/{each['id']}").raise_for_status()

        async def is_sent():  # Honcho refuses the id of a deleted session until it is purged.
            return await Admin(laptop).deliveries.flush() == 0

        assert (await Admin(laptop).sync(scope)).lost == 1
        await eventually(is_sent)
        await Admin(desktop).sync(scope, upload=True)
        assert await held(desktop, scope) == messages_in(api, scope) == ["I keep bees."]


@pytest.mark.parametrize("purged", [False, True])
async def test_a_deleted_session_is_noticed_and_filled_again(api, machine, scope, purged):
    session = new_id()
    async with machine() as laptop, machine("desktop") as desktop:
        for text in ("One.", "Two.", "Three."):
            await write(laptop, scope, Part("note", text), session=session)
        assert await Admin(laptop).deliveries.flush() == 0
        assert len(await held(desktop, scope)) == 3
        (deleted,) = listed(api, "sessions", metadata={"project_id": scope.project})
        api.delete(f"sessions/{deleted['id']}").raise_for_status()

        async def is_purged():
            return not listed(api, f"sessions/{deleted['id']}/messages")

        if purged:
            await eventually(is_purged)
        await write(laptop, scope, Part("note", "Four."), session=session)
        assert await Admin(laptop).deliveries.flush() == 0
        assert len(await held(desktop, scope)) == 4
        for each in (laptop, desktop):
            await Admin(each).deliveries.refresh(scope)
            assert (await each.status(scope)).details["memories_lost_in_honcho"] == 3
        assert await Admin(desktop).deliveries.upload(scope) == 3
        assert await Admin(desktop).deliveries.flush() == 0
        await Admin(laptop).deliveries.refresh(scope)
        assert await Admin(laptop).deliveries.upload(scope) == 0
        assert messages_in(api, scope) == ["Four.", "One.", "Three.", "Two."]
