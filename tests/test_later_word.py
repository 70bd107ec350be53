"""A correction displaces only what it corrects, in `memory_search` and in recall alike."""

from datetime import UTC, datetime, timedelta

import pytest

from dsh_honcho import Draft, Part
from dsh_honcho_bundle import Config, open_memory
from dsh_honcho_sdk import ProviderSettings, fetch_model

pytestmark = pytest.mark.usefixtures("one_loaded_model")

FRIDAYS, MONDAYS = "We deploy on Fridays.", "We deploy on Mondays."


class Project:
    """Writes one memory an hour, and asks in a new session."""

    def __init__(self, memory, has_model):
        self.has_model, self.provider = has_model, memory.provider
        self.session = memory.session("today", project="billing")
        self.clock = datetime(2026, 3, 1, tzinfo=UTC)

    async def write(self, role, text, reply="Noted.", *, supersedes=None, session=None):
        self.clock += timedelta(hours=1)
        parts = [Part(role, text, supersedes=supersedes)]
        parts += [Part("assistant", reply)] if role == "user" else []
        scope, session = self.session.caller.scope, session or str(self.clock)
        receipt = await self.provider.write(Draft(scope, session, (*parts,), created_at=self.clock))
        return receipt.records[0].source_id

    async def search(self, query, limit=5):
        found = await self.session.call("memory_search", {"query": query, "limit": limit})
        return [item["text"] for item in found["items"]]

    async def recall(self, prompt):
        return await self.session.recall(prompt) or ""


@pytest.fixture(params=["words", "meaning"])
async def project(request, tmp_path):
    if model := ProviderSettings().embedding_model if request.param == "meaning" else "":
        fetch_model(model)
    config = {
        "provider": {"stateRoot": tmp_path.resolve(), "embeddingModel": model},
        "agentMemory": {"recall": "first-root-step", "recallTimeoutMs": 60_000, "brief": False},
    }
    async with open_memory(Config.model_validate(config), background=False) as memory:
        yield Project(memory, bool(model))


@pytest.mark.parametrize(
    ("role", "named", "again"),
    [
        ("note", True, FRIDAYS),
        ("note", False, FRIDAYS),
        ("user", True, FRIDAYS),
        ("user", True, "Releases go out on Fridays again."),
        ("note", False, "Friday is the day for deploying."),
        ("note", True, "We deploy on Thursdays instead."),
        ("note", True, "We ship on Fridays."),
    ],
)
async def test_what_is_said_after_a_correction_wins(project, role, named, again):
    old = await project.write(role, FRIDAYS)
    await project.write("correction", MONDAYS, supersedes=old if named else None)
    await project.write(role, again)
    only_by_meaning = again == "We ship on Fridays."
    latest = MONDAYS if only_by_meaning and not project.has_model else again
    assert await project.search("when do we deploy?", limit=1) == [latest]
    block = await project.recall("when do we deploy?")
    assert block.rindex(latest) >= block.rfind(MONDAYS)


@pytest.mark.parametrize(
    "later",
    [
        ("user", "Do we deploy on Fridays?"),
        ("user", "Summarize the handbook.", "We deploy on Fridays, it says."),
        ("note", "Lunch is on Fridays."),
    ],
    ids=["question", "reply", "other subject"],
)
async def test_a_mere_mention_leaves_a_correction_standing(project, later):
    old = await project.write("note", FRIDAYS)
    await project.write("correction", MONDAYS, supersedes=old)
    await project.write(*later)
    assert (await project.search("when do we deploy?"))[0] == MONDAYS


@pytest.mark.parametrize("named", [True, False])
async def test_an_id_brings_no_correction_of_a_lookalike(project, named):
    ids = [await project.write("note", f"PAY-{4100 + n} is assigned to Ana.") for n in range(6)]
    for n in range(1, 6):
        fix = f"PAY-{4100 + n} is assigned to Bo."
        await project.write("correction", fix, supersedes=ids[n] if named else None)
    for query in ("PAY-4100", "who is pay-4100 assigned to?"):
        texts = await project.search(query)
        assert texts[0] == "PAY-4100 is assigned to Ana."
        assert "Bo." not in str(texts)
    block = await project.recall("PAY-4100")
    assert "PAY-4100" in block
    assert "Bo." not in block
    assert (await project.search("PAY-4103"))[0] == "PAY-4103 is assigned to Bo."
    assert await project.search("PAY-4177") == []


@pytest.mark.parametrize(
    ("note", "correction", "query"),
    [
        (
            "Webhook retries back off on errors, and each error type is logged.",
            "The error type is int.",
            "webhook retries",
        ),
        (
            "Webhook retries stop after six attempts. The payload size is logged.",
            "The payload size is 4 kB.",
            "webhook retries",
        ),
        (
            "The billing service listens on port 8080.",
            "The search service listens on port 9090.",
            "billing",
        ),
    ],
)
async def test_a_correction_of_something_else_stays_out(project, note, correction, query):
    await project.write("note", note)
    await project.write("correction", correction)
    texts = await project.search(query)
    assert texts[0] == note
    assert "billing" in query or texts == [note]
    block = await project.recall(query)
    assert note in block
    assert correction not in block


async def test_a_numbered_value_is_corrected_like_any_other(project):
    await project.write("note", "Staging runs in eu-west-1.")
    await project.write("correction", "Staging runs in eu-west-2.")
    assert (await project.search("eu-west-1"))[0] == "Staging runs in eu-west-2."


async def test_an_unknown_name_is_not_near_chatter(project):
    await project.write("user", "continue", "Done.")
    await project.write("user", "commit", "Done.")
    for name in ("Zorblax", "qxzv", "kafka", "Alice"):
        assert await project.search(name) == []
        assert await project.recall(name) == ""


async def test_a_corrected_turn_keeps_its_place_in_its_exchange(project):
    question, answer = "Should invoices go in Postgres or Mongo?", "I suggest Mongo for invoices."
    old = await project.write("user", question, answer, session="past")
    await project.write("user", "no, the other one", "Switched.", session="past")
    await project.write("correction", "It is SQLite.", supersedes=old)
    block = await project.recall("do invoices go in Mongo?")
    places = [block.index(text) for text in (question, answer, "the other one", "SQLite")]
    assert places == sorted(places)
