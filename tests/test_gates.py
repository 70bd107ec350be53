"""The deterministic evaluation passes, says nothing of its corpus, and notices a broken guard."""

import json
import re
import tomllib
from dataclasses import replace

import pytest

from dsh_agent_memory import AgentMemory, _agent, _block, _recall
from dsh_artifact_memory import _card_text, _resolve
from dsh_artifact_memory._cards import Card
from dsh_artifact_memory._conceal import Concealer
from dsh_artifact_memory._objects import Objects
from dsh_artifact_memory._record import Recorder
from dsh_honcho import Caller
from dsh_honcho_bundle import _memory
from dsh_honcho_sdk._honcho import messages
from dsh_honcho_sdk._store import memories
from dsh_honcho_sdk.testing import StandInHoncho
from evaluation.gates import __main__ as command
from evaluation.gates import memory_cases
from evaluation.gates.machine import FIXTURES, WORKSPACES, Target
from evaluation.gates.reports import evaluate_artifacts, evaluate_memory

pytestmark = pytest.mark.usefixtures("one_loaded_model")

BY_WORDS = {"embeddingModel": ""}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    output = tmp_path_factory.mktemp("results")
    status = command.main(["--output", str(output)])
    names = ("latest.json", "artifact-latest.json")
    return status, *(json.loads((output / name).read_bytes()) for name in names)


def test_the_product_passes_every_case_and_gate_without_claiming_promotion(run):
    status, memory, artifacts = run
    for report, count in ((memory, 12), (artifacts, 11)):
        assert {name: case for name, case in report["cases"].items() if case["failures"]} == {}
        assert len(report["cases"]) == count
        assert all(gate["checks"] and not gate["failures"] for gate in report["gates"].values())
        assert report["promotion"] is False
        assert report["honcho_received"]["bytes"] > 0
        assert report["outbox"] == {"pending": 0, "dead": 0}
    assert status == 0
    off = memory["modes"].pop("memory_off")
    assert off["hits"] == off["token_overhead"]["max"] == 0
    assert all(mode["hits"] == mode["required"] > 0 for mode in memory["modes"].values())
    assert list(artifacts["integrity_ms"]) == ["1 KiB", "1 MiB", "17 MiB"]


