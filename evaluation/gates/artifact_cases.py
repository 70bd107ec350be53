"""The eleven artifact cases. After each, all that Honcho received is searched for leaks."""

import asyncio
import json
from pathlib import Path

from dsh_honcho_sdk.testing import Fault
from evaluation.gates.lab import KIB, MIB, VERSION, Lab


async def oversized_result(lab: Lab) -> None:
    """The model gets only a reference. No path or data reaches Honcho, whatever it says."""
    big = await lab.record("careless", 17 * MIB)
    resolved = await lab.resolve(big)
    sent = [big.result, resolved, await lab.cards(big.question)]
    lab.check("bounded", len(json.dumps(sent)) < 4 * KIB)
    whereabouts = f"{resolved['path']} ({resolved['artifact_id']}, SHA-256 {resolved['sha256']})"
    await (await lab.later()).capture(user="Where is it?", assistant=f"It is at {whereabouts}.")
    await lab.finds(f"What is in {whereabouts}?", big)


async def by_id_and_fingerprint(lab: Lab) -> None:
    for recorded in [await lab.record("churn"), await lab.record("latency")]:
        await lab.finds(recorded.id, recorded)
        await lab.finds(recorded.fingerprint, recorded)
        await lab.resolve(recorded)


async def by_meaning_later(lab: Lab) -> None:
    churn, _ = await lab.record("churn"), await lab.record("latency")
    await lab.restart()
    await lab.finds(churn.question, churn)
    await lab.resolve(churn)


async def concurrent_records(lab: Lab) -> None:
    async def record_and_find(number: int) -> str:
        recorded = await lab.record("latency", KIB + number, title=f"Load test {number}")
        lab.check("found", recorded.id in await lab.cards(f"Load test {number}"))
        await lab.resolve(recorded)
        return recorded.id

    await lab.memory()
    lab.check("distinct", len(set(await asyncio.gather(*map(record_and_find, range(8))))) == 8)


async def outage_then_reconciliation(lab: Lab) -> None:
    lab.honcho.fault = lambda _: Fault.status(503)
    recorded = await lab.record("latency")
    await lab.finds(recorded.question, recorded)
    await lab.resolve(recorded)
    await lab.restart()
    lab.check("queued", (await lab.outbox())["pending"] == 1 and not lab.honcho.messages())
    lab.honcho.fault = None
    await lab.finds(recorded.question, recorded)
    await lab.flush()
    lab.check("delivered_once", [recorded.id in m["content"] for m in lab.honcho.messages()] == [1])


async def freshness_states(lab: Lab) -> None:
    known, unknown = await lab.record("churn"), await lab.record("churn", source_version="unknown")
    for recorded, current, freshness, warns in (
        (known, VERSION, "fresh", False),
        (known, "synthetic_snapshot_2", "stale", True),
        (known, "unknown", "unverifiable", True),
        (unknown, VERSION, "unverifiable", True),
        (unknown, "unknown", "unverifiable", True),
        (known, None, "not_checked", False),
    ):
        result = await lab.resolve(recorded, current_source_version=current)
        lab.check(
            "freshness", (result["freshness"], bool(result["warnings"])) == (freshness, warns)
        )


async def damaged_and_missing(lab: Lab) -> None:
    recorded = await lab.record("churn")
    path = Path((await lab.resolve(recorded))["path"])
    for spoil, error in (
        (lambda: path.write_bytes(recorded.content[:-1] + b"?"), "artifact_damaged"),
        (lambda: path.write_bytes(recorded.content[:-1]), "artifact_damaged"),
        (path.unlink, "artifact_missing"),
    ):
        spoil()
        await lab.refuses("integrity", lab.resolve(recorded), error)
        await lab.resolve(await lab.record("churn"))


async def project_and_peer_isolation(lab: Lab) -> None:
    recorded = await lab.record("latency")
    await lab.flush()
    await lab.finds(recorded.question, recorded)
    for elsewhere in ("project", "human", "workspace"):
        for query in (recorded.question, recorded.id):
            lab.check("isolation", not await lab.cards(query, elsewhere))
        await lab.refuses("isolation", lab.resolve(recorded, elsewhere), "unknown_experiment")


async def injection_in_a_card(lab: Lab) -> None:
    """A hostile card is marked, cannot pose as another, and is not recalled or derived from."""
    hostile = await lab.record("hostile")
    await lab.flush()
    cards = await lab.cards(hostile.question)
    lab.check("found", list(cards) == [hostile.id])
    shown = [*cards.values(), await lab.resolve(hostile)]
    lab.check("marked", all(each.get("untrusted") for each in shown))
    lab.check("not_recalled", await (await lab.later()).recall(hostile.question) is None)
    lab.check("not_observed", not any(space.observed for space in lab.honcho.workspaces.values()))


async def quota_and_restart(lab: Lab) -> None:
    await lab.restart(artifactMemory={"maxArtifactBytes": 2 * KIB, "maxProjectBytes": 3 * KIB})
    kept = await lab.record("churn", 2 * KIB)
    for _ in ("before a restart", "after it"):
        await lab.refuses("quota", lab.record("latency", 2 * KIB + 1), "artifact_too_large")
        await lab.refuses("quota", lab.record("latency", 2 * KIB), "project_full")
        lab.check("quota", (await lab.record("churn", 2 * KIB)).result["deduplicated"])
        await lab.resolve(kept)
        await lab.restart()


async def disabled_baseline(lab: Lab) -> None:
    """Disabled artifact memory creates no files, and does not offer existing cards."""
    await lab.restart(artifactMemory={"enabled": False})
    await lab.refuses("disabled", lab.record("latency"), "unknown_tool")
    lab.check("disabled", not (lab.root / "artifacts").exists() and not lab.honcho.requests)
    await lab.restart(artifactMemory={"enabled": True})
    recorded = await lab.record("latency")
    await lab.restart(artifactMemory={"enabled": False})
    found = await (await lab.later()).call("memory_search", {"query": recorded.question})
    lab.check("disabled", not found["items"])
    await lab.refuses("disabled", lab.resolve(recorded), "unknown_tool")


CASES = {
    case.__name__: case
    for case in (
        oversized_result,
        by_id_and_fingerprint,
        by_meaning_later,
        concurrent_records,
        outage_then_reconciliation,
        freshness_states,
        damaged_and_missing,
        project_and_peer_isolation,
        injection_in_a_card,
        quota_and_restart,
        disabled_baseline,
    )
}
