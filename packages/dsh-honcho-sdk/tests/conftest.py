import pytest

from dsh_honcho import Draft, Part, Query, Scope
from dsh_honcho_sdk import Provider, ProviderSettings, fetch_model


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
async def project_with_meaning(settings, model):
    async with Provider(settings.model_copy(update={"embedding_model": model})) as provider:
        yield Project(provider)
