"""Artifact memory in real DSH, from a real IPython kernel."""

import hashlib
import random
import subprocess
import sys

from dsh_honcho_sdk import ProviderSettings, fetch_model
from dsh_honcho_sdk.testing import StandInHoncho
from support.dsh import Reply, wait_for
from support.rlm import EXAMPLE, artifact_table, cell, evaluate, kernel_rows

QUERY = "SELECT cohort, sum(lapsed) FROM accounts_q3 GROUP BY cohort"
ROW = b"acme-7731,0.83\n"
SIZE = 17 << 20
CONTENT = ROW + random.Random(4).randbytes(SIZE - len(ROW))
DIGEST = hashlib.sha256(CONTENT).hexdigest()

COMPUTE = f"""
import hashlib, pathlib, random

export = pathlib.Path("exports/lapsed-q3.bin").absolute()
export.parent.mkdir()
export.write_bytes({ROW!r} + random.Random(4).randbytes({SIZE - len(ROW)}))
card = {{
    "source_path": str(export),
    "title": "Customer churn by cohort",
    "summary": "Share of subscribers who cancelled, for each signup month.",
    "query_fingerprint": hashlib.sha256({QUERY!r}.encode()).hexdigest(),
    "source": "warehouse",
    "source_version": "snapshot-41",
}}
"""
RECORD = "await dsh_tools.call('memory_artifact_record', card)"
PARAPHRASE = "How many clients are we losing?"  # It shares no word with the card.
OTHER_CARDS = {
    "GPU kernel timings": "Milliseconds for matrix multiplication at several tile sizes.",
    "Rainfall in Portugal": "Daily precipitation measured at coastal weather stations.",
}


def tool_names(dsh, session):
    tools = dsh.model.requests[session][-1]["tools"]
    return sorted(tool["name"] for tool in tools if tool["name"].startswith("memory_"))


def test_a_later_dsh_finds_and_reads_what_a_kernel_recorded(site, monkeypatch):
    model = ProviderSettings().embedding_model
    fetch_model(model)
    project = site.project()
    with StandInHoncho(workspaces=["team"], key="made-up-" + "k7" * 12) as honcho:
        ids = {"workspaceId": "team", "userPeerId": "ada"}
        site.configure(
            provider={"baseURL": honcho.url, **ids, "embeddingModel": model},
            artifactMemory=artifact_table(site),
        )
        monkeypatch.setenv("HONCHO_API_KEY", honcho.key)  # DSH inherits it.

        with site.dsh(rows=kernel_rows(site)) as dsh:
            first = dsh.session(project)
            dsh.drive("deny", tool="memory_artifact_record")
            turn = dsh.say(first, "Run it.", cell(f"{COMPUTE}\nprint({RECORD})"))
            assert "Policy forbids it." in turn.tool_results
            assert not list((site.root / "artifacts").rglob("art_*"))
            assert len(tool_names(dsh, first)) == 7

            dsh.drive("deny")
            dsh.say(first, "Again.", cell(f"recorded = {RECORD}"))
            recorded = evaluate(dsh, first, "recorded['value']")
            assert (recorded["sha256"], recorded["bytes"]) == (DIGEST, SIZE)
            assert recorded["index_state"] == "queued"
            for title, summary in OTHER_CARDS.items():
                other = {"title": title, "summary": summary, "source_version": title[:3]}
                call = RECORD.replace("card)", f"card | {other})")
                assert evaluate(dsh, first, call)["value"]["deduplicated"]

            environment = evaluate(dsh, first, "dict(__import__('os').environ)")
            assert not environment.keys() & {"HONCHO_API_KEY", "DEEPSEEK_API_KEY", "PATH", "HOME"}
            assert honcho.key not in str(environment)

            export = evaluate(dsh, first, "str(export)")
            boast = f"Saved {export} as {recorded['artifact_id']}, digest {DIGEST}. All done."
            dsh.say(first, "Where is it?", Reply(boast))

        with site.dsh(rows=kernel_rows(site)) as dsh:
            later = dsh.session(project)

            def call(tool, **arguments):
                return evaluate(dsh, later, f"await dsh_tools.call({tool!r}, {arguments})")

            def cards():
                items = call("memory_search", query=PARAPHRASE)["value"]["items"]
                return [item for item in items if item["kind"] == "experiment-card"]

            experiment = wait_for(cards)[0]["experiment_id"]  # Once the model has loaded.
            assert experiment == recorded["experiment_id"]
            resolved = call(
                "memory_artifact_resolve",
                experiment_id=experiment,
                current_source_version="snapshot-41",
            )["value"]
            assert (resolved["sha256"], resolved["freshness"]) == (DIGEST, "fresh")
            read = f"__import__('pathlib').Path({resolved['path']!r}).read_bytes()[-64:].hex()"
            assert evaluate(dsh, later, read) == CONTENT[-64:].hex()

            stolen = {"source_path": export, "title": "Theirs", "summary": "Not ours."}
            stolen |= {"query_fingerprint": "0" * 64, "source": "s", "source_version": "1"}
            refusal = call("memory_artifact_record", **stolen)
            assert refusal["isError"]
            assert later in refusal["content"][0]["text"]  # Where its own exports are.

            dsh.say(later, "Read it.", Reply(f"I have read {resolved['path']} twice."))
            wait_for(lambda: any("twice" in one["content"] for one in honcho.messages()))

    sent = "\n".join(f"{one.path} {one.query} {one.raw.decode()}" for one in honcho.requests)
    captured = "\n".join(text for _, text in site.stored(project))
    assert all(words in sent for words in ("Customer churn by cohort", "All done."))
    assert "All done." in captured
    identity = recorded["artifact_id"].removeprefix("art_")
    for private in (DIGEST, identity, site.root.name, "lapsed-q3", "accounts_q3", "acme-7731"):
        assert private not in sent
        assert private not in captured
    assert len(sent) < SIZE / 100


def test_there_are_five_tools_by_default(dsh, project):
    session = dsh.session(project)
    dsh.say(session, "Hello.")
    names = ("correct", "recall", "record", "search", "status")
    assert tool_names(dsh, session) == [f"memory_{name}" for name in names]


def test_overlapping_roots_switch_memory_off_with_the_cause(site):
    inside = {"artifactRoot": str(site.state / "artifacts")}
    site.configure(artifactMemory=artifact_table(site) | inside)
    with site.dsh() as dsh:
        session = dsh.session(site.project())
        assert dsh.say(session, "Hello.").end == "completed"
        shown = dsh.command(session)
    assert all(word in shown["text"] for word in ("artifactRoot", "stateRoot"))


def test_the_example_runs():
    command = [sys.executable, EXAMPLE / "main.py"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert "Found it, fresh: customer,risk 0,0 1,7" in done.stdout, done.stderr
