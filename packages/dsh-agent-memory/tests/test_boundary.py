"""What this distribution promises alone. `nox -s install-alone` runs these on its wheel."""

import asyncio
import re
from importlib.metadata import files
from pathlib import Path

import dsh_agent_memory as package
from dsh_agent_memory import AgentMemory, AgentMemorySettings
from dsh_honcho import Caller, Scope
from dsh_honcho.testing import FakeMemory

FOLDER = Path(package.__file__).parent


def test_its_exports_are_those_in_all():
    public = {name: getattr(package, name) for name in [*dir(package), *package.__all__]}
    ours = {n for n, v in public.items() if getattr(v, "__module__", "").startswith("dsh_")}
    assert ours <= set(package.__all__)


def test_it_ships_types_and_licence():
    assert (FOLDER / "py.typed").is_file()
    assert "LICENSE" in {file.name for file in files("dsh-agent-memory")}


def test_it_imports_no_sibling_but_the_contract():
    source = "".join(file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (dsh_\w+)", source, re.MULTILINE))
    assert imported == {"dsh_agent_memory", "dsh_honcho"}


def test_a_captured_turn_is_recalled_in_the_next_session():
    settings = AgentMemorySettings(
        capture="completed-root-turns", recall="first-root-step", recall_timeout_ms=60_000
    )
    agent, scope = AgentMemory(FakeMemory(), settings), Scope("dsh", "user", "billing")

    async def two_sessions():
        await agent.capture(Caller(scope, "monday"), user="Staging is on 5433.", assistant="OK.")
        return await agent.recall(Caller(scope, "friday"), "Which port is staging on?")

    assert "Staging is on 5433." in asyncio.run(two_sessions())
