"""Upgrade from the last release to the last commit, as a user would, while real DSH is running.

The release writes the configuration, DSH's patch file and the store. Every turn from before, during
and after the upgrade must then be stored exactly once, and DSH must recall without a new `install`.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import tomlkit
from install_alone import BUNDLE, ENVIRONMENT, PROJECTS, find_pythons, run

from dsh_honcho_bundle.dsh.offline import ScriptedModel, offline_dsh
from dsh_honcho_sdk.testing import StandInHoncho

RELEASE = "068b3c2"
FACT = "We deploy billing with `make ship`."
QUESTION = "How do we deploy billing?"
WAIT_SECONDS = 90


@dataclass
class User:
    """One user's home folder, with a repository of dsh-honcho that is at the release."""

    home: Path
    model: ScriptedModel
    command: Path = field(init=False)
    prompts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.origin, self.clone = self.home / "origin", self.home / "clone"
        self.project, self.tools = self.home / "billing", self.home / "tools"
        self.command, self.config = self.home / "bin" / "dsh-honcho", self.home / "config.toml"
        self.variables = {
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "DSH_HONCHO_CONFIG": str(self.config),
            "CLAUDE_CONFIG_DIR": str(self.home / ".claude"),
            "CODEX_HOME": str(self.home / ".codex"),
            "XDG_DATA_HOME": str(self.home / "data"),
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(self.home / "data"),
            "HF_HUB_OFFLINE": "1",
        }
        self.project.mkdir(parents=True)
        run("git", "init", "--bare", "--initial-branch=main", self.origin)
        self.publish(RELEASE)
        run("git", "clone", self.origin, self.clone)

    def publish(self, commit: str) -> None:
        run("git", "push", "--no-verify", self.origin, f"{commit}:refs/heads/main")

    def uv(self, *arguments: str, cwd: Path | None = None) -> None:
        folders = {"UV_TOOL_DIR": str(self.tools), "UV_TOOL_BIN_DIR": str(self.home / "bin")}
        run("uv", *arguments, cwd=cwd or self.home, UV_COMPILE_BYTECODE="0", **folders)

    def cli(self, *arguments: str) -> str:
        return run(self.command, *arguments, cwd=self.project, **self.variables)

    @contextmanager
    def dsh(self) -> Iterator:
        """Start a DSH that knows of memory only from the patch file in its home."""
        home = self.home / ".dsh"
        with offline_dsh(self.model, home=home, cwd=self.project, rows=[], env=self.variables) as d:
            yield d

    def say(self, dsh, prompt: str) -> list[str]:
        """Run a turn in a new session, and return the texts that the model received."""
        self.prompts.append(prompt)
        session = f"{self.home.name}-{len(self.prompts)}"
        dsh.run(prompt, session_id=session)
        return self.model.received(session)

    def kill_workers(self) -> None:
        """Kill the workers of the DSH processes that this script started for this user."""
        workers = [
            process
            for process in psutil.Process().children(recursive=True)
            if is_worker(process, self.home)
        ]
        assert workers, "no worker is running"
        for worker in workers:
            worker.kill()

    def wait_until_stored(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            rows = map(json.loads, self.cli("export").splitlines())
            stored = sorted(row["text"] for row in rows if row["role"] == "user")
            if stored == sorted(self.prompts):
                return
            assert time.monotonic() < deadline, f"said {self.prompts}, but stored {stored}"
            time.sleep(0.5)

    def check_recall(self, dsh) -> None:
        # A recall that takes too long is skipped by design, so a busy machine gets more tries.
        tries = (self.say(dsh, f"{QUESTION} ({len(self.prompts)})") for _ in range(10))
        assert any(FACT in text for texts in tries for text in texts), "nothing was recalled"


def is_worker(process: psutil.Process, home: Path) -> bool:
    try:
        *_, mode, config = process.cmdline()
    except (psutil.Error, ValueError):
        return False
    return mode == "serve" and Path(config).is_relative_to(home)


def upgrade_under_dsh(user: User, upgrade) -> None:
    user.cli("install", "--capture", "--recall")
    with user.dsh() as busy:
        user.say(busy, FACT)
        user.wait_until_stored()
        with user.dsh() as idle:  # Its worker has not opened the store when that is migrated.
            user.publish("HEAD")
            upgrade()
            user.say(busy, "The old worker runs on replaced files.")
            user.cli("rules", "list")  # Only the new version has this command.
            user.say(busy, "The old worker writes to a migrated store.")
            user.say(idle, "The old worker cannot open a migrated store.")
        user.wait_until_stored()
        user.kill_workers()
        user.say(busy, "The old bridge starts a new worker.")
        user.wait_until_stored()
        user.check_recall(busy)
    with user.dsh() as restarted:
        user.check_recall(restarted)
    user.wait_until_stored()


def check_tool(user: User) -> None:
    """Check that the tool is complete by itself, and brings nothing else."""
    demo = subprocess.run(
        [user.command, "demo"],
        env=ENVIRONMENT | user.variables,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert f'uv pip install --python "{user.tools}' in demo.stderr, demo.stderr
    assert [file.stem for file in user.command.parent.iterdir()] == ["dsh-honcho"]
    installed = {
        folder.name.partition("-")[0].replace("_", "-"): folder
        for folder in user.tools.glob(f"{BUNDLE}/*/**/site-packages/*.dist-info")
    }
    assert not installed.keys() & {"deepseek-harness-sdk", "pytest", "nox"}
    for name in PROJECTS:  # A package from an index has no such file.
        source = json.loads((installed[name] / "direct_url.json").read_text(encoding="utf-8"))
        assert source["url"].startswith(user.home.as_uri()), f"{name} came from {source['url']}"
        assert not source.get("dir_info", {}).get("editable"), f"{name} needs the clone"


def run_from_a_clone(user: User, pythons: list[str]) -> None:
    """Follow the release's README. This user has Honcho too, which must get each turn once."""

    def upgrade() -> None:
        run("git", "pull", cwd=user.clone)
        user.uv("sync", "--no-dev", cwd=user.clone)

    user.uv("sync", "--no-dev", "--python", pythons[0], cwd=user.clone)
    user.command = user.clone / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "dsh-honcho"
    with StandInHoncho(["team"]) as honcho:
        provider = {
            "baseURL": honcho.url,
            "apiKeyEnv": "",
            "workspaceId": "team",
            "userPeerId": "u",
        }
        user.config.write_text(tomlkit.dumps({"provider": provider}), encoding="utf-8")
        upgrade_under_dsh(user, upgrade)
        user.cli("flush")
        sent = [message["content"] for message in honcho.messages() if message["peer_id"] == "u"]
    assert sorted(sent) == sorted(user.prompts), f"said {user.prompts}, but Honcho has {sent}"


def tool_from_a_clone(user: User, pythons: list[str]) -> None:
    """Check only the installation. To DSH, this tool is the same as one from git."""
    user.uv("tool", "install", "--python", pythons[0], f"./packages/{BUNDLE}", cwd=user.clone)
    user.cli("install")
    user.publish("HEAD")
    run("git", "pull", cwd=user.clone)
    user.uv("tool", "upgrade", "--reinstall", BUNDLE)
    user.clone.rename(user.home / "moved")
    user.cli("rules", "list")
    check_tool(user)


def tool_from_git(user: User, pythons: list[str]) -> None:
    """Upgrade the tool, and then move it to the newest Python."""
    url = f"git+{user.origin.as_uri()}#subdirectory=packages/{BUNDLE}"
    user.uv("tool", "install", "--python", pythons[0], url)
    upgrade_under_dsh(user, lambda: user.uv("tool", "upgrade", "--reinstall", BUNDLE))
    check_tool(user)

    user.cli("install")  # The release's row names a folder that is specific to one Python.
    with user.dsh() as running:
        user.uv("tool", "upgrade", "--python", pythons[-1], BUNDLE)
        user.kill_workers()
        user.say(running, "The worker restarts on another Python.")
        user.wait_until_stored()
    with user.dsh() as restarted:
        user.check_recall(restarted)
    user.wait_until_stored()


def main() -> None:
    try:
        run("git", "merge-base", "--is-ancestor", RELEASE, "HEAD")
    except subprocess.CalledProcessError:
        print(f"Skipped: the released commit, {RELEASE}, is not in this clone's history.")
        return
    pythons = list(find_pythons().values())
    checks = [tool_from_git, tool_from_a_clone, run_from_a_clone]
    chosen = [check for check in checks if check.__name__ in sys.argv[1:]] or checks
    with TemporaryDirectory(prefix="dsh-honcho-upgrade-") as temporary, ScriptedModel() as model:

        def passes(check) -> bool:
            started, outcome = time.monotonic(), "passed"
            try:
                check(User(Path(temporary).resolve() / check.__name__, model), pythons)
            except subprocess.CalledProcessError as error:
                outcome = f"FAILED: {error}\n{error.stdout}{error.stderr}"
            except AssertionError as error:
                outcome = f"FAILED: {error}"
            print(f"{time.monotonic() - started:4.0f} s  {check.__name__}: {outcome}", flush=True)
            return outcome == "passed"

        with ThreadPoolExecutor() as pool:
            sys.exit(not all(list(pool.map(passes, chosen))))


if __name__ == "__main__":
    main()
