"""Recall says why it took each memory, and why it left the nearest others out."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import get_args
from uuid import uuid4

import pytest

from dsh_honcho import DigestItem, Draft, Part, ReasonCode, Refusal
from dsh_honcho_bundle import Config, open_memory
from dsh_honcho_bundle._explanation import Explanation, texts_in
from dsh_honcho_sdk.admin import Admin


class Project:
    def __init__(self, memory):
        self.memory, self.today = memory, memory.session("today", project="shop")
        self.admin, self.scope = Admin(memory.provider), self.today.caller.scope

    async def turn(self, user, assistant, days_ago=30.0, session=None):
        when = datetime.now(UTC) - timedelta(days=days_ago)
        past = self.memory.session(session or uuid4().hex, project="shop")
        return (await past.capture(user=user, assistant=assistant, created_at=when)).records[0]

    async def item(self, text, cited, **fields):
        part = Part("digest", text, item=DigestItem("decision", (cited.source_id,)), **fields)
        intake = self.admin.start_import(lambda _, error: pytest.fail(error.code))
        draft = Draft(cited.scope, cited.session, (part,), None, cited.created_at)
        receipt = await intake.add(draft)
        await intake.finish()
        return receipt.records[0]

    async def why(self, prompt, context=()):
        """Explain a prompt, check that against a real recall, and give the reasons by id."""
        trial = await self.today.explain(prompt, context=context)
        assert trial.block == await self.today.recall(prompt, context=context)
        self.live = Explanation(await self.admin.recalls.explain(self.scope, trial.recall))
        self.logged = Explanation(await self.admin.recalls.explain_last(self.scope, "today"))
        assert codes(self.live) == codes(self.logged)
        for part, entries in self.live.parts.items():
            for entry in entries:
                if entry.record and entry.record.role != "assistant":
                    is_shown = entry.text[:25] in (trial.block or "")
                    assert is_shown or part == "left_out"
                    assert f"id {entry.short_id}" not in (trial.block or "") or part != "left_out"
        return codes(self.live)


def codes(explanation):
    return {
        entry.subject: [reason.code for reason in entry.decision.reasons]
        for entries in explanation.parts.values()
        for entry in entries
    }


@pytest.fixture
async def project(request, home):
    switches = {"capture": "completed-root-turns", "recall": "first-root-step", "brief": False}
    config = {
        "provider": {"stateRoot": home / "state", "embeddingModel": ""},
        "agentMemory": switches | {"recallTimeoutMs": 60_000} | getattr(request, "param", {}),
    }
    async with open_memory(Config.model_validate(config), background=False) as memory:
        project = Project(memory)
        await project.turn("Why is the login page slow?", "It loaded every avatar.", 10)
        await project.turn("Emails land in spam.", "The SPF record was missing.", 10)
        yield project


def test_every_code_has_a_text_in_each_language():
    def placeholders(language):
        return {
            name: {key: sorted(re.findall("{.*?}", text)) for key, text in table.items()}
            for name, table in texts_in(language).items()
        }

    english = placeholders("en")
    assert placeholders("zh-Hans") == english
    assert english["reason"].keys() == set(get_args(ReasonCode))
    assert english["outcome"].keys() >= set(get_args(Refusal))


async def test_the_shared_words_are_named_but_not_logged(project, home):
    hit = await project.turn("发票存在哪里？ Invoices too.", "In Postgres, in the ledger table.")
    assert (await project.why("Which Postgres table has the invoice? 发票"))[hit] == ["words"]
    assert "prompt: Postgres, table, invoice, 发票" in "\n".join(project.live.lines())
    assert "to help; shares 4 of your prompt's words" in "\n".join(project.logged.lines())
    with closing(sqlite3.connect(home / "state" / "memory.sqlite3")) as db:
        (logged,) = db.execute("SELECT ids FROM recalls").fetchone()
    assert not any(word in str(json.loads(logged)) for word in ("Postgres", "invoice", "发票"))


async def test_what_comes_with_a_hit_says_so(project):
    hit = await project.turn("Should invoices go in Postgres or Mongo?", "Mongo.", 30, "s")
    settling = await project.turn("no, the other one", "Postgres it is.", 29.99, "s")
    later = await project.turn("We moved off Mongo last week. Dynamo replaces it.", "Noted.", 5)
    found = await project.why("which database do invoices use?")
    assert (found[hit], found[settling], found[later]) == (["words"], ["settles"], ["later_word"])


async def test_what_is_asked_for_by_time_says_so(project):
    yesterday = await project.turn("Convert the thumbnails to WebP.", "Converted 412.", 1)
    assert (await project.why("what did we do yesterday?"))[yesterday] == ["named_period"]
    assert (await project.why("where were we?"))[yesterday] == ["resumed"]


async def test_summaries_and_corrections(project):
    source = await project.turn("发票存在哪里？", "放在 ledger_v2 表里。")
    old = await project.item("Invoices are kept in Mongo.", source)
    assert (await project.why("Where are invoices kept?"))[source] == ["cited"]
    move = await project.turn("换一个地方吧，放到新的库里。", "已经迁移。", 2)
    new = await project.item("Invoices are in Postgres.", move, supersedes=old.source_id)
    found = await project.why("Where are invoices kept?")
    assert (found[old], found[new]) == (["replaced"], ["words", "later_word"])

    note = await project.today.call("memory_record", {"note": "The staging port is 6543."})
    fix = {"correction": "Make that 7654.", "supersedes": note["source_id"]}
    await project.today.call("memory_correct", fix)
    found = {each.text: why for each, why in (await project.why("Which staging port?")).items()}
    assert found["The staging port is 6543."] == ["corrected"]
    assert found["Make that 7654."][0] == "correction"


async def test_why_the_nearest_others_are_left_out(project):
    runs = [await project.turn(f"Heron benchmark {n} is slow.", "It took long.", n) for n in (3, 4)]
    order = await project.turn("commit it", "Committed the heron benchmark.", 2)
    found = await project.why("Why is the heron benchmark slow?")
    assert sorted(found[run][0] for run in runs) == ["repeat", "words"]
    assert found[order] == ["chatter"]
    unlikely = [each.decision for each in project.live.parts["left_out"]]
    unlikely = [each for each in unlikely if each.reasons[0].code == "unlikely"]
    assert unlikely
    assert all(each.chance < each.reasons[0].number for each in unlikely)

    fact = await project.turn("The staging database listens on port 6543.", "Noted.")
    seen = await project.why("Which port has the staging database?", [fact.text, "Noted."])
    assert seen[fact] == ["seen"]


@pytest.mark.parametrize("project", [{"recallMaxTokens": 160, "brief": True}], indirect=True)
async def test_what_the_budget_has_no_room_for(project):
    rules = [
        await project.admin.add_rule(project.scope, text)
        for text in ("Answer in rhyme.", "Keep " + "every single imported module sorted, " * 12)
    ]
    turns = [
        await project.turn(f"The heron {subject} is broken.", f"I rebuilt the {subject}.")
        for subject in ("deploy script", "alert channel", "backup job", "cache warmer")
    ]
    found = await project.why("What is broken in heron?")
    short, long = ([why for each, why in found.items() if each.text == r.text] for r in rules)
    assert (short, long) == ([["rule"]], [["no_room"]])
    assert {found[turn][0] for turn in turns} == {"words", "no_room"}


async def test_why_there_is_no_block(project):
    for prompt, outcome in [("thanks", "routine"), ("Translate zebra to French.", "no_evidence")]:
        await project.why(prompt)
        assert (project.live.outcome, project.logged.outcome) == (outcome, outcome)


def test_the_command_explains_and_logs_nothing(cli, config_file, home):
    config_file()
    cli.inline("record", "Billing runs on Postgres.")
    prompt = "What does billing run on?"
    block = cli.inline("recall", prompt).stdout
    shown = cli("recall", prompt, "--explain").stdout
    assert shown.startswith(f"{block}\nThis block costs about ")
    assert re.search(r"Postgres\.\n +[\d.]+% likely to help; shares .* prompt: billing", shown)
    described = json.loads(cli.inline("recall", prompt, "--explain", "--json").stdout)
    (taken,) = described["taken"]
    assert (described["block"], taken["part"]) == (block.rstrip(), "related")
    assert "billing" in taken["reasons"][0]["words"]
    assert "for small talk" in cli.inline("recall", "ok", "--explain").stdout
    assert "no block: the prompt has no text" in cli.inline("recall", " ", "--explain").stdout
    with closing(sqlite3.connect(home / "state" / "memory.sqlite3")) as db:
        assert db.execute("SELECT count(*) FROM recalls").fetchone() == (0,)
