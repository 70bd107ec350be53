"""The fixture of an artifact case: a machine, a stand-in Honcho, and the checks' results."""

import hashlib
import json
import tomllib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from dsh_honcho import DshHonchoError, Json
from dsh_honcho_bundle import Session
from dsh_honcho_sdk.testing import StandInHoncho
from evaluation.gates.machine import FIXTURES, PATIENCE_MS, WORKSPACES, Elsewhere, Machine, Target

KIB, MIB = 1 << 10, 1 << 20
VERSION = "synthetic_snapshot_1"
EXPERIMENTS = tomllib.loads((FIXTURES / "artifact_cases.toml").read_text(encoding="utf-8"))

_CARD_FIELDS = ("title", "summary", "source")


@dataclass(frozen=True)
class Recorded:
    """An experiment: what went in, and what the tool answered."""

    id: str
    content: bytes
    fingerprint: str
    question: str
    result: Json


class Lab(Machine):
    def __init__(self, honcho: StandInHoncho, root: Path) -> None:
        switches = dict.fromkeys(("enabled", "recordTool", "resolveTool"), True)
        roots = {"artifactRoot": str(root / "artifacts"), "rlmArtifactRoot": str(root / "rlm")}
        super().__init__(
            Target(honcho.url, "", WORKSPACES),
            root,
            agentMemory={
                "capture": "completed-root-turns",
                "recall": "first-root-step",
                "recallTimeoutMs": PATIENCE_MS,
            },
            artifactMemory=switches | roots,
        )
        self.honcho = honcho
        self.checks: list[tuple[str, bool]] = []
        """Each check's code, and whether it held."""
        self._private: dict[str, set[str]] = defaultdict(set)

    def check(self, code: str, holds: object) -> None:
        self.checks.append((code, bool(holds)))

    async def restart(self, **changes: Json) -> None:
        """Stop memory. It starts again with `changes` to its configuration's tables."""
        await self.aclose()
        for table, settings in changes.items():
            self.tables[table] = self.tables.get(table, {}) | settings

    async def later(self, elsewhere: Elsewhere = None) -> Session:
        """Return a session that has recorded nothing."""
        return await self.session("lab", "later", elsewhere)

    async def record(self, name: str, size: int = KIB, **changes: str) -> Recorded:
        """Export `size` bytes of an experiment as a kernel does, and record them."""
        session, experiment = await self.session("lab", "kernel"), EXPERIMENTS[name]
        query, row = experiment["query"], experiment["row"]
        content = (f"{row}\n".encode() * (size // len(row) + 1))[:size]
        path = self.root / "rlm/sessions" / session.caller.session / f"exports/{name}_{size}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        fingerprint, parts = _sha256(query.encode()), {"query": query, "row": row, "path": path}
        arguments = {
            "source_path": str(path),
            "query_fingerprint": fingerprint,
            "source": "synthetic_warehouse",
            "source_version": VERSION,
            "tags": [tag.format(**parts) for tag in experiment.get("tags", ())],
        } | {key: text.format(**parts) for key, text in experiment.items() if key in _CARD_FIELDS}
        self._private["leaked_bytes"] |= {row, _sha256(content)}
        self._private["leaked_paths"] |= {str(self.root), path.name}
        self._private["leaked_queries"] |= {query, fingerprint}
        result = await session.call("memory_artifact_record", arguments | changes)
        self._private["leaked_bytes"].add(result["artifact_id"])
        return Recorded(
            result["experiment_id"], content, fingerprint, experiment["question"], result
        )

    async def cards(self, query: str, elsewhere: Elsewhere = None) -> dict[str, Json]:
        """Search, and return the cards by experiment id, best first."""
        session = await self.later(elsewhere)
        found = await session.call("memory_search", {"query": query, "limit": 20})
        return {item["experiment_id"]: item for item in found["items"] if "experiment_id" in item}

    async def finds(self, query: str, recorded: Recorded) -> None:
        self.check("found", list(await self.cards(query))[:1] == [recorded.id])

    async def resolve(
        self, recorded: Recorded, elsewhere: Elsewhere = None, **more: object
    ) -> Json:
        """Resolve an experiment, and check that its file holds exactly the exported bytes."""
        session = await self.later(elsewhere)
        result = await session.call(
            "memory_artifact_resolve", {"experiment_id": recorded.id} | more
        )
        path = Path(result["path"])
        is_exact = path.is_file() and path.read_bytes() == recorded.content
        self.check("exact", is_exact and result["sha256"] == _sha256(recorded.content))
        return result

    async def refuses(self, code: str, call: Awaitable[object], error_code: str) -> None:
        try:
            await call
        except DshHonchoError as error:
            self.check(code, error.code == error_code)
        else:
            self.check(code, False)

    async def audit(self) -> None:
        """Flush the outbox, and search every request for data that must stay on this machine."""
        await self.flush()
        requests = [(r.path, dict(r.query), dict(r.headers), r.body) for r in self.honcho.requests]
        received = json.dumps(requests)
        for code, secrets in self._private.items():
            for secret in secrets:
                self.check(code, json.dumps(secret)[1:-1] not in received)


@asynccontextmanager
async def open_lab(root: Path) -> AsyncIterator[Lab]:
    with StandInHoncho(WORKSPACES) as honcho:
        async with Lab(honcho, root) as lab:
            yield lab


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
