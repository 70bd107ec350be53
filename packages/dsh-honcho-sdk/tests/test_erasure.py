"""Forgetting leaves no byte of the text, without rewriting the store or reloading its index."""

import random
import re
from dataclasses import replace

import pytest

from dsh_honcho import Draft, Part, Scope
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk._search.word_index import WordIndex
from dsh_honcho_sdk._store import scopes
from dsh_honcho_sdk.admin import Admin


async def forget(project, *records):
    forgetting = Admin(project.provider).forgetting
    plan = await forgetting.plan(project.scope, [record.source_id for record in records])
    await forgetting.forget(plan)
    return plan


async def fill(provider, drafts):
    intake = Admin(provider).start_import(pytest.fail)
    records = [(await intake.add(draft)).records[0] for draft in drafts]
    await intake.flush()
    return records


def numbers_on_disk(root):
    content = b"".join(file.read_bytes() for file in root.rglob("*") if file.is_file())
    return set(map(int, re.findall(rb"zq(\d+)z", content)))


@pytest.mark.parametrize("seed", range(2))
async def test_no_stale_copy_is_left_whatever_has_moved(settings, project_of, seed):
    """Rows of all sizes are added, corrected, adopted, folded and forgotten, in any order."""
    chance, alive = random.Random(seed), {}
    async with Provider(settings, background=False) as provider:
        project, earlier = project_of(provider), Scope("dsh", "before", "billing")
        for round_ in range(6):
            numbers = range(round_ * 100, round_ * 100 + 100)
            sizes = chance.choices([1, 5, 40, 150, 700], k=100)
            texts = [f"zq{number}z " * size for number, size in zip(numbers, sizes, strict=True)]
            parts = [
                Part("correction", text, supersedes=chance.choice(list(alive.values())).source_id)
                if alive and chance.random() < 0.2
                else Part("note", text)
                for text in texts
            ]
            scope = chance.choice([project.scope, earlier])
            drafts = [Draft(scope, "s", (part,)) for part in parts]
            alive |= dict(zip(numbers, await fill(provider, drafts), strict=True))
            await Admin(provider).peers.adopt(earlier)
            if round_ == 3:
                await provider._database.write(grow_the_rows_by_folding)
            going = chance.sample(sorted(alive), len(alive) // 2)
            await forget(project, *(alive.pop(number) for number in going))
            assert numbers_on_disk(settings.state_root) == alive.keys()


def grow_the_rows_by_folding(db):
    scopes.merge_aliases(db, "dsh", {"assistant": "an-agent-with-a-much-longer-name" * 4})


async def test_forgetting_one_memory_writes_a_few_pages(project, settings):
    drafts = [Draft(project.scope, "s", (Part("note", f"Note {n}. " * 200),)) for n in range(300)]
    records = await fill(project.provider, drafts)
    await forget(project, records[0])
    store = settings.state_root / "memory.sqlite3"
    before = store.read_bytes()
    await forget(project, records[150])
    after = store.read_bytes()
    pages = range(0, len(before), 4096)
    assert sum(before[at : at + 4096] != after[at : at + 4096] for at in pages) < len(pages) / 10


async def test_a_running_process_drops_it_from_its_index_without_a_reload(
    project, settings, project_of, monkeypatch
):
    queries = ["quetzal", "vault cellar", "what came after the vault?"]
    await project.turn("Where is the vault?", "In the cellar.")
    turn = await project.turn("The vault opens with quetzal.", "I have it.")
    await project.turn("Thanks, and the keys?", "On the hook.")
    assert await project.texts("quetzal")
    async with Provider(settings, background=False) as provider:
        await forget(project_of(provider), turn)
        fresh = [await project_of(provider).texts(query) for query in queries]
    monkeypatch.setattr(WordIndex, "_load", pytest.fail)
    assert [await project.texts(query) for query in queries] == fresh
    assert fresh[0] == []


async def test_repeats_are_found_in_a_project_too_large_to_compare_whole(project):
    chance = random.Random(1)
    words = [f"word{number}" for number in range(3000)]
    texts = [" ".join(chance.choices(words, k=1500)) for _ in range(130)]
    texts[3] += " and the vault opens with quetzal marmalade"
    texts[90] = f"The code is AB-77123. {texts[90]}"
    texts.append("The vault opens with quetzal marmalade, or AB-77123.")
    records = await fill(
        project.provider, [Draft(project.scope, "s", (Part("note", text),)) for text in texts]
    )
    assert set((await forget(project, records[-1])).repeats) == {records[3], records[90]}


async def test_a_row_that_was_imported_for_another_human_can_be_forgotten(project):
    other = replace(project.scope, human="colleague")
    (record,) = await fill(project.provider, [Draft(other, "s", (Part("note", "Theirs."),))])
    assert (await forget(project, record)).records == [record]
    assert await Admin(project.provider).peers.holdings() == {}
