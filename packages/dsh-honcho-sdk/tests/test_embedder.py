"""Models that cannot run, and who embeds which backlog. The models are tiny lookup tables."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from dsh_honcho import Draft, Part, Scope, file_lock
from dsh_honcho_sdk import Provider, fetch_model
from dsh_honcho_sdk._search import background
from dsh_honcho_sdk._search.model_files import model_folder
from dsh_honcho_sdk._store import vectors

VOCABULARY = 30522
FLOAT, INT64 = 1, 7


def message(*fields):
    """Encode (number, value) pairs as a protocol buffer."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def lookup_model(table, input_name=b"input_ids", tokens=None):
    """Give an ONNX model whose output is the row of `table` for each token."""
    shape = [(2, message((1, message((1, 1))), (1, message((1, tokens)))))] if tokens else []
    dimensions = [(1, size) for size in table.shape]
    graph = message(
        (1, message((1, b"table"), (1, input_name), (2, b"out"), (4, b"Gather"))),
        (5, message(*dimensions, (2, FLOAT), (8, b"table"), (9, table.astype("<f4").tobytes()))),
        (11, message((1, input_name), (2, message((1, message((1, INT64), *shape)))))),
        (12, message((1, b"out"), (2, message((1, message((1, FLOAT))))))),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))


def table(*shape):
    return np.random.default_rng(0).normal(size=shape or (VOCABULARY, 64))


@pytest.fixture
def with_weights(settings, model, tmp_path):
    def make(weights):
        shutil.copy(model_folder(model) / "tokenizer.json", tmp_path)
        (tmp_path / "model.onnx").write_bytes(weights)
        return settings.model_copy(update={"embedding_model": str(tmp_path)})

    return make


@pytest.fixture
def working(with_weights):
    return with_weights(lookup_model(table()))


def count_vectors(settings):
    with closing(sqlite3.connect(settings.state_root / "memory.sqlite3")) as db:
        select = "SELECT project, count(*) FROM vectors JOIN scopes ON id = scope GROUP BY project"
        return dict(db.execute(select))


def embedded_numbers(settings, project):
    with closing(sqlite3.connect(settings.state_root / "memory.sqlite3")) as db:
        select = "SELECT number FROM vectors JOIN scopes ON id = scope WHERE project = ?"
        return [number for (number,) in db.execute(select, (project,))]


async def fill(project, count):
    """Write `count` notes of one passage each, in one transaction."""
    drafts = (
        Draft(project.scope, "s", (Part("note", f"Ledger entry {n}."),)) for n in range(count)
    )
    admit = project.provider.admission.admit
    await project.provider._local.add([admit(draft).records[0] for draft in drafts])


UNUSABLE = {
    "other input": lambda: lookup_model(table(), b"tokens"),
    "one number for each token": lambda: lookup_model(table(VOCABULARY)),
    "class scores": lambda: lookup_model(table(VOCABULARY, 2)),
    "smaller vocabulary": lambda: lookup_model(table(30000, 64)),
    "fixed length": lambda: lookup_model(table(), tokens=192),
    "not a number": lambda: lookup_model(table() * np.nan),
}


@pytest.mark.parametrize("kind", UNUSABLE)
async def test_a_model_that_cannot_run_means_search_by_words(with_weights, project_of, kind):
    async with Provider(with_weights(UNUSABLE[kind]()), background=False) as provider:
        project = project_of(provider)
        assert (await provider.status(project.scope)).search == "words"
        await project.note("Invoices are monthly.")
        await provider.embed_all()
        assert await project.texts("invoices") == ["Invoices are monthly."]


async def test_without_onnxruntime_search_goes_by_words_and_says_so(
    working, project_of, monkeypatch
):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    async with Provider(working) as provider:
        project = project_of(provider)
        await project.note("Invoices are monthly.")
        assert await project.texts("invoices") == ["Invoices are monthly."]
        status = await provider.status(project.scope)
        assert (status.search, "onnxruntime is not installed" in status.next_step) == (
            "words",
            True,
        )