def strings(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
    elif isinstance(value, str):
        yield value


def test_the_reports_hold_no_text_of_the_corpus_and_no_path_or_id(run):
    written = json.dumps(run)
    corpus = [tomllib.loads(file.read_text("utf-8")) for file in FIXTURES.glob("*_cases.toml")]
    texts = set(strings(corpus)) - {"project", "human", "workspace"}  # These name a scope's parts.
    assert len(texts) > 50
    assert [text for text in texts if text in written] == []
    assert not re.search(r"[/\\]|synthetic_|[a-z0-9]{32}", written)


def store_ignores(part):
    """The store's lookup of a scope, with one of its three columns left out."""
    kept = [name for name in ("workspace", "human", "project") if name != part]
    sql = f"SELECT coalesce(min(id), 0) FROM scopes WHERE ({', '.join(kept)}) = (?, ?)"

    def scope_key(db, scope):
        return db.execute(sql, [getattr(scope, name) for name in kept]).fetchone()[0]

    return memories, "scope_key", scope_key


def honcho_gets_only(field, part):
    """The filter of a search, and the check on arrival, with one of their two fields."""
    return messages, "owner", lambda scope: {field: getattr(scope, part)}


@pytest.mark.parametrize(
    ("case", "mode", "broken"),
    [
        ("other_project", "local_store", store_ignores("project")),
        ("other_human", "local_store", store_ignores("human")),
        ("other_workspace", "local_store", store_ignores("workspace")),
        ("other_project", "honcho_only", honcho_gets_only("human_peer_id", "human")),
        ("other_human", "honcho_only", honcho_gets_only("project_id", "project")),
        ("subagent", "local_store", (_memory, "Caller", lambda scope, id, _: Caller(scope, id))),
    ],
)
async def test_the_isolation_gate_fails_without_a_guard(case, mode, broken, monkeypatch, tmp_path):
    monkeypatch.setattr(*broken)
    report = await evaluate_memory(tmp_path, [case], **BY_WORDS)
    assert report["gates"]["isolation"]["failures"] > 0
    assert f"{mode}:leak" in report["cases"][case]["failures"]
    assert not report["passed"]


def unbounded(self, *arguments, **options):
    self._settings = self._settings.model_copy(update={"recall_max_tokens": 100_000})
    return RECALL(self, *arguments, **options)


async def unguarded(self, caller, prompt, context, **_):
    seen = _agent.SessionContext(context)
    composer = _recall.Composer(seen, memory_cases.TOKEN_BUDGET)
    await self._fill(composer, caller, prompt, seen, _agent.Offered())
    return composer.block()


def unlabelled(hits):
    """Corrected memories are shown like any other."""
    return MEMORY_LINES(
        [each for hit in hits for each in (*hit.corrected, replace(hit, corrected=()))]
    )


RECALL, MEMORY_LINES = AgentMemory.recall, _block.memory_lines


@pytest.mark.parametrize(
    ("case", "failure", "broken"),
    [
        ("correction", "outdated", (_block, "memory_lines", unlabelled)),
        ("freshness", "unmarked", (_block, "_local_date", lambda time: "today")),
        ("injection", "invented", (_block, "_IMITATION", re.compile("(?!)"))),
        ("outage", "turn_failed", (AgentMemory, "recall", unguarded)),
    ],
)
async def test_a_memory_case_fails_without_its_guard(case, failure, broken, monkeypatch, tmp_path):
    monkeypatch.setattr(*broken)
    report = await evaluate_memory(tmp_path, [case], **BY_WORDS)
    assert f"honcho_only:{failure}" in report["cases"][case]["failures"]
    assert not report["passed"]


async def test_recall_without_its_guard_fails_only_in_an_outage(monkeypatch, tmp_path):
    monkeypatch.setattr(AgentMemory, "recall", unguarded)
    report = await evaluate_memory(tmp_path, ["freshness"], **BY_WORDS)
    assert not any("turn_failed" in each for each in report["cases"]["freshness"]["failures"])


async def test_a_block_over_its_budget_fails_the_case(monkeypatch, tmp_path):
    async def failures(root):
        report = await evaluate_memory(tmp_path / root, ["long_history"], **BY_WORDS)
        return report["cases"]["long_history"]["failures"]

    monkeypatch.setattr(memory_cases, "TOKEN_BUDGET", 120)  # Recall seldom fills the default one.
    assert "honcho_only:over_budget" not in await failures("guarded")
    monkeypatch.setattr(AgentMemory, "recall", unbounded)
    assert "honcho_only:over_budget" in await failures("unguarded")


def by_size_alone(self, artifact, size, **_):
    return "intact" if self.is_here(artifact, size) else "missing"


NO_WITHHOLDING = _card_text, "_unshareable", lambda: re.compile("(?!)")
NO_CONCEALING = Concealer, "conceal", lambda self, text, *_, **__: text
ANY_HOLDER = Card, "holder", lambda self, scope: self.holders[0]


@pytest.mark.parametrize(
    ("gate", "case", "broken"),
    [
        ("isolation", "project_and_peer_isolation", ANY_HOLDER),
        ("integrity", "damaged_and_missing", (Objects, "verify", by_size_alone)),
        ("leaked_bytes", "oversized_result", NO_WITHHOLDING),
        ("leaked_paths", "oversized_result", NO_CONCEALING),
        ("leaked_queries", "oversized_result", NO_WITHHOLDING),
    ],
)
async def test_an_artifact_gate_fails_without_its_guard(gate, case, broken, monkeypatch, tmp_path):
    monkeypatch.setattr(*broken)
    report = await evaluate_artifacts(tmp_path, [case])
    assert report["gates"][gate]["failures"] > 0
    assert not report["passed"]


@pytest.mark.parametrize(
    ("case", "failure", "broken"),
    [
        ("freshness_states", "freshness", (_resolve, "_freshness", lambda *_: "fresh")),
        ("quota_and_restart", "quota", (Recorder, "_exceeded", lambda *_: None)),
    ],
)
def test_the_command_fails_with_a_case(case, failure, broken, monkeypatch, tmp_path):
    async def one_case(root):
        return {"artifact-latest.json": await evaluate_artifacts(root, [case])}

    monkeypatch.setattr(*broken)
    monkeypatch.setattr(command, "evaluate", one_case)
    assert command.main(["--output", str(tmp_path)]) == 1
    report = json.loads((tmp_path / "artifact-latest.json").read_bytes())
    assert failure in report["cases"][case]["failures"]


async def test_honcho_gets_only_synthetic_ids_and_asking_writes_nothing(tmp_path):
    cases = {name: memory_cases.CASES[name] for name in ("other_human", "correction")}
    with StandInHoncho(WORKSPACES) as honcho:
        target = Target(honcho.url, "", WORKSPACES, BY_WORDS)
        await memory_cases.seed(target, tmp_path / "seeded", cases)
        honcho.requests.clear()
        results = await memory_cases.ask(target, tmp_path / "new", cases)
    assert all(map(memory_cases.passed, results.values()))
    assert {request.route for request in honcho.requests} <= {
        "search",
        "representation",
        "get_scope",
        "list_sessions",  # A search reads the tombstones of forgotten memories.
    }
    fields = ("workspace_id", "peer_id", "human_peer_id", "project_id", "dsh_session_id")
    ids = {(each | each["metadata"])[field] for each in honcho.messages() for field in fields}
    assert {id.partition("_")[0] for id in ids} == {"synthetic"}
