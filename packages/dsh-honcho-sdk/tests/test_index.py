"""The stored index: reindexing, segments and the signs of vectors. Shards are tiny here."""

import random
import sqlite3
import struct
from contextlib import closing, contextmanager

import numpy as np
import pytest

from dsh_honcho import Draft, Part, file_lock
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk._search import background, indexer
from dsh_honcho_sdk._search.vector_index import VectorIndex
from dsh_honcho_sdk._search.word_index import WordIndex, unpack
from dsh_honcho_sdk._store import passages, progress, reindex, segment_format, segments, vectors
from dsh_honcho_sdk._store.passages import TERM_SHIFT
from dsh_honcho_sdk._text import analysis
from dsh_honcho_sdk.admin import Admin

WORDS = [f"topic{letter}{other}" for letter in "bcdfg" for other in "bcdfghklmn"]


@pytest.fixture(autouse=True)
def tiny_shards(monkeypatch):
    monkeypatch.setattr(segments, "SHARD_PASSAGES", 64)
    monkeypatch.setattr(segments, "UNMERGED_PASSAGES", 16)
    monkeypatch.setattr(indexer, "_REINDEXED_AT_ONCE", 20)
    monkeypatch.setattr(background, "_SETTLE_SECONDS", 0.01)
    monkeypatch.setattr(background, "_RETRY_SECONDS", 0.01)


@pytest.fixture
async def project(settings, project_of):
    async with Provider(settings, background=False) as provider:
        yield project_of(provider)


@pytest.fixture
def db(settings):
    @contextmanager
    def transaction():
        with closing(sqlite3.connect(settings.state_root / "memory.sqlite3")) as db, db:
            yield db

    return transaction


@pytest.fixture
def rows(db):
    def select(query):
        with db() as connection:
            return connection.execute(query).fetchall()

    return select


async def fill(project, turns, seed=0):
    chance, admit = random.Random(seed), project.provider.admission.admit
    records = []
    for _ in range(turns):
        prompt, reply = (" ".join(chance.choices(WORDS, k=size)) for size in (6, 200))
        parts = Part("user", prompt), Part("assistant", reply)
        records += admit(Draft(project.scope, f"s{chance.randrange(5)}", parts)).records
    return await project.provider._local.add(records)


async def forget(project, *records):
    forgetting = Admin(project.provider).forgetting
    await forgetting.forget(await forgetting.plan(project.scope, [r.source_id for r in records]))


def make_outdated(db, first=1):
    """Leave passages as another tokenizer would: other terms, no traits and no record of it."""
    select = "SELECT number, facts, postings FROM passages WHERE number >= ?"
    for number, facts, postings in db.execute(select, (first,)).fetchall():
        kept = postings[8:] + struct.pack("<Q", 12345 << TERM_SHIFT | number << 4 | 1)
        update = "UPDATE passages SET facts = ?, postings = ? WHERE number = ?"
        db.execute(update, (facts[:-1] + b"\0", kept, number))
    db.execute("DELETE FROM progress")
    if first > 1:
        progress.mark(db, 1, passages.TOKENIZING, 1, first - 1)


def assert_equals_rows(index, db):
    """Compare an index with what the rows of `passages` say."""
    last, _ = passages.counters(db, 1)
    records, postings = segment_format.read_rows(db, 1, 1, last)
    for name, column in index.attributes.items():
        assert column[1:].tolist() == records[name].tolist()
    terms = [0, 12345, 2**36 - 1, *analysis.terms(" ".join(WORDS))]
    for term, found in zip(terms, index.postings(terms), strict=True):
        assert np.array_equal(unpack(found), unpack(postings[postings >> TERM_SHIFT == term]))


async def assert_is_current(project):
    local = project.provider._local

    def compare(db):
        searcher = local._searcher(db, project.scope)
        searcher.refresh(db, None)
        assert_equals_rows(searcher._index, db)

    await local.database.read(compare)


@pytest.mark.parametrize("seed", range(3))
async def test_every_process_sees_the_rows_whatever_has_been_merged(
    project, settings, project_of, rows, seed
):
    chance, prompts = random.Random(seed), []
    for round_ in range(12):
        async with Provider(settings, background=False) as provider:
            other = project_of(provider)
            prompts += (await fill(other, chance.randint(1, 14), seed * 100 + round_))[::2]
            if chance.random() < 0.7:
                await provider.embed_all()
            if chance.random() < 0.7:  # It loads the terms, but none of the postings yet.
                await project.texts("absent")
            if chance.random() < 0.6:
                await forget(other, prompts.pop(chance.randrange(len(prompts))))
            await assert_is_current(other)
        await assert_is_current(project)
    assert len(rows("SELECT id FROM segments")) > 2
    assert (
        rows("SELECT id FROM segment_blocks WHERE id >> 16 NOT IN (SELECT id FROM segments)") == []
    )


async def test_a_query_reads_only_the_blocks_of_its_terms(project, db):
    await fill(project, 32)
    await project.provider.embed_all()
    with db() as connection:
        connection.execute("DELETE FROM passages")
        index = WordIndex(connection, 1)
        index.refresh(passages.counters(connection, 1)[0])
        connection.set_trace_callback((statements := []).append)
        assert not any(map(len, index.postings(list(range(300)))))
        assert statements == []
        assert len(index.postings(analysis.terms(WORDS[0]))[0]) > 32


