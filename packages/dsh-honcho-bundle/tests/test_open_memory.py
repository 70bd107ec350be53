"""Memory as Python users meet it, on the real provider."""

import subprocess

import pytest

import dsh_honcho_bundle
from dsh_honcho import DshHonchoError
from dsh_honcho.testing import FakeMemory
from dsh_honcho_bundle import open_memory

FACT = {"user": "Billing runs on the Postgres database.", "assistant": "Noted."}
QUESTION = "Which database does billing run on?"


@pytest.fixture
async def memory(config_file):
    async with open_memory(config_file()) as memory:
        yield memory


@pytest.fixture
def session(memory):
    return memory.session("first", project="billing")


async def texts(session, query):
    result = await session.call("memory_search", {"query": query})
    return [item["text"] for item in result["items"]]


def stored_bytes(home):
    return b"".join(file.read_bytes() for file in (home / "state").rglob("*") if file.is_file())


def test_every_exported_name_resolves():
    assert all(callable(getattr(dsh_honcho_bundle, name)) for name in dsh_honcho_bundle.__all__)


async def test_a_later_session_of_the_same_project_recalls(config_file, home):
    async with open_memory(config_file()) as memory:
        await memory.session("first", cwd=home / "project").capture(**FACT)
    async with open_memory(str(config_file())) as memory:
        block = await memory.session("second").recall(QUESTION)
        assert FACT["user"] in block.partition("[Related")[2]
        assert await memory.session("third", project="other").recall(QUESTION) is None


async def test_a_session_is_not_told_what_it_still_sees(memory, session):
    await session.capture(**FACT)
    assert await session.recall(QUESTION) is None
    assert await memory.session("second", project="billing").recall(QUESTION)
    again = memory.session("second", project="billing")
    assert await again.recall(QUESTION) is None
    assert await again.recall(QUESTION, context=[])


async def test_capture_and_recall_are_off_by_default(config_file):
    async with open_memory(config_file(off=True)) as memory:
        session = memory.session("first")
        assert await session.capture(**FACT) is None
        assert await texts(session, QUESTION) == []
        await session.call("memory_record", {"note": FACT["user"]})
        assert await memory.session("second").recall(QUESTION) is None


async def test_any_provider_can_be_passed(config_file, home):
    fake = FakeMemory()
    async with open_memory(config_file(), provider=fake) as memory:
        await memory.session("first", project="billing").capture(**FACT)
    assert [record.text for record in fake.records] == list(FACT.values())
    assert not (home / "state").exists()


async def test_refusals_have_stable_codes(config_file):
    async with open_memory(config_file(tables="[tools]\nrecord = false")) as memory:
        session = memory.session("first")
        for name, code in [
            ("memory_record", "unknown_tool"),
            ("memory_search", "invalid_arguments"),
        ]:
            with pytest.raises(DshHonchoError) as caught:
                await session.call(name, {"note": "private"})
            assert caught.value.code == code
            assert "private" not in str(caught.value)


async def test_an_error_leaves_open_memory_as_itself(config_file):
    with pytest.raises(DshHonchoError, match="project id"):
        async with open_memory(config_file()) as memory:
            memory.session("first", project="two words")


async def test_secrets_reach_no_file(session, home):
    secrets = [f"made{n}up" + "x9" * 4 for n in range(3)]
    text = 'PGPASSWORD={} postgres://app:{}@db/app {{"api_key": "{}"}} token_count: 5'
    text = text.format(*secrets)
    await session.capture(user=f"prompt {text}", assistant=f"reply {text}")
    assert (await session.call("memory_record", {"note": f"note {text}"}))["redacted"]
    await session.recall(text)
    stored = stored_bytes(home)
    assert b"token_count: 5" in stored
    assert [secret for secret in secrets if secret.encode() in stored] == []


async def test_half_an_emoji_stops_nothing(memory, session):
    broken = "rocket \ud83d launch \x00 🚀"
    await session.capture(user=broken, assistant=broken)
    await session.call("memory_record", {"note": broken})
    long = await session.capture(user="🚀" * 200_000, assistant="Many.")
    assert long.truncated
    assert "\ufffd" not in long.records[0].text
    found = await texts(session, broken)
    assert found
    assert all("🚀" in text and not {"\ud83d", "\x00"} & set(text) for text in found)
    assert "🚀" in await memory.session("second", project="billing").recall(broken)


async def test_chinese_is_found_by_any_of_its_words(session):
    wanted = "用户身份验证使用API配置"
    for note in ["数据库每天备份", wanted, "The API is versioned."]:
        await session.call("memory_record", {"note": note})
    for query in ["用户身份", "配置", "API配置"]:
        assert (await texts(session, query))[0] == wanted


async def test_a_query_is_never_search_syntax(session):
    notes = {
        "pre-commit": "Run pre-commit before pushing.",
        "don't": "Don't touch the vendored folder.",
        "src/app.py": "The entry point is src/app.py.",
        "C++": "The parser is written in C++.",
        "retry OR": "Uploads retry three times.",
        "which database did we pick for billing?": "Billing uses the Postgres database.",
    }
    for note in notes.values():
        await session.call("memory_record", {"note": note})
    assert {query: (await texts(session, query))[:1] for query in notes} == {
        query: [note] for query, note in notes.items()
    }
    assert await texts(session, '"') == []


async def test_the_latest_correction_wins(memory, session):
    last = await session.call("memory_record", {"note": "We use npm to install packages."})
    for tool in ["yarn", "pnpm"]:
        arguments = {"correction": f"We use {tool} now.", "supersedes": last["source_id"]}
        last = await session.call("memory_correct", arguments)
    later = memory.session("second", project="billing")
    assert await texts(later, "npm") == ["We use pnpm now."]
    block = await later.recall("What do we use to install packages?")
    assert "pnpm" in block
    assert "yarn" not in block


async def test_an_excluded_project_leaves_no_trace_and_both_trees_stay_clean(config_file, home):
    client, own = home / "client", home / "own"
    for tree in (client, own):
        subprocess.run(["git", "init", "-q", tree], check=True)
    config = config_file(f"exclude = ['{client}']", f"[projects]\n'{client}' = 'own'")
    async with open_memory(config) as memory:
        for project in (None, "own"):
            session = memory.session("first", cwd=client, project=project)
            assert session.excluded
            assert await session.capture(**FACT) is None
            assert await session.recall(QUESTION) is None
            with pytest.raises(DshHonchoError) as caught:
                await session.call("memory_search", {"query": QUESTION})
            assert caught.value.code == "excluded"
        assert not (home / "state").exists()
        assert await memory.session("second", cwd=own).capture(**FACT)
    for tree in (client, own):
        assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tree) == b""
