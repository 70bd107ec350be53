import shutil
from dataclasses import replace

import pytest

from dsh_artifact_memory import _card_store
from dsh_honcho import Draft, Filter, Found, Hit, Part, StorageError


async def test_exact_matches_come_first_and_once(lab, desk):
    wanted = await desk.record(
        b"1", tags=["Cohort"], query_fingerprint="cd" * 32, source_version="v9"
    )
    await desk.record(b"2", title="Cohort sizes")
    await desk.memory.write(Draft(lab.scope, "monday", (Part("note", "A cohort is a month."),)))
    ids = [wanted[name] for name in ("experiment_id", "artifact_id", "sha256")]
    for text in (*ids, f"What was {ids[1]}?", "CD" * 32, " cohort ", "v9"):
        found = await desk.find(text)
        assert (found[0], found.count(found[0])) == (wanted["experiment_id"], 1)
    assert len(await desk.find("cohort")) == 3
    assert (await desk.search("cohort", limit=2)).truncated
    assert await desk.find("cohort", filter=Filter(role="note")) == ["A cohort is a month."]
    assert await desk.find("cohort", filter=Filter(session="friday")) == []
    assert await desk.find("cohort", purpose="prompt") == ["A cohort is a month."]


async def test_a_card_is_untrusted_and_the_agents(lab, desk):
    recorded = await desk.record()
    (hit,) = (await desk.search("churn")).hits
    assert hit.card["experiment_id"] == recorded["experiment_id"]
    assert (hit.card["untrusted"], hit.card["local_available"]) == (True, True)
    assert [hit.record] == lab.provider.records
    assert not hit.record.by_human


async def test_old_descriptions_do_not_crowd_out_other_hits(desk):
    await desk.record(b"other")
    for number in range(3):
        await desk.record(title=f"Churn, take {number}")
    assert len(await desk.find("churn", limit=2)) == 2


async def test_a_card_from_another_machine_has_no_bytes_here(lab, desk):
    recorded = await desk.record()
    shutil.rmtree(lab.project)
    lab.provider.records = [record.as_shared() for record in lab.provider.records]
    (hit,) = (await desk.search("churn")).hits
    assert hit.card == {
        "experiment_id": recorded["experiment_id"],
        "untrusted": True,
        "local_available": False,
    }


async def test_another_projects_card_is_dropped_and_counted(lab, desk):
    await desk.record(caller=replace(lab.caller, scope=replace(lab.scope, project="other")))

    async def leak(scope, query):
        return Found(tuple(Hit(record, record.text) for record in lab.provider.records))

    lab.provider.search = leak
    assert (await desk.find("churn"), await desk.count("dropped")) == ([], 1)


async def test_a_failing_provider_hides_no_exact_match(lab, desk):
    await desk.record()
    lab.provider.broken = True
    found = await desk.search("snapshot-7")
    assert (len(found.hits), found.remote_error) == (1, "disk_full")
    with pytest.raises(StorageError):
        await desk.search("churn")


async def test_a_card_is_pending_then_failed_then_indexed_once(lab):
    lab.provider.honcho = lab.provider.broken = True
    async with lab.open() as desk:
        assert (await desk.record())["index_state"] == "pending"
        assert await desk.count("pending") == 1
    async with lab.open(background=True, reconcile_interval_ms=10) as desk:
        await desk.memory.prepare(lab.scope)
        await desk.until("failed", 1)
        assert (await desk.record())["index_state"] == "failed"
        lab.provider.broken = False
        await desk.until("failed", 0)
        assert (await desk.count("pending"), len(lab.provider.records)) == (0, 1)
        assert (await desk.record())["index_state"] == "queued"


@pytest.mark.parametrize("loss", ["store", "store, since refilled", "everything", "catalog"])
async def test_cards_are_indexed_again_after_a_loss(lab, loss):
    async with lab.open() as desk:
        recorded = {(await desk.record(bytes([n])))["experiment_id"] for n in range(3)}
    if loss == "catalog":
        (catalog,) = lab.state.rglob("*.sqlite3")
        catalog.write_bytes(b"damaged" * 1000)
    else:
        lab.provider = lab.new_provider()
    if loss == "everything":
        shutil.rmtree(lab.state)
    for number in range(5 if "refilled" in loss else 0):
        await lab.provider.write(Draft(lab.scope, "friday", (Part("note", f"Note {number}"),)))
    async with lab.open() as desk:
        await desk.memory.reconcile(lab.scope)
        assert await desk.count("pending") == 0
        assert set(await desk.find("churn")) == recorded
    assert sum(record.role == "card" for record in lab.provider.records) == 3


@pytest.mark.parametrize("store_id", [None, "same"])
@pytest.mark.parametrize("in_backup", [0, 1, 3])
async def test_a_store_restored_from_a_backup_gets_its_missing_cards(lab, store_id, in_backup):
    lab.provider.store_id = store_id
    async with lab.open() as desk:
        recorded = {(await desk.record(bytes([n])))["experiment_id"] for n in range(4)}
        await desk.memory.reconcile(lab.scope)
    del lab.provider.records[in_backup:]
    async with lab.open() as desk:
        await desk.memory.reconcile(lab.scope)
        assert set(await desk.find("churn")) == recorded
    assert len(lab.provider.records) == 4


async def test_a_store_that_is_replaced_while_in_use_gets_the_cards(lab, desk):
    lab.provider.store_id = "first"
    recorded = await desk.record()
    assert await desk.find("churn") == [recorded["experiment_id"]]
    lab.provider.records, lab.provider.store_id = [], "second"
    await desk.memory.reconcile(lab.scope)
    assert await desk.find("churn") == [recorded["experiment_id"]]
    lab.provider.drafts.clear()
    await desk.memory.reconcile(lab.scope)
    assert lab.provider.drafts == []


async def test_a_card_recorded_without_honcho_is_not_uploaded_later(lab):
    async with lab.open() as desk:
        recorded = await desk.record()
    shutil.rmtree(lab.state)
    lab.provider = lab.new_provider(honcho=True)
    async with lab.open() as desk:
        assert await desk.find("churn") == [recorded["experiment_id"]]
        assert [draft.local for draft in lab.provider.drafts] == [True]
        assert (await desk.record())["index_state"] == "queued"
        assert [draft.local for draft in lab.provider.drafts] == [True, False]


async def test_no_call_reads_the_cards_that_it_does_not_need(lab, monkeypatch):
    async with lab.open() as desk:
        first, *_, last = [await desk.record(bytes([n]), tags=[f"t{n}"]) for n in range(10)]
    read, read_card = set(), _card_store.read_card
    monkeypatch.setattr(
        _card_store, "read_card", lambda p, id: read.add(p.stem) or read_card(p, id)
    )
    async with lab.open(background=True) as desk:
        assert await desk.find("t0") == [first["experiment_id"]]
        assert await desk.count() == 10
        monkeypatch.delattr(_card_store.ProjectFolder, "stamps")
        new = await desk.record(tags=["t0"])
        assert await desk.find("t0") == [new["experiment_id"], first["experiment_id"]]
    assert read == {each["experiment_id"] for each in (first, last, new)}
