import itertools
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
import pytest

from dsh_artifact_memory import ArtifactMemory, ArtifactSettings
from dsh_honcho import Caller, Query, Scope, StorageError, name_key
from dsh_honcho.testing import FakeMemory

SCOPE = Scope("dsh", "user", "billing")
CALLER = Caller(SCOPE, "monday")
CARD = {
    "title": "Quarterly churn by region",
    "summary": "Customers who left, for each region and quarter.",
    "query_fingerprint": "ab" * 32,
    "source": "warehouse",
    "source_version": "snapshot-7",
}


class Provider(FakeMemory):
    """A fake that can have Honcho on and can fail. It notes what it is given."""

    store_id = None

    def __init__(self, honcho=False):
        super().__init__()
        self.honcho, self.broken, self.drafts, self.queries = honcho, False, [], []

    async def write(self, draft):
        self._check()
        self.drafts.append(draft)
        return await super().write(draft)

    async def search(self, scope, query):
        self._check()
        self.queries.append(query)
        return await super().search(scope, query)

    async def status(self, scope):
        circuit = "closed" if self.honcho else "disabled"
        return replace(await super().status(scope), circuit=circuit, store_id=self.store_id)

    def _check(self):
        if self.broken:
            raise StorageError("disk_full", "The disk is full.")


class Lab:
    """Three roots in a temporary home, and a session's exports folder."""

    scope, caller, card = SCOPE, CALLER, CARD
    new_provider = Provider

    def __init__(self, home):
        self.home, self.provider = home, Provider()
        self.root, self.rlm, self.state = home / "artifacts", home / "rlm", home / "state"
        self.exports = self.rlm / "sessions" / CALLER.session / "exports"
        self.exports.mkdir(parents=True)
        self.project = self.root / "projects" / name_key(SCOPE.project)

    def build(self, background=False, admission=None, **changes):
        settings = {"artifact_root": self.root, "rlm_artifact_root": self.rlm}
        settings |= {"enabled": True, "record_tool": True, "resolve_tool": True}
        return ArtifactMemory(
            self.provider,
            ArtifactSettings(**settings | changes),
            state_root=self.state,
            environ={"HOME": str(self.home), "USERPROFILE": str(self.home)},
            background=background,
            admission=admission,
        )

    @asynccontextmanager
    async def open(self, **changes):
        async with self.build(**changes) as memory:
            yield Desk(self, memory)

    def card_file(self, recorded):
        return self.project / "cards" / f"{recorded['experiment_id']}.json"

    def object_file(self, recorded):
        artifact = recorded["artifact_id"]
        return self.project / "objects" / artifact[4:6] / artifact

    def kept(self):
        """Name the objects, cards and unfinished copies of every project."""
        return sorted(path.name for path in self.root.glob("projects/*/*/**/*") if path.is_file())


class Desk:
    """Open artifact memory, called as a session calls it."""

    _numbers = itertools.count()

    def __init__(self, lab, memory):
        self.lab, self.memory = lab, memory
        self._record, self._resolve = memory.tools

    async def record(self, content=b"region,churn\n", caller=CALLER, **fields):
        if "source_path" not in fields:
            fields["source_path"] = f"{next(self._numbers)}.csv"
            (self.lab.exports / fields["source_path"]).write_bytes(content)
        return await self._record.call(caller, CARD | fields)

    async def resolve(self, recorded, caller=CALLER, **fields):
        return await self._resolve.call(
            caller, {"experiment_id": recorded["experiment_id"], **fields}
        )

    async def search(self, text, scope=SCOPE, **options):
        return await self.memory.search(scope, Query(text, **options))

    async def find(self, text, **options):
        found = await self.search(text, **options)
        return [hit.card["experiment_id"] if hit.card else hit.text for hit in found.hits]

    async def count(self, name=""):
        return (await self.memory.status(SCOPE)).details[f"artifact_cards_{name}".rstrip("_")]

    async def until(self, name, count):
        with anyio.fail_after(30):
            while await self.count(name) != count:
                await anyio.sleep(0.005)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path.resolve())


@pytest.fixture
async def desk(lab):
    async with lab.open() as desk:
        yield desk
