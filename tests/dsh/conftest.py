import pytest

from support.dsh import Site


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A site whose one DSH process serves many tests, each in a project of its own."""
    root = tmp_path_factory.mktemp("shared").resolve()
    return Site(root, provider={"exclude": [str(root / "projects" / "client")]})


@pytest.fixture(scope="session")
def dsh(shared):
    # This outlives the home that each test is given, so it needs its own.
    names = ("HOME", "USERPROFILE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
    with shared.dsh(env=dict.fromkeys(names, str(shared.root))) as dsh:
        yield dsh


@pytest.fixture
def project(shared):
    return shared.project()


@pytest.fixture
def site(tmp_path):
    """A site for a test that starts DSH itself."""
    return Site(tmp_path)
