import json
import os
from dataclasses import replace

import anyio
import pytest

from dsh_artifact_memory import _objects
from dsh_honcho import InputError, StorageError


async def test_a_later_session_gets_the_bytes_and_the_description(lab):
    async with lab.open() as desk:
        recorded = await desk.record(b"1,2", tags=["q3"], shape=[1, 2], columns=["a", "b"])
    async with lab.open() as desk:
        resolved = await desk.resolve(recorded, replace(lab.caller, session="friday"))
    assert resolved["path"] == str(lab.object_file(recorded))
    assert (resolved["sha256"], resolved["bytes"]) == (recorded["sha256"], 3)
    assert (resolved["title"], resolved["columns"]) == (lab.card["title"], ["a", "b"])


@pytest.mark.parametrize(
    ("then", "now", "freshness", "warnings"),
    [
        ("7", None, "not_checked", 0),
        ("7", "7", "fresh", 0),
        ("7", "8", "stale", 1),
        ("7", "unknown", "unverifiable", 1),
        ("unknown", "unknown", "unverifiable", 1),
    ],
)
async def test_freshness(desk, then, now, freshness, warnings):
    recorded = await desk.record(source_version=then)
    resolved = await desk.resolve(recorded, current_source_version=now)
    assert (resolved["freshness"], len(resolved["warnings"])) == (freshness, warnings)


@pytest.mark.parametrize("field", ["workspace", "human", "project"])
async def test_another_scope_neither_sees_a_card_nor_takes_it_over(lab, desk, field):
    recorded = await desk.record()
    other = replace(lab.caller, scope=replace(lab.scope, **{field: "other"}))
    with pytest.raises(InputError, match="no such experiment"):
        await desk.resolve(recorded, other)
    assert await desk.find(f"churn {recorded['experiment_id']}", scope=other.scope) == []
    assert await desk.resolve(await desk.record(caller=other), other)
    assert await desk.resolve(recorded)


async def test_missing_bytes_fail_closed(lab, desk):
    recorded = await desk.record()
    lab.object_file(recorded).unlink()
    with pytest.raises(StorageError, match="missing"):
        await desk.resolve(recorded)
    assert not (await desk.search("churn")).hits[0].card["local_available"]


@pytest.mark.parametrize("pause", [0, 0.05])
@pytest.mark.parametrize("content", [b"wrong", b"longer"])
async def test_a_rewrite_that_restores_the_mtime_is_caught(lab, desk, pause, content):
    recorded = await desk.record(b"right")
    await anyio.sleep(pause)
    await desk.resolve(recorded)
    path = lab.object_file(recorded)
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(StorageError, match="damaged"):
        await desk.resolve(recorded)


@pytest.mark.parametrize("always", [False, True])
async def test_untouched_bytes_are_hashed_once_unless_told_otherwise(lab, monkeypatch, always):
    async with lab.open(verify_always=always) as desk:
        recorded = await desk.record()
        await anyio.sleep(0.05)
        await desk.resolve(recorded)
        reads = []
        monkeypatch.setattr(_objects, "raise_if_cancelled", lambda: reads.append(1))
        await desk.resolve(recorded)
    assert bool(reads) == (always or os.name == "nt")


@pytest.mark.parametrize(
    ("change", "code", "counter"),
    [
        (b"", "damaged_card", "damaged"),
        (b"[]", "damaged_card", "damaged"),
        ({"artifactId": "../../elsewhere"}, "damaged_card", "damaged"),
        ({"sourceVersion": "snapshot-8"}, "damaged_card", "damaged"),
        ({"schemaVersion": 2}, "unknown_format", "damaged"),
        ({"projectId": "other"}, "foreign_card", "dropped"),
    ],
)
async def test_a_bad_card_is_skipped_refused_and_counted(lab, desk, change, code, counter):
    recorded = await desk.record()
    path = lab.card_file(recorded)
    if isinstance(change, dict):
        change = json.dumps(json.loads(path.read_bytes()) | change).encode()
    path.write_bytes(change)
    assert (await desk.count(counter), await desk.count()) == (1, 0)
    assert await desk.find(f"churn {recorded['experiment_id']}") == []
    with pytest.raises(StorageError) as caught:
        await desk.resolve(recorded)
    assert caught.value.code == code


async def test_a_newer_card_is_never_rewritten(lab, desk):
    path = lab.card_file(await desk.record())
    path.write_bytes(b'{"schemaVersion": 2}')
    with pytest.raises(StorageError, match="schemaVersion 2"):
        await desk.record()
    assert path.read_bytes() == b'{"schemaVersion": 2}'


async def test_the_operator_sees_damage_and_orphans_and_nothing_is_deleted(lab, desk):
    good, damaged, missing, orphan = [await desk.record(bytes([n]) * 5) for n in range(4)]
    lab.object_file(damaged).write_bytes(b"wrong")
    lab.object_file(missing).unlink()
    lab.card_file(orphan).unlink()
    before, steps = lab.kept(), []
    report = await desk.memory.verify("billing", lambda *step: steps.append(step))
    assert not report["ok"]
    assert report["damaged"] == [damaged["experiment_id"]]
    assert report["missing"] == [missing["experiment_id"]]
    assert report["orphans"] == [orphan["artifact_id"]]
    assert (steps[-1], lab.kept()) == ((15, 15), before)
    rows = await desk.memory.list("billing")
    assert {row["experiment_id"]: row["local_available"] for row in rows} == {
        good["experiment_id"]: True,
        damaged["experiment_id"]: True,
        missing["experiment_id"]: False,
    }
    assert await desk.memory.list("other") == []


async def test_adopted_cards_belong_to_the_new_ids_alone(lab, desk):
    recorded = await desk.record()
    ada = replace(lab.caller, scope=replace(lab.scope, workspace="team", human="ada"))
    await desk.memory.adopt(lab.scope, ada.scope)
    assert (await desk.resolve(recorded, ada))["sha256"] == recorded["sha256"]
    with pytest.raises(InputError, match="no such experiment"):
        await desk.resolve(recorded)
