import itertools
import shutil

import pytest

from dsh_honcho import Filter, Part
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk._search.model_files import model_folder
from dsh_honcho_sdk.admin import Admin

NOTES = {
    "chinese": "用户身份验证使用API配置",
    "cat": "我的猫叫豆豆",
    "accents": "The café in Zürich hosts the meetup.",
    "camel": "Call getUserById from the handler.",
    "snake": "Raise max_retry_count on flaky links.",
    "path": "The entry point is src/app.py.",
    "other path": "The app source lives beside the py files.",
    "version": "We shipped v2.3.1 last.",
    "other version": "We shipped 2.1.3 last.",
    "hook": "Run pre-commit before pushing.",
    "language": "The engine is written in C++.",
    "other language": "The driver is written in C.",
    "never": "Don't rebase shared branches.",
    "russian": "Сборка запускается ночью.",
}


@pytest.mark.parametrize(
    ("query", "note"),
    [
        ("用户身份", "chinese"),
        ("配置", "chinese"),
        ("API配置", "chinese"),
        ("猫", "cat"),
        ("zurich CAFE", "accents"),
        ("getUserById", "camel"),
        ("get_user_by_id", "camel"),
        ("maxRetryCount", "snake"),
        ("retries", "snake"),
        ("src/app.py", "path"),
        ("2.3.1", "version"),
        ("v2.1.3", "other version"),
        ("precommit", "hook"),
        ("C++", "language"),
        ("don’t", "never"),
        ("сборка", "russian"),
    ],
)
async def test_words_match_however_they_are_written(project, query, note):
    await project.note(*NOTES.values())
    assert (await project.texts(query))[0] == NOTES[note]


async def test_a_fact_deep_in_a_long_reply_is_the_passage_shown(project):
    filler = "".join(f"Step {n} changes nothing of note.\n" for n in range(300))
    await project.turn("Explain.", f"{filler}The ledger is sharded by tenant.\n{filler}")
    (text, *_) = await project.texts("how is the ledger sharded?")
    assert "The ledger is sharded by tenant." in text
    assert len(text) <= 1200


async def test_a_request_after_a_long_paste_is_searched_for(project):
    await project.note("The ledger is sharded by tenant.")
    assert await project.texts("log line\n" * 100_000 + "how is the ledger sharded?")


async def test_repeats_do_not_crowd_out_other_memories(project):
    await project.note("The slow tests of the ledger need a database.", *["Run the tests."] * 400)
    assert len(await project.texts("run the tests")) == 2


async def test_a_correction_comes_with_an_older_memory_that_it_contradicts(project):
    await project.note("We install packages with npm.", "Lunch is at noon.")
    await project.write(Part("correction", "We install packages with pnpm."))
    assert await project.texts("npm") == [
        "We install packages with pnpm.",
        "We install packages with npm.",
    ]
    assert await project.texts("lunch") == ["Lunch is at noon."]


async def test_meaning_finds_a_paraphrase_at_once(project_with_meaning):
    await project_with_meaning.note("My puppy is called Biscuit.", "Invoices are monthly.")
    assert await project_with_meaning.texts("dog's name") == ["My puppy is called Biscuit."]


async def test_an_english_model_does_not_make_all_chinese_relevant(project_with_meaning):
    await project_with_meaning.note(NOTES["chinese"])
    assert await project_with_meaning.texts("今天中午吃饺子") == []


async def test_a_text_that_the_model_cannot_read_is_near_no_query(project_with_meaning):
    await project_with_meaning.note(NOTES["cat"], "🎉🎉")
    for query in ("redis", "npm", "deploy"):
        assert await project_with_meaning.texts(query) == []


async def test_a_model_that_arrives_or_changes_embeds_everything(
    project, project_of, settings, model, tmp_path
):
    await project.note("My puppy is called Biscuit.")
    folder = tmp_path / "model"
    for weights_suffix in (b"", b"\x32\x01x"):  # An ONNX doc string makes them other weights.
        async with Provider(
            settings.model_copy(update={"embedding_model": str(folder)}), background=False
        ) as other:
            if not folder.exists():
                status = await other.status(project.scope)
                assert (status.search, "install" in status.next_step) == ("words", True)
                shutil.copytree(model_folder(model), folder)
            with next(folder.rglob("*.onnx")).open("ab") as weights:
                weights.write(weights_suffix)
            progress = []
            await other.embed_all(lambda *counts, seen=progress: seen.append(counts))
            assert progress == [(1, 1)]
            assert await project_of(other).texts("dog's name")


async def test_a_damaged_model_leaves_search_by_words(settings, project_of, tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_bytes(b"damaged")
    async with Provider(settings.model_copy(update={"embedding_model": str(tmp_path)})) as provider:
        project = project_of(provider)
        await project.note("Invoices are monthly.")
        assert await project.texts("invoices") == ["Invoices are monthly."]
        assert "cannot be loaded" in (await provider.status(project.scope)).next_step


@pytest.mark.parametrize("wrong", ["note", "user", None], ids=["note", "turn", "unnamed"])
async def test_a_long_correction_comes_first_with_the_part_that_matches(project, wrong):
    old = await project.write(Part(wrong or "note", "The staging database port is 5432."))
    filler = "".join(f"Step {n} changes nothing of note.\n" for n in range(60))
    text = f"{filler}The staging database port is 6543.\n{filler}"
    await project.write(Part("correction", text, supersedes=wrong and old.source_id))
    for query in ("staging database port", "5432"):
        assert "6543" in (await project.texts(query))[0]


async def test_a_filter_keeps_out_a_correction_that_names_no_memory(project):
    await project.note("We install packages with npm.")
    await project.write(Part("correction", "We install packages with pnpm."))
    found = await project.texts("npm", filter=Filter(role="note"))
    assert found == ["We install packages with npm."]


async def test_long_memories_do_not_crowd_out_the_rest(project):
    names = map("".join, itertools.product("bcdfgh", repeat=3))
    for _ in range(8):
        await project.note(
            "\n\n".join(f"Ledger {next(names)}. " + "Ledger. " * 45 for _ in range(20))
        )
    await project.note("The ledger is sharded by tenant.")
    assert len(await project.texts("ledger", limit=20)) == 9


async def test_a_blank_passage_is_no_hit(project):
    await project.note("Top" + " \t\n" * 900 + "bottom")
    (shown,) = await project.texts("bottom yesterday", purpose="prompt")
    assert shown.split() == ["Top", "bottom"]
    assert len(shown) < 20


async def test_what_was_forgotten_does_not_hold_up_search_by_meaning(settings, project_of, model):
    with_model = settings.model_copy(update={"embedding_model": model})
    async with Provider(with_model, background=False) as provider:
        project = project_of(provider)
        old = [await project.note(f"Log {n}.\n" + ("line " * 60 + "\n\n") * 30) for n in range(40)]
        plan = await Admin(provider).forgetting.plan(
            project.scope, [each.source_id for each in old]
        )
        await Admin(provider).forgetting.forget(plan)
        assert await project.texts("log line") == []
        await project.note("My puppy is called Biscuit.")
        assert await project.texts("dog's name") == ["My puppy is called Biscuit."]


@pytest.mark.parametrize("text", ["jest config", "mit license", "der format"])
async def test_a_name_is_not_taken_for_a_foreign_function_word(project, text):
    await project.note(text)
    assert await project.texts(text.split()[0]) == [text]
