import asyncio
import errno
import hashlib
import json
import os
import random
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from dsh_artifact_memory import _objects
from dsh_honcho import Admission, InputError, Sanitizer, StorageError, _files, b32

MIB = 1024 * 1024


@pytest.mark.parametrize("size", [0, 1, MIB, 9 * MIB + 1])
async def test_the_bytes_and_ids_are_exact(lab, desk, size):
    content = random.Random(size).randbytes(size)
    recorded = await desk.record(content)
    digest = hashlib.sha256(content)
    artifact = f"art_{b32(digest.digest())}"
    identity = (
        f'{{"artifactId":"{artifact}","projectId":"billing","queryFingerprint":"{"ab" * 32}",'
        '"schemaVersion":1,"sourceVersion":"snapshot-7"}'
    )
    assert recorded == {
        "experiment_id": f"exp_{b32(hashlib.sha256(identity.encode()).digest())}",
        "artifact_id": artifact,
        "sha256": digest.hexdigest(),
        "bytes": size,
        "deduplicated": False,
        "index_state": "disabled",
    }
    assert lab.object_file(recorded).read_bytes() == content
    assert lab.kept() == [artifact, lab.card_file(recorded).name]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes.")
async def test_all_is_private_and_the_rlm_root_is_untouched(lab, desk):
    (lab.exports / "data").write_bytes(b"1")
    before = {path: path.stat().st_ctime_ns for path in lab.rlm.rglob("*")}
    await desk.record(source_path="data")
    assert {path: path.stat().st_ctime_ns for path in lab.rlm.rglob("*")} == before
    for path in (lab.root, *lab.root.rglob("*"), *lab.state.rglob("*")):
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600)


async def test_recording_again_adds_nothing_and_may_describe_anew(lab, desk):
    first = await desk.record()
    assert await desk.record(query_fingerprint="AB" * 32) == first | {"deduplicated": True}
    assert len(lab.provider.records) == 1
    await desk.record(title="Attrition")
    assert (await desk.resolve(first))["title"] == "Attrition"
    (hit,) = (await desk.search("attrition churn")).hits
    assert "Attrition" in hit.text
    assert len(lab.kept()) == 2


async def test_bytes_are_shared_within_a_project_only(lab, desk):
    await desk.record()
    assert (await desk.record(source_version="snapshot-8"))["deduplicated"]
    elsewhere = replace(lab.caller, scope=replace(lab.scope, project="other"))
    assert not (await desk.record(caller=elsewhere))["deduplicated"]


async def test_recording_again_mends_damage(lab, desk):
    recorded = await desk.record(b"right")
    lab.object_file(recorded).write_bytes(b"wrong")
    lab.card_file(recorded).write_bytes(b"{")
    assert await desk.record(b"right") == recorded
    assert (await desk.memory.verify("billing"))["ok"]


@pytest.mark.parametrize(
    "fields",
    [
        {"title": "x" * 201},
        {"title": " "},
        {"summary": "x" * 2001},
        {"tags": ["x"] * 21},
        {"columns": ["x"] * 257},
        {"query_fingerprint": "ab" * 31},
        {"query_fingerprint": "ab" * 32 + "\n"},
        {"source_version": "ghp_" + "a1" * 18},
        {"project": "other"},
    ],
)
async def test_bad_arguments_are_refused(lab, desk, fields):
    with pytest.raises(InputError) as caught:
        await desk.record(**fields)
    assert caught.value.code == "invalid_arguments"
    assert lab.kept() == []


async def test_the_largest_description_still_leads_to_its_card(lab, desk):
    recorded = await desk.record(
        title="churn " + "界" * 194,
        summary="界" * 2000,
        tags=[f"{n:界>100}" for n in range(20)],
        columns=[f"{n:界>256}" for n in range(256)],
    )
    assert await desk.find("churn") == [recorded["experiment_id"]]


async def test_a_card_file_is_sanitized(lab):
    token = "ghp_" + "a1" * 18
    async with lab.open(admission=Admission(sanitizer=Sanitizer(["ACME-[0-9]+"]))) as desk:
        recorded = await desk.record(summary=f"Fetched with {token}", tags=["ACME-17"])
    card = json.loads(lab.card_file(recorded).read_bytes())
    assert (card["summary"], card["tags"]) == ("Fetched with [REDACTED]", ["[REDACTED]"])


async def test_a_subagent_records_its_own_exports(lab, desk):
    recorded = await desk.record(caller=replace(lab.caller, subagent=True))
    assert lab.card_file(recorded).exists()


async def test_a_shape_may_name_its_sizes(lab, desk):
    recorded = await desk.record(shape={"rows": 10, "columns": 3, "/srv/lake": 1})
    assert json.loads(lab.card_file(recorded).read_bytes())["shape"]["rows"] == 10
    assert "Shape: rows: 10, columns: 3, [withheld]" in lab.provider.records[0].shared
    with pytest.raises(InputError, match=r"record: shape: give up to 32 whole numbers[^;]*$"):
        await desk.record(shape={"rows": "many"})


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ({"max_artifact_bytes": 4}, "maxArtifactBytes"),
        ({"max_project_bytes": 8}, "maxProjectBytes"),
        ({"max_cards": 1}, "maxCards"),
    ],
)
async def test_a_limit_refuses_before_reading_but_allows_a_repeat(lab, monkeypatch, limit, name):
    async with lab.open(**limit) as desk:
        await desk.record(b"1234")
        assert (await desk.record(b"1234", title="Again"))["deduplicated"]
        monkeypatch.delattr(_objects, "_copy")
        with pytest.raises(InputError, match=name):
            await desk.record(b"12345", query_fingerprint="cd" * 32)
    assert len(lab.kept()) == 2


