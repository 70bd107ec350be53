"""What this distribution promises alone. `nox -s install-alone` runs these on its wheel."""

import asyncio
import re
from importlib.metadata import files
from importlib.util import find_spec
from pathlib import Path

import pytest

import dsh_honcho_sdk as package
from dsh_honcho import Draft, Part, Query, Scope
from dsh_honcho_sdk import Provider, ProviderSettings
from dsh_honcho_sdk.admin import Admin

FOLDER = Path(package.__file__).parent
NOTE = "Invoices are stored in Postgres."


def test_its_exports_are_those_in_all():
    public = {name: getattr(package, name) for name in [*dir(package), *package.__all__]}
    ours = {n for n, v in public.items() if getattr(v, "__module__", "").startswith("dsh_")}
    assert ours - {"__getattr__"} <= set(package.__all__)


def test_it_ships_types_and_licence():
    assert (FOLDER / "py.typed").is_file()
    assert "LICENSE" in {file.name for file in files("dsh-honcho-sdk")}


def test_it_imports_no_sibling_but_the_contract():
    source = "".join(file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (dsh_\w+)", source, re.MULTILINE))
    assert imported == {"dsh_honcho", "dsh_honcho_sdk"}


def write_and_search(settings, query, environ=None):
    scope = Scope("dsh", "user", "billing")

    async def run():
        async with Provider(settings, environ=environ or {}) as provider:
            await provider.write(Draft(scope, "monday", (Part("note", NOTE),)))
            if settings.base_url:
                await Admin(provider).deliveries.flush()
            return [hit.text for hit in (await provider.search(scope, Query(query))).hits]

    return asyncio.run(run())


def test_the_defaults_work_with_or_without_the_embedding_stack(tmp_path):
    settings = ProviderSettings(state_root=tmp_path.resolve() / "state")
    assert write_and_search(settings, "invoice") == [NOTE]


def test_a_note_reaches_honcho_and_is_found_there(honcho, honcho_settings):
    settings = honcho_settings(local_store=False)
    assert write_and_search(settings, "invoices", {"HONCHO_API_KEY": honcho.key}) == [NOTE]


@pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the embeddings extra")
def test_the_embedding_stack_finds_by_meaning(settings, model):
    settings = settings.model_copy(update={"embedding_model": model})
    assert write_and_search(settings, "which database holds customer bills?") == [NOTE]
