"""No test reads or changes the user's own configuration, memory or histories."""

import functools
import gc
import os

import pytest

from dsh_honcho_sdk._search.model_files import ModelFiles


def pytest_configure():
    gc.set_threshold(50_000)  # With Python's default, much of a run goes on collecting garbage.


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """The cache folder stays, so that the embedding model is fetched once."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("DSH_", "HONCHO_", "GIT_DIR")):
                patch.delenv(name)
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        for name in ("DSH_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("DSH_TELEMETRY_DISABLED", "1")
        patch.setenv("NODE_COMPILE_CACHE", str(home / "node"))  # DSH starts sooner.
        yield


@pytest.fixture(scope="module")
def one_loaded_model():
    """Load the embedding model once for a module's providers, not once for each of them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ModelFiles, "load", functools.cache(ModelFiles.load))
        yield


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
