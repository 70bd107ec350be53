"""Records a file in a kernel, then finds it through Honcho and resolves it in a later DSH."""

import asyncio
import hashlib
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_honcho import FORMAT, Json
from dsh_honcho_bundle import open_memory
from dsh_honcho_sdk import ProviderSettings, fetch_model
from evaluation.live.manifest import ARTIFACT, Manifest
from evaluation.live.relay import Relay
from evaluation.live.server import Server, wait_until
from evaluation.live.workspaces import provision

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.dsh import Dsh, Site
from support.rlm import artifact_table, cell, evaluate, kernel_rows

_ROW = "synthetic-customer-5512,0.83"
_NOISE_BYTES = 1 << 20
_CONTENT = _ROW.encode() + random.Random(7).randbytes(_NOISE_BYTES)
_QUERY = "SELECT cohort, sum(lapsed) FROM synthetic_accounts GROUP BY cohort"
_CARD = {
    "source_path": "synthetic-lapsed.bin",
    "title": "Customer churn by cohort",
    "summary": "Share of subscribers who cancelled, for each signup month.",
    "query_fingerprint": hashlib.sha256(_QUERY.encode()).hexdigest(),
    "source": "warehouse",
    "source_version": "snapshot-41",
    "media_type": "application/octet-stream",
}
_DECOY = _CARD | {
    "title": "Rainfall in Portugal",
    "summary": "Daily precipitation measured at coastal weather stations.",
    "source_version": "snapshot-42",
}
_PARAPHRASE = "How many clients are we losing?"  # It shares no word with the card.
_COMPUTE = f"""
import pathlib, random

export = pathlib.Path("exports", {_CARD["source_path"]!r})
export.parent.mkdir()
export.write_bytes({_ROW!r}.encode() + random.Random(7).randbytes({_NOISE_BYTES}))
await dsh_tools.call("memory_artifact_record", {_DECOY})
recorded = await dsh_tools.call("memory_artifact_record", {_CARD})
"""

# Spelled out, so that a change in the product's own projection shows.
_PROJECTION = """\
Experiment card: {title}
Summary: {summary}
Source: {source}
Source version: {source_version}
Media type: {media_type}
Experiment id: {experiment_id}"""
_METADATA = {
    "format": FORMAT,
    "human_peer_id": "synthetic_human",
    "project_id": "synthetic_project",
    "dsh_session_id": "synthetic_first",
    "role": "card",
    "observer": "synthetic_assistant",
}
_DERIVED_METADATA = {"source_id", "delivery_id", "fingerprint"}


def run(server: Server, results: Path, seconds: float) -> Json:
    """Make the round trip in a new workspace, which is left for cleanup. Return the report."""
    fetch_model(ProviderSettings().embedding_model)
    manifest = Manifest.begin(results / ARTIFACT, server, "artifact")
    provision(server, manifest)
    (workspace,) = manifest.workspaces
    with Relay(server) as relay, TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        provider = {
            "baseURL": relay.url,
            "workspaceId": workspace,
            "userPeerId": _METADATA["human_peer_id"],
            "assistantPeerId": _METADATA["observer"],
            "projectId": _METADATA["project_id"],
            "embeddingModel": ProviderSettings().embedding_model,
        }
        here, elsewhere = _site(temporary, "here", provider), _site(temporary, "there", provider)
        environ = {"HONCHO_API_KEY": server.key}

        with here.dsh(rows=kernel_rows(here), env=environ) as dsh:
            first = _session(dsh, here, _METADATA["dsh_session_id"])
            turn = dsh.say(first, "Run the experiment.", cell(_COMPUTE))
            recorded = evaluate(dsh, first, "recorded['value']")
            experiment = recorded["experiment_id"]
            kernel_environment = str(evaluate(dsh, first, "dict(__import__('os').environ)"))
            delivery = wait_until(lambda: _messages_about(server, workspace, experiment), seconds)

        def found_elsewhere() -> bool:
            return _best_card(asyncio.run(_search(elsewhere, environ))) == experiment

        remote_search = wait_until(found_elsewhere, seconds)

        with here.dsh(rows=kernel_rows(here), env=environ) as dsh:
            later = _session(dsh, here, "synthetic_later")

            def call(tool: str, **arguments: str) -> Json:
                return evaluate(dsh, later, f"await dsh_tools.call({tool!r}, {arguments})")["value"]

            later_search = wait_until(
                lambda: _best_card(call("memory_search", query=_PARAPHRASE)) == experiment, seconds
            )
            resolved = call(
                "memory_artifact_resolve",
                experiment_id=experiment,
                current_source_version=_CARD["source_version"],
            )
            is_exact = Path(resolved["path"]).read_bytes() == _CONTENT

    stored = _messages_about(server, workspace, experiment)
    private = (
        _ROW,
        _CARD["source_path"],
        _CARD["query_fingerprint"],
        recorded["sha256"],
        recorded["artifact_id"].removeprefix("art_"),
        Path(temporary).name,
    )
    leaks = sum(text.encode() in sent for text in private for _, sent in relay.requests)
    checks = {
        "turn_completed": turn.end == "completed",
        "recorded_exactly": recorded["sha256"] == hashlib.sha256(_CONTENT).hexdigest(),
        "kernel_has_no_key": server.key not in kernel_environment,
        "stored_once_as_projected": [_is_projection(one, experiment) for one in stored] == [True],
        "found_through_honcho_alone": not remote_search["timed_out"],
        "found_in_a_later_dsh": not later_search["timed_out"],
        "resolved_exactly": is_exact and resolved["freshness"] == "fresh",
        "nothing_private_sent": leaks == 0,
    }
    return {
        "run_id": manifest.run_id,
        "failed": [name for name, holds in checks.items() if not holds],
        "checks": checks,
        "artifact_bytes": len(_CONTENT),
        "waits": {"delivery": delivery, "remote_search": remote_search, "search": later_search},
        "requests": relay.counts(),
        "cleanupRequired": manifest.cleanup_required,
    }


def _site(temporary: str, name: str, provider: Json) -> Site:
    root = Path(temporary, name)
    root.mkdir()
    site = Site(root)
    site.configure(provider=provider, artifactMemory=artifact_table(site))
    return site


def _session(dsh: Dsh, site: Site, name: str) -> str:
    dsh.drive("create", name, cwd=str(site.project("synthetic_project")))
    return name


async def _search(site: Site, environ: Json) -> Json:
    async with open_memory(site.config, environ=environ, background=False) as memory:
        session = memory.session("synthetic_elsewhere", project=_METADATA["project_id"])
        return await session.call("memory_search", {"query": _PARAPHRASE})


def _best_card(found: Json) -> str | None:
    return next((item["experiment_id"] for item in found["items"] if "experiment_id" in item), None)


def _messages_about(server: Server, workspace: str, experiment: str) -> list[Json]:
    return [message for message in server.messages(workspace) if experiment in message["content"]]


def _is_projection(message: Json, experiment: str) -> bool:
    metadata = {k: v for k, v in message["metadata"].items() if k not in _DERIVED_METADATA}
    text = _PROJECTION.format(**_CARD, experiment_id=experiment)
    expected = (text, _METADATA["observer"], _METADATA)
    return (message["content"], message["peer_id"], metadata) == expected
