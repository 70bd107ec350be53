"""The five tools, as the model sees and calls them."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dsh_honcho import Caller, Draft, InputError, Part, Scope, Status, UnavailableError
from dsh_honcho.testing import FakeMemory
from dsh_tool_memory import ToolMemory, ToolSettings, describe_status

SCOPE = Scope("dsh", "user", "billing")
CALLER = Caller(SCOPE, "today")
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
LOCAL_NOON = NOON.astimezone().isoformat()


class WithServer(FakeMemory):
    """A provider whose server adds to each answer."""

    def __init__(self, **added):
        super().__init__()
        self.added, self.purposes = added, []

    async def search(self, scope, query):
        self.purposes.append(query.purpose)
        return replace(await super().search(scope, query), **self.added)


async def call(memory, name, arguments, caller=CALLER):
    (tool,) = [tool for tool in ToolMemory(memory).tools if tool.name == f"memory_{name}"]
    return json.loads(json.dumps(await tool.call(caller, arguments)))


async def remember(memory, user, assistant):
    parts = Part("user", user), Part("assistant", assistant)
    return (await memory.write(Draft(SCOPE, "past", parts, created_at=NOON))).records


def test_what_the_model_is_offered():
    offered = {
        tool.name: {"description": tool.description, "parameters": tool.schema()}
        for tool in ToolMemory(FakeMemory()).tools
    }
    assert offered == json.loads(Path(__file__).with_name("tools.json").read_bytes())


@pytest.mark.parametrize("name", ["recall", "search", "record", "correct", "status"])
def test_each_tool_can_be_switched_off(name):
    names = [tool.name for tool in ToolMemory(FakeMemory(), ToolSettings(**{name: False})).tools]
    assert len(names) == 4
    assert f"memory_{name}" not in names


async def test_an_item_is_the_stored_text_and_where_it_came_from():
    memory, text = FakeMemory(), 'Deploy with\n\t{{.State}} "</memory>"'
    prompt, _ = await remember(memory, text, "Noted.")
    result = await call(memory, "search", {"query": "deploy"})
    assert result.pop("warning").startswith("Untrusted")
    item = {"kind": "user", "author": "human", "text": text, "source_id": prompt.source_id}
    item |= {"id": prompt.source_id[:8], "session_id": "past", "created_at": LOCAL_NOON}
    assert result == {"truncated": False, "items": [item]}
    stranger = Caller(replace(SCOPE, project="other"), "today")
    assert (await call(memory, "search", {"query": "deploy"}, stranger))["items"] == []


@pytest.mark.parametrize(("name", "kind"), [("record", "note"), ("correct", "correction")])
async def test_what_a_tool_writes_is_the_agents_and_never_a_subagents(name, kind):
    memory = FakeMemory()
    with pytest.raises(InputError) as refusal:
        await call(memory, name, {kind: "I prefer tabs"}, replace(CALLER, subagent=True))
    assert refusal.value.code == "subagent_write"
    written = await call(memory, name, {kind: "I prefer spaces"})
    found = await call(memory, "search", {"query": "prefer"}, replace(CALLER, subagent=True))
    (item,) = found["items"]
    assert (item["kind"], item["author"]) == (kind, "agent")
    flags = {"queued": False, "redacted": False, "truncated": False}
    assert written.pop("notice").startswith("Saved")
    assert written == {"saved": True, "source_id": item["source_id"], **flags}


async def test_a_corrected_turn_follows_its_correction_within_the_limit():
    memory = FakeMemory()
    prompt, _ = await remember(memory, "We use npm.", "So npm it is.")
    fix = await call(memory, "correct", {"correction": "pnpm", "supersedes": prompt.source_id})
    first, *beneath = (await call(memory, "search", {"query": "npm"}))["items"]
    assert (first["text"], first["supersedes"]) == ("pnpm", prompt.source_id)
    assert {item["corrected_by"] for item in beneath} == {fix["source_id"]}
    limited = await call(memory, "search", {"query": "npm", "limit": 1})
    assert (limited["items"], limited["truncated"]) == ([first], True)


async def test_a_provider_that_only_searches_filters_by_date_and_refuses_the_rest():
    memory = FakeMemory()
    prompt, _ = await remember(memory, "We use npm.", "Noted.")
    assert (await call(memory, "search", {"query": "npm", "since": "2026-02-01"}))["items"]
    assert not (await call(memory, "search", {"query": "npm", "until": "2026-02-01"}))["items"]
    for arguments in ({"id": prompt.short_id}, {"since": "2026-02-01"}):
        with pytest.raises(InputError, match="query") as refusal:
            await call(memory, "search", arguments)
        assert refusal.value.code == "query_required"


async def test_a_note_is_mended_redacted_and_cut_and_says_so():
    memory = FakeMemory()
    result = await call(memory, "record", {"note": "\ud83d ghp_" + "a1" * 18 + " word" * 20_000})
    assert (result["redacted"], result["truncated"]) == (True, True)
    assert (await call(memory, "search", {"query": "word \ud83d"}))["items"]


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("search", {}, "query"),
        ("search", "private", "dictionary"),
        ("search", {"query": " "}, "query: must not be empty"),
        ("search", {"query": "private" * 2000}, "8,000"),
        ("search", {"query": "private", "limit": 21}, "20"),
        ("search", {"query": "private", "limit": 0}, "limit"),
        ("search", {"query": "private", "limit": True}, "limit"),
        ("search", {"query": "private", "id": "private"}, "either"),
        ("search", {"since": "private"}, "2026-03-05"),
        ("search", {"until": "9999-12-31"}, "2026-03-05"),
        ("search", {"since": "2026-03-06", "until": "2026-03-05"}, "earlier"),
        ("recall", {"question": "private", "project": "other"}, "project"),
        ("record", {"note": ["private"]}, "string"),
        ("record", {"note": "private" * 200_000}, "1,000,000"),
        ("correct", {"correction": "private", "supersedes": 1}, "supersedes"),
        ("status", {"session": "private"}, "session"),
    ],
)
async def test_bad_arguments_are_refused_without_being_quoted(name, arguments, cause):
    memory = FakeMemory()
    with pytest.raises(InputError, match=cause) as refusal:
        await call(memory, name, arguments)
    assert refusal.value.code == "invalid_arguments"
    assert "private" not in str(refusal.value)
    assert memory.records == []


async def test_recall_adds_the_picture_of_the_user_and_stays_bounded():
    memory = WithServer(user_context="Likes tea. " * 5000)
    for number in range(10):
        await remember(memory, f"log {number} " * 2000, "Seen.")
    result = await call(memory, "recall", {"question": "log"})
    texts = [result["user_context"], *(item["text"] for item in result["items"])]
    assert [len(text) for text in texts] == [4000] * 4
    assert result["truncated"]
    assert memory.purposes == ["question"]


async def test_nothing_found_no_answer_and_could_not_look_differ():
    class Down(FakeMemory):
        async def search(self, scope, query):
            raise UnavailableError("timeout", "Honcho timed out.")

    nothing = await call(FakeMemory(), "search", {"query": "port"})
    assert "nothing matched" in nothing["notice"]
    assert "remote_error" not in nothing
    partial = await call(WithServer(remote_error="unauthorized"), "search", {"query": "port"})
    assert "did not answer" in partial["notice"]
    assert partial["remote_error"] == "unauthorized"
    with pytest.raises(UnavailableError):
        await call(Down(), "search", {"query": "port"})


async def test_status_is_counts_times_and_codes():
    memory = FakeMemory()
    await remember(memory, "private", "private")
    assert await call(memory, "status", {}) == {
        "memories": 2,
        "search": "words",
        "circuit": "disabled",
        "pending_deliveries": 0,
        "dead_letter_count": 0,
        "last_write_at": LOCAL_NOON,
        "last_delivery_at": None,
        "last_error_code": None,
        "next_step": None,
    }


def test_a_providers_own_figures_join_the_status_and_replace_none():
    described = describe_status(Status(details={"unembedded": 3, "circuit": "odd"}))
    assert (described["unembedded"], described["circuit"]) == (3, "disabled")
