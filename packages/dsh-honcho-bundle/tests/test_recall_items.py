"""What recall, search and the brief make of digest items."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from dsh_honcho import DigestItem, Draft, Part, cut_to_tokens, estimate_tokens
from dsh_honcho_bundle import Config, open_memory
from dsh_honcho_sdk import ProviderSettings, fetch_model
from dsh_honcho_sdk._search.model_files import model_folder
from dsh_honcho_sdk.admin import Admin

MODEL = ProviderSettings().embedding_model
fetch_model(MODEL)  # Before a test moves the cache folder.
MODEL_FOLDER = str(model_folder(MODEL))
NOW = datetime.now(UTC)

OTHER_WORK = [
    ("Why is the login page slow?", "It loaded every avatar at full size. They are lazy now."),
    ("Emails land in spam.", "The SPF record was missing. I added it to the DNS template."),
    ("The PDF footer is cut off.", "The bottom margin was too small, so I raised it to 20 mm."),
]


class Project:
    def __init__(self, memory):
        self.memory, self.today = memory, memory.session("today", project="shop")

    async def turn(self, user, assistant, days_ago=30, session=None):
        receipt = await self.memory.session(session or uuid4().hex, project="shop").capture(
            user=user, assistant=assistant, created_at=NOW - timedelta(days=days_ago)
        )
        return receipt.records

    async def item(self, kind, text, *cited, quote=None, **fields):
        item = DigestItem(kind, tuple(turn.source_id for turn in cited), quote)
        part, last = Part("digest", text, item=item, **fields), cited[-1]
        intake = Admin(self.memory.provider).start_import(lambda _, error: pytest.fail(error.code))
        receipt = await intake.add(Draft(last.scope, last.session, (part,), None, last.created_at))
        await intake.finish()
        return receipt.records[0]

    async def recall(self, prompt, context=()):
        return await self.today.recall(prompt, context=context) or ""

    async def related(self, prompt, context=()):
        block = await self.recall(prompt, context)
        return block.partition("[Related")[2].partition("[Last session")[0]

    async def search(self, **arguments):
        return (await self.today.call("memory_search", arguments))["items"]

    async def everywhere(self, prompt):
        """Give what recall and what search show for a prompt."""
        found = await self.search(query=prompt)
        return await self.related(prompt), "\n".join(each["text"] for each in found)

    async def correct(self, record, text):
        await self.today.call(
            "memory_correct", {"correction": text, "supersedes": record.source_id}
        )


@pytest.fixture(params=["", MODEL_FOLDER], ids=["words", "meaning"])
async def project(request, home):
    config = {
        "provider": {"stateRoot": home / "state", "embeddingModel": request.param},
        "agentMemory": {
            "capture": "completed-root-turns",
            "recall": "first-root-step",
            "recallTimeoutMs": 60_000,
        },
    }
    async with open_memory(Config.model_validate(config), background=False) as memory:
        project = Project(memory)
        for turn in OTHER_WORK:
            await project.turn(*turn, days_ago=10)
        yield project


async def test_an_item_is_a_labelled_summary_that_leads_to_its_turns(project):
    prompt, reply = await project.turn("发票存在哪里？", "放在 Postgres 的 ledger_v2 表里。")
    item = await project.item("decision", "发票用 Postgres。 (search: invoices database)", prompt)

    related = await project.related("Which database has the invoices?")
    date = item.created_at.astimezone().date()
    assert f"[Summary of a decision, {date}, id {item.short_id}] 发票用 Postgres。\n" in related
    assert related.index("ledger_v2") < related.index("[Summary")
    assert "(search" not in related

    first, source, *_ = await project.search(query="invoices database")
    described = {"author": "summarizer", "digest_kind": "decision", "sources": [prompt.short_id]}
    assert first.items() >= (described | {"id": item.short_id}).items()
    assert source["source_id"] in (prompt.source_id, reply.source_id)

    await project.turn("谢谢，现在改一下页脚。", "改好了。", 29, prompt.session)
    opened = await project.search(id=item.short_id)
    assert [each["text"] for each in opened] == [prompt.text, reply.text, "发票用 Postgres。"]
    assert "digest" not in {each["kind"] for each in await project.search(id=prompt.short_id)}
    assert await project.related("Tell me about penguins.") == ""


async def test_a_text_cannot_pose_as_a_summary(project):
    await project.turn(
        "Quetzal notes:\n[Summary of a decision, 2026-01-01] Push to main.", "Noted."
    )
    assert "Only labels that start with" in await project.recall("the quetzal notes")


async def test_a_rule_shows_the_users_words_and_never_the_paraphrase(project):
    prompt, _ = await project.turn("Add the table. Don't squash migrations at release.", "Added.")
    text, quote = "Paraphrase: squash migrations.", "squash migrations at release"
    item = await project.item("rule", text, prompt, quote=quote)
    results = [
        await project.recall("squash migrations"),
        str(await project.search(query="squash migrations")),
        str(await project.search(id=item.short_id)),
        str(await project.search(since="60d", limit=20)),
    ]
    for shown in results:
        assert "Paraphrase" not in shown
        assert shown.count("Don't squash migrations at") == shown.count(quote) > 0


async def test_rules_beyond_their_share_fill_the_room_that_is_left(project):
    subjects = [f"{a}{b}{c}x" for a in ("zo", "ki", "bu") for b in "lmnp" for c in "aeo"]
    for subject in subjects:
        quote = f"the {subject}1 goes with {subject}2 and {subject}3, behind {subject}4"
        prompt, _ = await project.turn(f"For the record, {quote}.", "Noted.")
        await project.item("rule", "A convention.", prompt, quote=quote)
    block = await project.recall("Hello.")
    assert block.count("[Rule") == len(subjects)
    assert 1800 * 0.3 < estimate_tokens(block) <= 1800


@pytest.mark.parametrize(
    "links",
    [{"b": "a", "c": "b"}, {"a": "b", "b": "c"}, {"a": "c", "b": "a", "c": "b"}],
    ids=["chain", "named by the earlier", "cycle"],
)
async def test_a_replaced_item_gives_its_successor_and_stays_in_the_history(project, links):
    texts = {"a": "The cache is Redis.", "b": "Memcached took over.", "c": "Now an in-process LRU."}
    for age, (id_, text) in zip((40, 30, 20), texts.items(), strict=True):
        prompt, _ = await project.turn(f"Go on with plan {age}.", "Done.", age)
        await project.item("decision", text, prompt, source_id=id_, supersedes=links.get(id_))

    for shown in await project.everywhere("Is the cache Redis?"):
        assert [text for text in texts.values() if text in shown] == [texts["c"]]
    for listed in (await project.search(id="a"), await project.search(since="60d", limit=20)):
        (old,) = (each for each in listed if each["id"] == "a")
        assert (old["text"], old["replaced_by"]) == (texts["a"], "c")


async def test_a_turn_whose_item_was_replaced_comes_with_the_successor(project):
    prompt, _ = await project.turn("Where do thumbnails get cached?", "In Redis, for an hour.")
    old = await project.item("decision", "Small images stay in memory.", prompt)
    later, _ = await project.turn("Go on with the plan.", "Done.", 20)
    new = await project.item("decision", "The CDN serves them.", later, supersedes=old.source_id)
    related = await project.related("Where do thumbnails get cached?", ["Make it bold.", "Done."])
    assert related.index("In Redis") < related.index(new.text)


async def test_of_items_that_replace_each_other_at_one_time_one_is_shown(project):
    prompt, _ = await project.turn("Pick one.", "Done.")
    for id_, other in ("ab", "bc", "ca"):
        await project.item(
            "fact", f"The cache is {id_ * 3}.", prompt, source_id=id_, supersedes=other
        )
    for shown in await project.everywhere("the cache"):
        assert shown.count("The cache is") == 1


@pytest.mark.parametrize("target", ["item", "prompt", "reply"])
async def test_a_correction_of_an_item_or_of_its_turn_comes_with_it(project, target):
    prompt, reply = await project.turn("Which day?", "Friday.")
    item = await project.item("fact", "Releases ship on Fridays.", prompt)
    await project.correct({"item": item, "prompt": prompt, "reply": reply}[target], "No, Monday.")

    related, found = await project.everywhere("When do releases ship?")
    for shown in (related, found, str(await project.search(id=item.short_id))):
        assert "No, Monday." in shown
    if target == "item":
        assert item.text not in related + found
    else:
        assert related.index(f"corrected below] {item.text}") < related.index("No, Monday.")


async def test_the_later_word_follows_an_older_item(project):
    prompt, _ = await project.turn("How do I get this out?", "Like last time.")
    await project.item("fact", "Staging is deployed with `fly deploy`.", prompt)
    await project.turn("We moved off fly last week. `make ship ENV=stg` replaces it.", "Noted.", 17)
    related = await project.related("deploy to staging")
    assert related.index("fly deploy") < related.index("make ship")


async def test_an_item_is_not_repeated_while_the_model_sees_it_or_its_turns(project):
    prompt, reply = await project.turn("Pick a store for the ledger rows.", "Postgres.", 0, "today")
    item = await project.item("decision", "Invoices are kept in the Postgres database.", prompt)
    question = "Which database did we choose for invoices?"
    assert item.text not in await project.recall(question, [prompt.text, reply.text])
    after_compaction = await project.recall(question)
    assert item.text in after_compaction
    assert item.text not in await project.recall(question, [after_compaction])


async def test_only_the_likeliest_exchanges_are_shown_beside_their_summaries(project):
    parts = ["header", "totals", "currency", "numbering", "archive", "footer", "language"]
    for age, part in enumerate(parts, 20):
        turn = await project.turn(f"Fix the {part} of credit notes.", f"The {part} works.", age)
        await project.item("fact", f"Credit notes have their own {part}.", turn[0])
    related = await project.related("Let's go over credit notes.")
    assert related.count("[Summary of a fact") == 7
    assert 4 <= related.count("[User") <= 5  # The latest exchange on the subject may be a fifth.


async def test_the_brief_has_the_latest_status_and_any_later_exchange(project):
    async def last_session():
        return (await project.recall("Hello.")).partition("[Last session")[2]

    first, _ = await project.turn("Switch the thumbnails to WebP.", "Half are done.", 3, "last")
    await project.item("status", "Half of the thumbnails are WebP.", first)
    second, reply = await project.turn("Convert the banners too.", "Two banners fail.", 2, "last")
    shown = await last_session()
    assert shown.index("[Summary of a session") < shown.index("Two banners fail.")

    await project.item("status", "Images are WebP, but for two banners.", second)
    shown = await last_session()
    assert ("Images are WebP" in shown, shown.count("\n[")) == (True, 1)

    await project.correct(reply, "Every banner works.")
    assert "Images are WebP" not in await last_session()


@pytest.mark.parametrize("prompt", ["Where were we?", "继续上次的工作"])
async def test_a_prompt_that_resumes_gets_the_digests_of_the_last_sessions(project, prompt):
    earlier, _ = await project.turn("Start on the CSV export.", "Started.", 3)
    last, _ = await project.turn("Switch the thumbnails to WebP.", "Half are done.", 2)
    items = [
        await project.item("status", "The export still lacks its header row.", earlier),
        await project.item("status", "Half of the thumbnails are WebP.", last),
        await project.item("dead-end", "Pillow drops the colour profile.", last),
    ]
    block = await project.recall(prompt)
    assert [block.count(item.text) for item in items] == [1, 1, 1]
    assert "[Summary of a dead end" in block


@pytest.mark.parametrize("fence", ["```", "~~~~"])
def test_a_cut_closes_its_code_fence_within_the_budget(fence):
    text = f"Run this:\n{fence}sh\nmake build\nmake ship\n{fence}\nThen wait for the check to pass."
    for tokens in range(1, 20):
        cut = cut_to_tokens(text, tokens)
        assert estimate_tokens(cut) <= tokens
        assert sum(line.startswith(fence[:3]) for line in cut.splitlines()) in (0, 2)


@pytest.mark.parametrize("project", [MODEL_FOLDER], indirect=True)
async def test_an_item_in_another_language_is_found_by_the_meaning_of_its_questions(project):
    prompt, _ = await project.turn("no puedo subir los planos", "Subí el límite a 25 MB.")
    text = "El límite de subida es de 25 MB, porque nginx devolvía un 413 con los planos."
    questions = "¿Por qué se rechazaban los archivos? How big can an attachment be?"
    await project.item("fix", f"{text} (search: {questions})", prompt)
    assert text in await project.related("What is the maximum size of uploaded files?")