async def test_forgetting_erases_a_memory_from_its_segment(project, db, rows):
    await fill(project, 5)
    secret = await project.note("The vault opens with quetzal.")
    await fill(project, 20, seed=1)
    ((number,),) = rows("SELECT number FROM passages WHERE stop = 29 AND start = 0")
    await project.provider.embed_all()
    with db() as connection:
        batch = vectors.missing(connection, 7, None, -1)
        vectors.add(connection, 7, batch, [b"\1" * 64] * len(batch))
        indexer._merge_signs(1, 7, segments.of_scope(connection, 1)[1], connection)(connection)

    def traces():
        ((attributes, terms),) = rows("SELECT attributes, terms FROM segments WHERE first = 1")
        postings = b"".join(block for (block,) in rows("SELECT postings FROM segment_blocks"))
        return [
            analysis.terms("quetzal")[0] in np.frombuffer(terms, "<u8") >> TERM_SHIFT,
            number in unpack(np.frombuffer(postings, "<u4"))[0],
            any(attributes[(number - 1) * 32 :][:32]),
            any(rows("SELECT signs FROM segment_signs")[0][0][(number - 1) * 8 :][:8]),
        ]

    assert all(traces())
    await forget(project, secret)
    assert not any(traces())


async def test_a_merge_does_not_bring_back_what_was_forgotten_meanwhile(project, rows):
    first, *_ = await fill(project, 10)
    database = project.provider._database
    (step,) = await database.read(indexer._due_steps, [project.scope], None)
    write = await database.read(indexer._prepare, step)
    await forget(project, first)
    await database.write(write)
    assert rows("SELECT id FROM segments") == []


async def test_a_running_process_of_the_first_release_can_forget(project, db, rows):
    await fill(project, 32)
    assert await project.texts(WORDS[0])
    with db() as connection:
        connection.execute("DELETE FROM memories WHERE id = 1")
        connection.execute("DELETE FROM passages WHERE memory NOT IN (SELECT id FROM memories)")
        connection.execute("UPDATE scopes SET removals = removals + 1")
    assert rows("SELECT first FROM segments") == [(65,)]
    await assert_is_current(project)


@pytest.mark.parametrize("first", [1, 30])
async def test_a_small_store_is_reindexed_by_its_first_search(project, db, rows, first):
    await fill(project, 20)
    current = rows("SELECT * FROM passages")
    with db() as connection:
        make_outdated(connection, first)
    await project.texts(WORDS[0], timeout=60)
    assert rows("SELECT * FROM passages") == current
    await assert_is_current(project)


async def test_a_large_store_is_recalled_at_once_and_reindexed_in_the_background(
    project, settings, project_of, db, rows, until, monkeypatch
):
    monkeypatch.setattr(indexer, "_FEW_OUTDATED", 10)
    await project.turn("So which queue takes the invoices?", "Invoices go to the quetzal queue.")
    await fill(project, 30)
    current = rows("SELECT * FROM passages")
    with db() as connection:
        make_outdated(connection)
        reindex.store(connection, 1, reindex.prepare(connection, 1, 20))  # A killed process's work.
        assert reindex.outdated(connection, 1) == [(1, len(current) - 20)]
    with file_lock(settings.state_root / "indexing.lock") as lock:
        async with Provider(settings) as provider:
            recalled = await project_of(provider).texts("invoices quetzal queue", purpose="prompt")
            assert "Invoices go to the quetzal queue." in recalled
            await assert_is_current(project)
            assert rows("SELECT * FROM passages")[:-20] != current[:-20]
            lock.release()
            finished = [(analysis.VERSION,)] * 2
            await until(lambda: rows("SELECT version FROM segments") == finished)
    assert rows("SELECT * FROM passages") == current
    await assert_is_current(project)


async def test_signs_are_the_same_from_segments_and_from_vectors(project, db):
    await fill(project, 40)
    await project.provider.embed_all()
    matrix = np.random.default_rng(0).integers(-9, 9, (161, 128)).astype(np.int8)
    expected = ((matrix > 0) == (matrix[0] > 0)).sum(axis=1)
    with db() as connection:
        running, embedded = VectorIndex(1), np.zeros(161, np.bool_)
        while batch := vectors.missing(connection, 7, 1, 50):
            vectors.add(connection, 7, batch, [matrix[each.number].tobytes() for each in batch])
            embedded[[each.number for each in batch]] = True
            for step in indexer._due_steps(connection, [project.scope], 7):
                step.prepare(connection)(connection)
            for index in (running, VectorIndex(1)):
                assert not index.load(connection, 7)
                assert np.array_equal(index.matching_signs(matrix[0], 161), expected * embedded)
        assert len(segments.with_signs(connection, 7)) == 3


async def test_a_damaged_segment_is_repaired(project, db, rows):
    await fill(project, 20)
    await project.provider.embed_all()
    with db() as connection:
        connection.execute("UPDATE segments SET terms = zeroblob(length(terms))")
    assert (await Admin(project.provider).checkup.repair_store()).is_complete
    await project.provider.embed_all()
    assert rows("SELECT first FROM segments") == [(1,), (65,)]
    await assert_is_current(project)
