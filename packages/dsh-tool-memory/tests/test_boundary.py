"""What this distribution promises alone. `nox -s install-alone` runs these on its wheel."""

import asyncio
import re
from importlib.metadata import files
from pathlib import Path

import dsh_tool_memory as package
from dsh_honcho import Caller, Scope
from dsh_honcho.testing import FakeMemory
from dsh_tool_memory import ToolMemory, ToolSettings

FOLDER = Path(package.__file__).parent


def test_its_exports_are_those_in_all():
    public = {name: getattr(package, name) for name in [*dir(package), *package.__all__]}
    ours = {n for n, v in public.items() if getattr(v, "__module__", "").startswith("dsh_")}
    assert ours <= set(package.__all__)


def test_it_ships_types_and_licence():
    assert (FOLDER / "py.typed").is_file()
    assert "LICENSE" in {file.name for file in files("dsh-tool-memory")}


def test_it_imports_no_sibling_but_the_contract():
    source = "".join(file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (dsh_\w+)", source, re.MULTILINE))
    assert imported == {"dsh_honcho", "dsh_tool_memory"}


def test_a_recorded_note_is_found():
    tools = {tool.name: tool for tool in ToolMemory(FakeMemory(), ToolSettings()).tools}
    caller = Caller(Scope("dsh", "user", "billing"), "monday")
    asyncio.run(tools["memory_record"].call(caller, {"note": "Staging is on 5433."}))
    found = asyncio.run(tools["memory_search"].call(caller, {"query": "staging"}))
    assert [item["text"] for item in found["items"]] == ["Staging is on 5433."]
