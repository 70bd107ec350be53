"""What this distribution promises alone. `nox -s install-alone` runs these on its wheel."""

import asyncio
import re
from importlib import import_module
from importlib.metadata import files
from pathlib import Path
from pkgutil import walk_packages

import dsh_honcho_bundle as package
from dsh_honcho_bundle import open_memory

FOLDER = Path(package.__file__).parent


def test_its_exports_are_those_in_all():
    public = {name: getattr(package, name) for name in [*dir(package), *package.__all__]}
    ours = {n for n, v in public.items() if getattr(v, "__module__", "").startswith("dsh_")}
    assert ours <= set(package.__all__)


def test_it_ships_types_and_licence():
    assert (FOLDER / "py.typed").is_file()
    assert "LICENSE" in {file.name for file in files("dsh-honcho-bundle")}


def test_it_imports_its_five_siblings():
    source = "".join(file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (dsh_\w+)", source, re.MULTILINE))
    assert imported == {
        "dsh_agent_memory",
        "dsh_artifact_memory",
        "dsh_honcho",
        "dsh_honcho_bundle",
        "dsh_honcho_launcher",  # It is in the same wheel.
        "dsh_honcho_sdk",
        "dsh_tool_memory",
    }


def test_the_command_finds_what_python_captured(cli, config_file):
    async def capture():
        async with open_memory(config_file()) as memory:
            session = memory.session("monday", project="billing")
            await session.capture(user="Staging is on 5433.", assistant="OK.")

    asyncio.run(capture())
    assert "Staging is on 5433." in cli("search", "staging", "--project", "billing").stdout


def test_it_installs_the_bridge_that_it_ships(cli, home):
    cli("install", "--dsh-home", home / "dsh")
    (patch,) = (home / "dsh").rglob("*.yml")
    (loader,) = (home / "dsh").rglob("*.mjs")
    assert loader.name in patch.read_text(encoding="utf-8")
    assert "bridge.mjs" in loader.read_text(encoding="utf-8")
    assert (FOLDER / "dsh" / "bridge.mjs").is_file()


def test_it_ships_the_files_of_the_viewer():
    names = ("templates/page.html", "static/style.css", "locales/zh.toml", "sample.toml")
    assert all((FOLDER / "ui" / name).is_file() for name in names)


def test_every_module_loads_with_the_declared_dependencies():
    names = [module.name for module in walk_packages(package.__path__, "dsh_honcho_bundle.")]
    assert [import_module(name) for name in names if not name.endswith("__main__")]
