"""The manual: its examples run, its links resolve, and it lists every error code.

A Python example must print the text of each `# Prints: text` comment in it.
"""

import ast
import asyncio
import hashlib
import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from dsh_honcho import name_key
from dsh_honcho_bundle import load_config, open_memory
from dsh_honcho_sdk.testing import StandInHoncho

ROOT = Path(__file__).parents[1]
MANUAL = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(?:uv run )?dsh-honcho (.*)", re.MULTILINE)

CONFIG = """
[provider]
workspaceId = "acme"
userPeerId = "ada"
projectId = "billing"
stateRoot = '{home}/state'
embeddingModel = ""
baseURL = "{honcho}"
apiKeyEnv = ""
workspaceAutoCreate = true
searchTimeoutMs = 8000
drainTimeoutMs = 10000

[agentMemory]
capture = "completed-root-turns"
recall = "first-root-step"
recallTimeoutMs = 30000

[artifactMemory]
enabled = true
recordTool = true
resolveTool = true
artifactRoot = '{home}/artifacts'
rlmArtifactRoot = '{home}/rlm'
"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    found = FENCE.findall(page.read_text(encoding="utf-8"))
    return [code for language, code in found if language in languages]


def examples(language):
    return [
        pytest.param(code, id=f"{name_of(page)}-{number}")
        for page in sorted(MANUAL)
        for number, code in enumerate(blocks(page, language), 1)
    ]


def commands(page):
    lines = COMMAND.findall("".join(blocks(page, "sh", "console")))
    return [shlex.split(line, comments=True) for line in lines]


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def run(*arguments):
    """Run the installed command, as a shell would with `> FILE`, and return its output."""
    if ">" in arguments:
        return write(Path(arguments[-1]), run(*arguments[:-2]))
    program = shutil.which("dsh-honcho", path=Path(sys.executable).parent)
    done = subprocess.run(
        [program, *arguments], input="", capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, f"{arguments}\n{done.stdout}{done.stderr}"
    return done.stdout


async def call(name, arguments):
    """Call a tool, as the kernel of the session `monday` would."""
    async with open_memory(background=False) as memory:
        return await memory.session("monday").call(name, arguments)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home and working folder, with every feature switched on and one file to record."""
    home = tmp_path.resolve()
    write(home / "rlm/sessions/monday/exports/churn.parquet", "PAR1")
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("DSH_HONCHO_CONFIG", str(home / "config.toml"))
    with StandInHoncho() as honcho:
        write(home / "config.toml", CONFIG.format(home=home, honcho=honcho.url))
        yield home


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs(code, home, capsys):
    if "import pytest" in code:
        write(home / "test_example.py", code)
        subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", "not trio"], check=True)
        return
    kernel = {
        "dsh_tools": SimpleNamespace(call=call),
        "hashlib": hashlib,
        "query_and_parameters": b"SELECT 1",
    }
    result = eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), kernel)
    if inspect.iscoroutine(result):
        asyncio.run(result)
    printed = capsys.readouterr().out
    assert [line for line in re.findall(r"# Prints: (.*)", code) if line not in printed] == []


@pytest.mark.parametrize("code", examples("toml"))
def test_a_configuration_example_is_valid(code, tmp_path):
    if "mcp_servers" not in tomllib.loads(code):  # That example configures Codex.
        write(tmp_path / "config.toml", code)
        assert load_config(tmp_path / "config.toml").model_fields_set


@pytest.mark.parametrize("page", sorted(filter(commands, MANUAL)), ids=name_of)
def test_the_commands_of_a_page_succeed_in_order(page, home):
    header = {"type": "session", "version": 4, "id": "past", "cwd": str(home)}
    write(home / ".dsh/sessions/past/session.v4.jsonl", json.dumps(header) + "\n")
    write(home / ".claude/projects/past/past.jsonl", '{"type": "summary", "leafUuid": "1"}\n')
    write(home / ".codex/sessions/past.jsonl", '{"type": "session_meta", "payload": {}}\n')
    write(home / "NOTES.md", "- Invoices are in Postgres.\n")
    for arguments in commands(page):
        match arguments:
            case ["demo" | "mcp" | "ui", *_]:  # These are slow, and tested elsewhere.
                arguments.append("--help")
            case ["doctor", *_]:
                run("install")
            case ["forget", source_id, *_] | ["correct", *_, "--supersedes", source_id]:
                row = {"project": "billing", "session": "past", "role": "note", "text": "Old."}
                row |= {"created_at": "2026-03-05", "source_id": source_id}
                write(home / "old.jsonl", json.dumps(row))
                run("import", "old.jsonl")
                arguments += ["--yes"] * (arguments[0] == "forget")
        run(*arguments)