def test_status_does_not_load_a_model_that_has_been_checked(working):
    fetch_model(working.embedding_model)
    program = (
        "import sys, pathlib; from dsh_honcho_sdk._search.local import LocalStore;"
        "print(LocalStore(pathlib.Path(), sys.argv[1]).embedder.problem, 'numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, working.embedding_model])
    assert output.split() == [b"None", b"False"]


async def test_a_text_that_the_model_fails_on_blocks_no_other(with_weights, project_of, model):
    weights, tokenizer = table(), json.loads((model_folder(model) / "tokenizer.json").read_bytes())
    weights[tokenizer["model"]["vocab"]["poison"]] = np.nan
    settings = with_weights(lookup_model(weights))
    async with Provider(settings, background=False) as provider:
        project = project_of(provider)
        await project.note("The poison queue is drained.", "Invoices are monthly.")
        assert await project.texts("poison") == ["The poison queue is drained."]
        assert count_vectors(settings) == {"billing": 2}
        assert (await provider.status(project.scope)).search == "words+meaning"


async def test_a_model_that_stops_working_stores_no_vectors(working, project_of):
    async with Provider(working, background=False) as provider:
        project = project_of(provider)
        (await provider._local.embedder.load())._session = None
        await project.note("Invoices are monthly.")
        assert await project.texts("invoices") == ["Invoices are monthly."]
        assert (await provider.status(project.scope)).search == "words"
        assert count_vectors(working) == {}


async def test_a_command_waits_for_its_own_memories_only(working, project_of):
    async with Provider(working, background=False) as provider:
        large, small = project_of(provider, "large"), project_of(provider, "small")
        await fill(large, 1000)
        await fill(small, 1)
        embed_all = provider._local.embedder.embed_all
        assert await embed_all(scopes=[small.scope, Scope("dsh", "user", "unwritten")]) == 0
        assert count_vectors(working) == {"small": 1}
        await fill(large, 1)
        assert await embed_all(scopes=[large.scope], limit=1) > 0
        assert min(embedded_numbers(working, "large")) > 1
        assert max(embedded_numbers(working, "large")) == 1001
        assert await embed_all(scopes=[large.scope], limit=1000) == 0
        assert count_vectors(working) == {"small": 1, "large": 1001}


async def test_a_backlog_is_left_to_the_lock_holder_until_it_lets_go(
    working, project_of, until, monkeypatch
):
    monkeypatch.setattr(background, "_RETRY_SECONDS", 0.01)
    async with Provider(working, background=False) as provider:
        await fill(project_of(provider, "large"), 200)
    just_written = {"small": 1, "large": vectors.JUST_WRITTEN}
    with file_lock(working.state_root / "embedding.lock") as lock:
        async with Provider(working) as provider:
            await fill(project_of(provider, "small"), 1)
            await until(lambda: count_vectors(working) == just_written)
            assert await project_of(provider, "large").texts("ledger")
            assert count_vectors(working) == just_written
            lock.release()
            await until(lambda: count_vectors(working).get("large") == 200)


async def test_a_new_turn_does_not_wait_behind_a_backlog(working, project_of, until):
    async with Provider(working, background=False) as provider:
        await fill(project := project_of(provider), 1000)
        await provider.embed_all(limit=1)
    before = embedded_numbers(working, "billing")
    with file_lock(working.state_root / "embedding.lock"):
        async with Provider(working) as provider:
            project = project_of(provider)
            await project.turn("Where do invoices go?", "To the archive.")
            await until(lambda: embedded_numbers(working, "billing") == [*before, 1001, 1002])


async def test_an_import_is_embedded_from_its_most_recent_memories_back(working, project_of):
    ages = [number * 37 % 1000 for number in range(1, 1001)]
    async with Provider(working, background=False) as provider:
        draft = Draft(project_of(provider).scope, "s", (Part("note", "Ledger entry."),))
        records = [provider.admission.admit(draft).records[0] for _ in ages]
        times = (datetime(2026, 1, 1, tzinfo=UTC) - timedelta(hours=age) for age in ages)
        await provider._local.add(
            [replace(each, created_at=time) for each, time in zip(records, times, strict=True)]
        )
        assert await provider.embed_all(limit=200) > 0
        embedded = {ages[number - 1] for number in embedded_numbers(working, "billing")}
        assert embedded >= set(range(200 - vectors.JUST_WRITTEN))
        assert await provider.embed_all() == 0
    assert count_vectors(working) == {"billing": 1000}


async def test_providers_on_one_store_do_not_repeat_each_others_work(working, project_of):
    async with (
        Provider(working, background=False) as first,
        Provider(working, background=False) as second,
    ):
        await fill(project_of(first), 600)
        done = {first: [0], second: [0]}
        await asyncio.gather(
            *(each.embed_all(lambda n, _, each=each: done[each].append(n)) for each in done)
        )
    assert count_vectors(working) == {"billing": 600}
    assert sum(counts[-1] for counts in done.values()) <= 600 + vectors.JUST_WRITTEN
