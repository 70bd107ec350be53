"""`uv run nox` runs lint, types and tests. `uv run nox --list` shows the other sessions."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import nox

nox.options.default_venv_backend = "none"  # `uv run` has made the locked environment.
nox.options.sessions = ["lint", "types", "tests"]

PACKAGES = sorted((Path(__file__).parent / "packages").iterdir())
OLDEST_DSH = "0.1.0rc7"

# Each of these sessions runs one module of `evaluation`, with any arguments after `--`.
EVALUATIONS = {
    "evaluate": ("gates", "Run the memory and artifact gates. See docs/evaluation.md."),
    "evaluate-live": ("live evaluate", "Provision a real Honcho and run the memory cases on it."),
    "resume-live": ("live resume", "Run the live cases again, writing nothing to Honcho."),
    "cleanup-live": ("live cleanup", "Delete what the live sessions provisioned."),
    "live-artifact": ("live artifact", "Take an artifact from a kernel to a real Honcho and back."),
    "faults": ("faults", "Count the turns that crashes and outages lose or repeat."),
    "bench": ("bench", "Measure the quality and speed of search. See docs/performance.md."),
    "bench-sessions": ("sessions", "Score recall on real sessions. See docs/performance.md."),
    "bench-digests": ("sessions.digesting", "The same, with digests by your own DSH and key."),
    "bench-interfaces": ("costs.interfaces", "Time the commands and the MCP server."),
    "bench-viewer": ("costs.viewer", "Time the pages of the viewer."),
    "bench-delivery": ("costs.delivery", "Time delivery to Honcho, and the mirror."),
    "bench-artifacts": ("costs.artifacts", "Time recording, finding and resolving artifacts."),
    "bench-redaction": ("redaction", "List what is redacted in a folder. See docs/redaction.md."),
}


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and which package may import which."""
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-cache")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with strict mypy, for this platform and for Windows."""
    platforms = [(), ("--platform", "win32", "--cache-dir", ".mypy_cache/win32")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda options: session.run("mypy", *options), platforms))


@nox.session
def tests(session: nox.Session) -> None:
    """Run every test. Arguments after `--` go to pytest."""
    # The tests start hundreds of processes. With PYTHONDONTWRITEBYTECODE set, as it is in many
    # containers, each of them would compile the source again.
    sources = [package / "src" for package in PACKAGES]
    session.run("python", "-m", "compileall", "-q", "evaluation", *sources)
    session.run(
        *("pytest", "-q", "--numprocesses", "3", "--dist", "worksteal"),
        "--hypothesis-profile=ci",  # It has no time limits, which a busy machine would miss.
        *session.posargs,
        env={"OPENBLAS_NUM_THREADS": "1"},  # The tests already keep every core busy.
    )


@nox.session
def browser(session: nox.Session) -> None:
    """Use the viewer in Chromium, which must be on PATH."""
    with_playwright = ("uv", "run", "--group", "browser")
    tests = sorted(Path("tests/browser").glob("test_*.py"))  # pytest ignores that folder.
    session.run(*with_playwright, "pytest", "-q", *tests, *session.posargs, external=True)


@nox.session
def e2e(session: nox.Session) -> None:
    """Run the contract and two machines against a real Honcho. See docs/honcho.md."""
    if os.environ.get("HONCHO_LIVE_TEST") != "1":
        session.skip("set HONCHO_LIVE_TEST=1")
    session.run("pytest", "-q", "tests/live", *session.posargs)


@nox.session(name="older-dsh", venv_backend="uv")
def older_dsh(session: nox.Session) -> None:
    """Run the core tests in the oldest supported DSH."""
    editable = [f"--editable={package}" for package in PACKAGES]
    dsh = f"deepseek-harness-sdk=={OLDEST_DSH}"
    session.install(dsh, *editable, "pytest", "pytest-timeout", "psutil")
    session.run("pytest", "-q", "-m", "core", "tests/dsh", *session.posargs)


@nox.session(name="install-alone")
def install_alone(session: nox.Session) -> None:
    """Test each wheel alone in a clean environment, then the demo. `-- --help` lists options."""
    session.run("python", "scripts/install_alone.py", *session.posargs)


@nox.session
def upgrade(session: nox.Session) -> None:
    """Upgrade a tool and a clone from the last release, while DSH is running."""
    session.run("python", "scripts/upgrade.py", *session.posargs)


@nox.session(venv_backend="uv")
def secrets(session: nox.Session) -> None:
    """Scan the tracked files and the wheels for secrets, with MongoDB's Kingfisher."""
    session.install("kingfisher-bin==2.14.0")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        tracked = session.run("git", "ls-files", "-z", silent=True, external=True)
        for name in tracked.split("\0")[:-1]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, folder / name)
        session.run("uv", "build", "-q", "--all-packages", "-o", folder / "dist", external=True)
        for wheel in list(folder.glob("dist/*.whl")):
            shutil.unpack_archive(wheel, wheel.with_suffix(""), "zip")
        offline = ["--no-validate", "--no-update-check"]  # Or it would try out what it finds.
        session.run("kingfisher", "scan", *offline, "--redact", folder)


def add_evaluation(name: str, command: str, description: str) -> None:
    def run(session: nox.Session) -> None:
        if command.startswith("live "):
            missing = run_path("evaluation/live/variables.py")["missing"]
            if unset := missing(command.removeprefix("live "), os.environ):
                session.skip(f"set {', '.join(unset)}")
        session.run("python", "-m", *f"evaluation.{command}".split(), *session.posargs)

    run.__doc__ = description
    nox.session(run, name=name)


for name, (command, description) in EVALUATIONS.items():
    add_evaluation(name, command, description)