async def test_a_project_comes_back_from_the_backup_that_operations_describes(home):
    config = home / "config.toml"
    write(config, re.sub("baseURL.*", "", config.read_text(encoding="utf-8")))
    card = {"title": "Churn", "summary": "By cohort.", "source": "lake", "source_version": "1"}
    card |= {"source_path": "churn.parquet", "query_fingerprint": "0" * 64}
    await call("memory_artifact_record", card)
    await call("memory_record", {"note": "Churn is counted monthly."})
    folder = home / "artifacts/projects" / name_key("billing")
    run("export", ">", "billing.jsonl")
    shutil.copytree(folder, home / "backup")

    for root in ("state", "artifacts", "rlm"):
        shutil.rmtree(home / root)
    shutil.copytree(home / "backup", folder)
    run("import", "billing.jsonl")

    items = (await call("memory_search", {"query": "churn"}))["items"]
    found = {item["kind"]: item for item in items}
    assert found["note"]["text"] == "Churn is counted monthly."
    experiment = {"experiment_id": found["experiment-card"]["experiment_id"]}
    assert Path((await call("memory_artifact_resolve", experiment))["path"]).read_bytes() == b"PAR1"


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_somewhere():
    broken = []
    for page in (*MANUAL, *ROOT.glob("examples/**/*.md")):
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {path}#{anchor}")
    assert broken == []


def test_package_readmes_have_no_links_that_would_break_on_an_index():
    for page in ROOT.glob("packages/*/README.md"):
        assert re.findall(r"\]\((?!https:)[^)]*\)", prose(page)) == []
        named = re.findall(r"`(docs/[^`]+)`", prose(page))
        assert named
        assert [name for name in named if not (ROOT / name).is_file()] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"({name_of(page)})" not in readme
    ] == []


def test_the_modules_that_the_architecture_names_exist():
    paths = [path.as_posix() for path in ROOT.glob("packages/*/src/**/*")]
    names = re.findall(r"`([\w/]+\.(?:py|mjs))`", prose(ROOT / "docs/architecture.md"))
    assert "_provider.py" in names
    assert [name for name in names if not any(path.endswith(f"/{name}") for path in paths)] == []


def strings(nodes):
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def test_troubleshooting_lists_the_codes_of_the_source():
    sources = ROOT.glob("packages/*/src/**/*.py")
    nodes = [node for file in sources for node in ast.walk(ast.parse(file.read_bytes()))]
    raised, prefixes = set(), {""}
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name), args=arguments):
                if re.fullmatch(r"\w+Error|Bad\w+|_refusal|_?set_aside", name):
                    raised |= strings(arguments[:3])
                    if arguments and isinstance(arguments[0], ast.JoinedStr):
                        prefixes |= strings(arguments[0].values[:1])  # As in f"artifact_{state}".
            case ast.Assign(targets=[ast.Name("EXPLANATIONS")], value=ast.Dict(keys=keys)):
                raised |= strings(keys)
    raised = set(filter(re.compile("[a-z0-9_]+").fullmatch, raised))
    cells = re.findall(r"^\| `([^|]*)` \|", prose(ROOT / "docs/troubleshooting.md"), re.MULTILINE)
    listed = {code for cell in cells for code in cell.split("`, `") if code.isidentifier()}

    assert {"invalid_config", "honcho_timeout", "unsafe_source", "exhausted"} <= raised
    assert raised - listed == set()
    assert listed - {prefix + text for text in strings(nodes) for prefix in prefixes} == set()
