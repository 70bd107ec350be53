"""`uv run nox` runs lint, types and tests. `uv run nox --list` shows the other sessions."""

import os
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"  # `uv run` has made the locked environment.
nox.options.sessions = ["lint", "types", "tests"]

PACKAGES = sorted(Path("packages").iterdir())
OLDEST_DSH = "deepseek-harness-sdk==0.1.0rc7"

# Each of these sessions runs one module of `evaluation`, with any arguments after `--`.
EVALUATIONS = {
    "evaluate": ("gates", "Run the memory and artifact gates. See docs/evaluation.md."),
    "evaluate-live": ("live evaluate", "Provision a real Honcho and run the memory cases on it."),
    "resume-live": ("live resume", "Run the live cases again, writing nothing to Honcho."),
    "cleanup-live": ("live cleanup", "Delete what the live sessions provisioned."),
    "live-artifact": ("live artifact", "Take an artifact from a kernel to a real Honcho and back."),
    "faults": ("faults", "Count the turns that crashes and outages lose or repeat."),
    "bench": ("bench", "Measure the quality and speed of search. See docs/performance.md."),
    "bench-delivery": ("delivery", "Time delivery to Honcho, and the mirror."),
    "bench-artifacts": ("artifacts", "Time recording, finding and resolving artifacts."),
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
    session.run("mypy")
    session.run("mypy", "--platform", "win32", "--cache-dir", ".mypy_cache/win32")


@nox.session
def tests(session: nox.Session) -> None:
    """Run every test. Arguments after `--` go to pytest."""
    session.run("pytest", "-q", "--numprocesses", "3", "--dist", "worksteal", *session.posargs)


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
    session.install(OLDEST_DSH, *editable, "pytest", "pytest-timeout", "psutil")
    session.run("pytest", "-q", "-m", "core", "tests/dsh", *session.posargs)


def add_evaluation(name: str, command: str, description: str) -> None:
    def run(session: nox.Session) -> None:
        session.run("python", "-m", *f"evaluation.{command}".split(), *session.posargs)

    run.__doc__ = description
    nox.session(run, name=name)


for name, (command, description) in EVALUATIONS.items():
    add_evaluation(name, command, description)
