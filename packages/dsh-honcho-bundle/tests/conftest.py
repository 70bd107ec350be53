"""A home of its own for each test, and the installed command."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsh_honcho_launcher.cli import app
from dsh_honcho_sdk._search.model_files import ModelFiles

_load, _loaded = ModelFiles.load, {}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Move every folder that belongs to the user, and start in an empty project."""
    home = tmp_path / "home"
    (home / "project").mkdir(parents=True)
    for name in list(os.environ):
        if name.startswith(("DSH_", "CLAUDE_", "CODEX_", "HONCHO_", "XDG_", "GIT_", "NO_COLOR")):
            monkeypatch.delenv(name)
    folders = {
        "HOME": home,
        "USERPROFILE": home,
        "XDG_CONFIG_HOME": home / "config",
        "XDG_DATA_HOME": home / "data",
        "XDG_CACHE_HOME": home / "cache",
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": home / "data",
        "HF_HOME": home / "cache" / "huggingface",
    }
    for name, folder in folders.items():
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("DSH_TELEMETRY_DISABLED", "1")
    monkeypatch.chdir(home / "project")
    return home


@pytest.fixture(autouse=True)
def _one_loaded_model(monkeypatch):
    """Load the embedding model once in this process, although each test has its own cache."""

    def load(files):
        if files.weights not in _loaded:
            _loaded[files.weights] = _load(files)
        return _loaded[files.weights]

    monkeypatch.setattr(ModelFiles, "load", load)


@pytest.fixture
def config_file(home):
    """Write a configuration that searches by words, with capture and recall on unless `off`.

    Its deadlines are the longest allowed, so that a busy machine changes no result.
    """

    def write(provider="", tables="", off=False):
        drain = "" if "drainTimeoutMs" in provider else "drainTimeoutMs = 10000\n"
        switches = 'capture = "completed-root-turns"\nrecall = "first-root-step"\n'
        file = home / "config.toml"
        file.write_text(
            f"[provider]\nstateRoot = '{home / 'state'}'\nembeddingModel = ''\n"
            f"searchTimeoutMs = 8000\n{drain}{provider}\n"
            f"[agentMemory]\nrecallTimeoutMs = 60000\n{'' if off else switches}{tables}",
            encoding="utf-8",
        )
        return file

    return write


class Runner:
    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


class InlineCli(Runner):
    """Runs a command in this process, to set up or inspect state without the cost of a start."""

    def __call__(self, *arguments, input=""):
        arguments, stdout, stderr = list(map(str, arguments)), io.StringIO(), io.StringIO()
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as stdin,
            pytest.MonkeyPatch.context() as patch,
            ThreadPoolExecutor() as pool,  # A command starts an event loop, and so may its test.
        ):
            stdin.write(input)
            stdin.seek(0)
            for name, stream in {"stdin": stdin, "stdout": stdout, "stderr": stderr}.items():
                patch.setattr(sys, name, stream)
            with pytest.raises(SystemExit) as exited:
                pool.submit(app, arguments, prog_name="dsh-honcho").result()
        assert exited.value.code == 0, stderr.getvalue()
        return subprocess.CompletedProcess(arguments, 0, stdout.getvalue(), stderr.getvalue())


class Cli(Runner):
    """Runs the installed `dsh-honcho`. The command that a test is about goes through this."""

    inline = InlineCli()
    executable = shutil.which("dsh-honcho", path=sysconfig.get_path("scripts"))

    def __call__(self, *arguments, status=0, input="", env=None, cwd=None):
        done = subprocess.run(
            [self.executable, *map(str, arguments)],
            input=input,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def on_terminal(self, *arguments, typed="", env=None):
        """Give all that the command writes to a terminal."""
        pty = pytest.importorskip("pty")
        ours, theirs = pty.openpty()
        environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", **(env or {})}
        command = [self.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            os.write(ours, typed.encode())
            output = b""
            with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
                while chunk := os.read(ours, 4096):
                    output += chunk
        os.close(ours)
        return output.decode()


@pytest.fixture
def cli(config_file, monkeypatch):
    """The command, reading the file that `config_file` writes."""
    monkeypatch.setenv("DSH_HONCHO_CONFIG", str(config_file()))
    return Cli()
