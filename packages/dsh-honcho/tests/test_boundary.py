"""What this distribution promises alone. `nox -s install-alone` runs these on its wheel."""

import asyncio
import re
from importlib.metadata import files
from pathlib import Path

import dsh_honcho as package
from dsh_honcho import Draft, Part, Query, Scope
from dsh_honcho.testing import FakeMemory

FOLDER = Path(package.__file__).parent


def test_its_exports_are_those_in_all():
    public = {name: getattr(package, name) for name in [*dir(package), *package.__all__]}
    ours = {n for n, v in public.items() if getattr(v, "__module__", "").startswith("dsh_")}
    assert ours <= set(package.__all__)


def test_it_ships_types_and_licence():
    assert (FOLDER / "py.typed").is_file()
    assert "LICENSE" in {file.name for file in files("dsh-honcho")}


def test_it_imports_no_sibling():
    source = "".join(file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (dsh_\w+)", source, re.MULTILINE))
    assert imported == {"dsh_honcho"}


def test_what_is_written_is_sanitized_and_kept_in_its_scope():
    memory, billing = FakeMemory(), Scope("dsh", "user", "billing")
    note = Part("note", "Deploy with password='{}' today.".format("a1" * 8))
    asyncio.run(memory.write(Draft(billing, "monday", (note,))))
    (hit,) = asyncio.run(memory.search(billing, Query("deploy"))).hits
    assert hit.text == "Deploy with password='[REDACTED]' today."
    assert not asyncio.run(memory.search(Scope("dsh", "user", "mobile"), Query("deploy"))).hits