@pytest.mark.parametrize("limit", [{"max_project_bytes": 7}, {"max_cards": 1}])
async def test_a_limit_holds_across_state_roots_until_room_is_made(lab, limit):
    async with lab.open(**limit) as one:
        lab.state = lab.home / "other-state"
        async with lab.open(**limit) as other:
            first = await one.record(b"1234")
            with pytest.raises(InputError, match="no room"):
                await other.record(b"4321")
            lab.card_file(first).unlink()
            lab.object_file(first).unlink()
            second = await other.record(b"4321")
            assert await one.find("snapshot-7", limit=1) == [second["experiment_id"]]


async def test_a_full_disk_leaves_nothing(lab, desk, monkeypatch):
    await desk.record(b"1")
    before = lab.kept()

    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(StorageError, match="No space"):
        await desk.record(b"2")
    assert lab.kept() == before


async def test_a_slow_copy_stalls_no_search_and_stops_when_cancelled(lab, desk, monkeypatch):
    earlier = await desk.record()
    before, chunks, go_on, raise_if_cancelled = (
        lab.kept(),
        [],
        threading.Event(),
        _objects.raise_if_cancelled,
    )

    def pause():
        chunks.append(go_on.wait(30))
        raise_if_cancelled()

    monkeypatch.setattr(_objects, "raise_if_cancelled", pause)
    recording = asyncio.create_task(desk.record(bytes(8 * MIB)))
    while lab.kept() == before:
        await asyncio.sleep(0.001)
    assert await desk.find("snapshot-7") == [earlier["experiment_id"]]
    recording.cancel()
    await asyncio.sleep(0)
    go_on.set()
    with pytest.raises(asyncio.CancelledError):
        await recording
    assert (chunks, lab.kept()) == ([True], before)


RECORDER = """
import asyncio, json, os, sys
from pathlib import Path
from dsh_artifact_memory import ArtifactMemory, ArtifactSettings
from dsh_honcho import Caller, InputError, Scope
from dsh_honcho.testing import FakeMemory

home, (card, names, crash_at, limits) = Path(sys.argv[1]), json.loads(sys.argv[2])
renames, replace = [], os.replace

def crashing(*paths):
    renames.append(paths)
    if len(renames) == crash_at:
        os._exit(9)
    replace(*paths)

async def main():
    os.replace = crashing
    settings = ArtifactSettings(enabled=True, record_tool=True, **limits,
        artifact_root=home / "artifacts", rlm_artifact_root=home / "rlm")
    async with ArtifactMemory(FakeMemory(), settings, state_root=home / "state") as memory:
        caller = Caller(Scope("dsh", "user", "billing"), "monday")
        calls = [memory.tools[0].call(caller, card | {"source_path": name}) for name in names]
        results = await asyncio.gather(*calls, return_exceptions=True)
    print(json.dumps([r.code if isinstance(r, InputError) else r["deduplicated"] for r in results]))

asyncio.run(main())
"""


def start_recorder(lab, names, crash_at=None, **limits):
    job = json.dumps([lab.card, names, crash_at, limits])
    return subprocess.Popen([sys.executable, "-c", RECORDER, lab.home, job], stdout=subprocess.PIPE)


async def test_processes_converge_within_the_limits(lab, desk):
    names = [str(number) for number in range(12)]
    for name in names:
        (lab.exports / name).write_bytes(name.encode() * 1000)
    processes = [start_recorder(lab, names, max_cards=10) for _ in range(3)]
    outcomes = [each for process in processes for each in json.loads(process.communicate()[0])]
    assert [outcomes.count(each) for each in (False, True, "project_full")] == [10, 20, 6]
    report = await desk.memory.verify("billing")
    assert (report["ok"], report["cards"], report["objects"]) == (True, 10, 10)
    assert await desk.count() == 10


@pytest.mark.parametrize(("crash_at", "objects"), [(1, 0), (2, 1)])
async def test_a_crash_exposes_nothing_partial(lab, desk, crash_at, objects):
    (lab.exports / "data").write_bytes(bytes(2 * MIB))
    with start_recorder(lab, ["data"], crash_at) as process:
        assert process.wait() == 9
    report = await desk.memory.verify("billing")
    assert (report["cards"], len(report["orphans"])) == (0, objects)
    assert len(report["unfinished"]) == 1 - objects
    recorded = await desk.record(source_path="data")
    assert (await desk.resolve(recorded))["bytes"] == 2 * MIB


async def test_a_damaged_object_is_replaced_once_windows_releases_it(lab, desk, monkeypatch):
    recorded = await desk.record(b"whole")
    lab.object_file(recorded).write_bytes(b"torn")
    real_replace, denials = Path.replace, [PermissionError(errno.EACCES, "Access is denied")] * 2

    def replace_unless_in_use(source, target):
        if denials:
            raise denials.pop()
        return real_replace(source, target)

    monkeypatch.setattr(_files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "replace", replace_unless_in_use)
    await desk.record(b"whole")
    assert (lab.object_file(recorded).read_bytes(), denials) == (b"whole", [])
