import asyncio
import functools
from contextlib import asynccontextmanager

import pytest

from dsh_honcho import Draft, Part, Query, Scope
from dsh_honcho_sdk import Provider, ProviderSettings, fetch_model
from dsh_honcho_sdk._search.model_files import ModelFiles
from dsh_honcho_sdk.testing import StandInHoncho

_load_once = functools.cache(ModelFiles.load)


class Project:
    """One scope of a provider, with short ways to write and read it."""

    def __init__(self, provider, name="billing"):
        self.provider, self.scope = provider, Scope("dsh", "user", name)

    async def write(self, *parts, session="earlier", **draft):
        return (await self.provider.write(Draft(self.scope, session, parts, **draft))).records[0]

    async def note(self, *texts, **draft):
        return [await self.write(Part("note", text), **draft) for text in texts][-1]

    async def turn(self, user, assistant, **draft):
        return await self.write(Part("user", user), Part("assistant", assistant), **draft)

    async def texts(self, text, **query):
        found = await self.provider.search(self.scope, Query(text, **query))
        return [hit.text for hit in found.hits]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def settings(tmp_path):
    return ProviderSettings(state_root=tmp_path.resolve() / "state", embedding_model="")


@pytest.fixture(scope="session")
def model():
    name = ProviderSettings().embedding_model
    fetch_model(name)
    return name


@pytest.fixture
def project_of():
    return Project


@pytest.fixture
async def project(settings):
    async with Provider(settings) as provider:
        yield Project(provider)


@pytest.fixture
async def project_with_meaning(settings, model, monkeypatch):
    monkeypatch.setattr(ModelFiles, "load", _load_once)
    async with Provider(settings.model_copy(update={"embedding_model": model})) as provider:
        await provider.embed_all()  # This loads the model, for which a search waits only briefly.
        yield Project(provider)


@pytest.fixture
def honcho():
    with StandInHoncho(workspaces=["dsh"], key="made-up-" + "k7" * 12) as server:
        yield server


@pytest.fixture
def honcho_settings(honcho, tmp_path):
    """Make the settings of one machine that uses `honcho`, with short waits."""

    def make(machine="state", **changes):
        usual = {
            "state_root": tmp_path.resolve() / machine,
            "embedding_model": "",
            "base_url": honcho.url,
            "workspace_id": "dsh",
            "user_peer_id": "user",
            "late_commit_ms": 300,
            "drain_timeout_ms": 0,
            "search_timeout_ms": 8000,
        }
        return ProviderSettings(**usual | changes)

    return make


@pytest.fixture
def connect(honcho, honcho_settings):
    """`async with connect(machine, **settings) as project` opens a provider on `honcho`."""
    environ = {"HONCHO_API_KEY": honcho.key}

    @asynccontextmanager
    async def opened(machine="state", *, background=True, environ=environ, **changes):
        settings = honcho_settings(machine, **changes)
        async with Provider(settings, environ=environ, background=background) as provider:
            yield Project(provider)

    return opened


@pytest.fixture
def until():
    """`await until(check)` returns once `check()`, plain or async, is true."""

    async def wait(check):
        async with asyncio.timeout(30):
            while not (await result if asyncio.iscoroutine(result := check()) else result):
                await asyncio.sleep(0.01)

    return wait


@pytest.fixture
async def laptop(connect):
    async with connect("laptop", background=False) as project:
        yield project


@pytest.fixture
async def desktop(connect):
    async with connect("desktop", background=False) as project:
        yield project
