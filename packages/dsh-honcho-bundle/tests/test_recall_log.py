"""The log of what recall gave the model before each turn."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from dsh_agent_memory import LastTurn
from dsh_honcho_bundle import open_memory
from dsh_honcho_bundle.dsh._report import why
from dsh_honcho_sdk._store import recalls
from dsh_honcho_sdk.admin import Admin

QUESTION = "Which port does the staging database listen on?"


def test_each_turn_has_the_parts_that_were_shown_before_it(config_file, home):
    async def run():
        async with open_memory(config_file(), background=False) as memory:
            admin = Admin(memory.provider)
            monday, tuesday, today = (memory.session(id_, project="p") for id_ in "abc")
            scope = today.caller.scope
            port = await monday.capture(
                user="The staging database listens on port 6543.", assistant="Noted: port 6543."
            )
            logo = await tuesday.capture(
                user="Redraw the company logo as a teal heron.", assistant="The heron is drawn."
            )
            rule = await admin.add_rule(scope, "Always answer in rhyme.", everywhere=True)

            assert await today.recall(QUESTION, log=False)
            assert await admin.recalls.explain_last(scope, "c") is None
            assert "6543" in await today.recall(QUESTION)
            long_ago = datetime(2020, 1, 1, tzinfo=UTC)
            first = await today.capture(user=QUESTION, assistant="6543.", created_at=long_ago)
            await today.recall("A turn that is never captured", turn_id="aborted")
            unrecalled = await today.capture(user="No recall ran for this.", assistant="No.")
            await today.recall("Bake a walnut loaf", turn_id="third")
            await today.recall("The next prompt came before the capture", turn_id="fourth")
            third = await today.capture(user="Bake a walnut loaf", assistant="Ok", turn_id="third")

            prompts = [receipt.records[0] for receipt in (first, unrecalled, third)]
            found = await admin.recalls.of_turns(scope, "c", prompts)
            assert [*found] == [prompts[0].source_id, prompts[2].source_id]
            given, nothing = found.values()
            assert [(each.id, each.text) for each in given.rules] == [(rule.id, rule.text)]
            assert (given.related, given.last_session) == (port.records, logo.records)
            assert (nothing.tokens, nothing.related, nothing.problem) == (0, (), None)
            by_day = await admin.recalls.tokens_by_day(scope, 3)
            assert (len(by_day), sum(by_day.values())) == (3, given.tokens)

            await admin.forget(await admin.plan_forget(scope, [port.records[0].source_id]))
            given, _ = (await admin.recalls.of_turns(scope, "c", prompts)).values()
            assert (given.related, given.forgotten) == ((), 2)

    asyncio.run(run())
    with closing(sqlite3.connect(home / "state" / "memory.sqlite3")) as db:
        rows = str(db.execute("SELECT * FROM recalls").fetchall())
    assert not any(word in rows for word in ("staging", "rhyme", "heron", "walnut"))


def test_the_log_is_bounded_and_a_locked_store_does_not_delay_recall(
    config_file, home, monkeypatch
):
    monkeypatch.setattr(recalls, "MAX_ROWS", 3)
    store = home / "state" / "memory.sqlite3"

    async def run():
        async with open_memory(config_file(), background=False) as memory:
            earlier = memory.session("a", project="p")
            await earlier.capture(user="The staging database listens on port 6543.", assistant="Ok")
            await earlier.recall("Warm up the index.")
            await memory.provider.recalls.settle()
            with closing(sqlite3.connect(store)) as other_process:
                other_process.execute("BEGIN IMMEDIATE")
                for number in range(5):
                    assert "6543" in await memory.session(str(number), project="p").recall(QUESTION)

    asyncio.run(run())
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("SELECT session FROM recalls").fetchall() == [("2",), ("3",), ("4",)]


def test_the_log_says_why_a_search_added_nothing(config_file, monkeypatch):
    async def run():
        async with open_memory(config_file(), background=False) as memory:
            session, searching = memory.session("a", project="p"), asyncio.Event()

            async def explanation():
                explained = await memory.provider.recalls.explain_last(session.caller.scope, "a")
                return why(LastTurn("id", 0, QUESTION), explained)

            async def hang(*_):
                searching.set()
                await asyncio.Event().wait()

            await session.recall(QUESTION, context=["<memory-abcdef>" + "word " * 9000])
            assert "budget of recalled tokens is used up" in await explanation()
            monkeypatch.setattr(memory.provider, "search", hang)
            recall = asyncio.create_task(session.recall(QUESTION))
            await searching.wait()
            recall.cancel()
            await asyncio.wait([recall])
            assert "recall took longer than" in await explanation()

    asyncio.run(run())
