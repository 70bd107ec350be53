"""The real DSH runtime with memory installed, a scripted model, and no Node on PATH."""

import asyncio
import http.client
import json
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

import psutil
import tomlkit

from dsh_honcho import Filter
from dsh_honcho_bundle import open_memory
from dsh_honcho_bundle.dsh import plugin_row
from dsh_honcho_bundle.dsh.offline import NO_SESSION, Reply, ScriptedModel, offline_dsh

__all__ = ["NO_SESSION", "OLD_DSH", "Dsh", "Reply", "Site", "Turn", "is_running", "wait_for"]

OLD_DSH = version("deepseek-harness-sdk").startswith("0.1.0")

_TESTS = Path(__file__).parents[1]

# DSH 0.1.0 has no profiles, so its plugins are listed one by one.
_OLD_PLUGINS = {
    "sdk-jsonrpc-server": {},
    "agent-spine-demo": {"workspaceContext": False},
    "llm-deepseek": {},
    "session-checkpoint-policy": {},
    "subprocess-local": {},
    "bash-local": {},
    "commands": {},
    "tool-call-timeout-policy": {},
}


def wait_for(condition):
    """Give the first true value of `condition()`."""
    deadline, pause = time.monotonic() + 60, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
        pause = min(1.3 * pause, 0.25)  # Some conditions open the store, or start a process.
    return value


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Site:
    """One user's machine under `root`: a configuration, a store, a DSH home and projects."""

    def __init__(self, root, **tables):
        self.root = root.resolve()
        self.state = self.root / "state"
        self.config = self.root / "config.toml"
        self.home = self.root / "dsh"
        self.home.mkdir()
        self.configure(**tables)

    def configure(self, **tables):
        """Write the configuration: capture and recall on, search by words, and then `tables`."""
        settings = {
            "provider": {"stateRoot": str(self.state), "embeddingModel": ""},
            "agentMemory": {
                "capture": "completed-root-turns",
                "recall": "first-root-step",
                "recallTimeoutMs": 20_000,
            },
        }
        for name, table in tables.items():
            settings[name] = settings.get(name, {}) | table
        self.config.write_text(tomlkit.dumps(settings), encoding="utf-8")

    def row(self, script):
        """Give our plugin's row, with a script of tests/dsh in the worker's place."""
        row = plugin_row(self.config)
        row["config"]["command"] = [sys.executable, "-P", str(_TESTS / "dsh" / script)]
        return row

    def project(self, name=None):
        folder = self.root / "projects" / (name or uuid4().hex)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def stored(self, project):
        """Give the `(role, text)` of everything that `project` remembers, sorted."""

        async def read():
            async with open_memory(self.config, background=False) as memory:
                scope = memory.session("reader", cwd=project).caller.scope
                return await memory.provider.history(scope, Filter(), limit=1000)

        return sorted((record.role, record.text) for record in asyncio.run(read()))

    def on_disk(self, text):
        """Tell whether any file of the store holds `text`."""
        for path in self.state.rglob("*"):
            with suppress(FileNotFoundError):  # A running worker's temporary files come and go.
                if path.is_file() and text.encode() in path.read_bytes():
                    return True
        return False

    @contextmanager
    def dsh(self, *, cwd=None, rows=None, env=None):
        """Start DSH with `rows`, by default our plugin. On leaving, its workers have exited."""
        port_file = self.root / f"port-{uuid4().hex}"
        driver = {
            "id": "test-driver",
            "name": str(Path(__file__).with_name("driver.mjs")),
            "config": {"portFile": str(port_file)},
        }
        rows = [*([plugin_row(self.config)] if rows is None else rows), driver]
        with (
            ScriptedModel() as model,
            offline_dsh(
                model,
                home=self.home,
                cwd=cwd or self.project("start"),
                rows=rows,
                env={"PATH": str(self.root / "no-programs"), **(env or {})},
                **(self._old_options(rows) if OLD_DSH else {}),
            ) as harness,
        ):
            port = wait_for(lambda: port_file.exists() and port_file.read_text(encoding="utf-8"))
            dsh = Dsh(harness, model, int(port))
            try:
                yield dsh
            finally:
                workers = dsh.workers()
        wait_for(lambda: not any(map(is_running, workers)))

    def _old_options(self, rows):
        plugins = _OLD_PLUGINS | {"session-persistence-jsonl": {"root": str(self.home)}}
        base = [
            {"id": name, "name": f"@deepseek-ai/dsh-{name}", "config": config}
            for name, config in plugins.items()
        ]
        file = self.home / "cordis.json"
        file.write_text(json.dumps([*base, *rows]), encoding="utf-8")
        return {"cordis": str(file)}


@dataclass
class Turn:
    """The events that DSH logged for one turn."""

    events: list

    @property
    def end(self):
        return next(e["data"]["reason"]["kind"] for e in self.events if e["type"] == "turn/end")

    @property
    def recalls(self):
        messages = (e["data"] for e in self.events if e["type"] == "user/message")
        return [message for message in messages if message["source"].get("form") == "recall"]

    @property
    def block(self):
        """The recalled text, or nothing."""
        return "".join(part["text"] for message in self.recalls for part in message["content"])

    @property
    def related(self):
        """The part of the block that the search found, without the brief."""
        return self.block.partition("[Related")[2].partition("[Last session")[0]

    @property
    def tool_results(self):
        return json.dumps([e["data"] for e in self.events if e["type"] == "tool/result"])


class Dsh:
    """A running DSH."""

    def __init__(self, harness, model, port):
        self.harness = harness
        self.model = model
        self.process = psutil.Process(harness.client._proc.pid)
        self._port = port

    @property
    def notices(self):
        """What memory has told the user on stderr."""
        lines = list(self.harness.client._stderr_lines)
        return [line for line in lines if line.startswith("dsh-honcho:")]

    def workers(self):
        found = []
        with suppress(psutil.NoSuchProcess):
            for child in self.process.children():
                with suppress(psutil.NoSuchProcess):
                    found += [child] if "serve" in child.cmdline() else []
        return found

    def drive(self, action, session=None, **fields):
        """Run an action of driver.mjs."""
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=90)
        try:
            connection.request("POST", f"/{action}", json.dumps({"id": session, **fields}))
            reply = json.load(connection.getresponse())
        finally:
            connection.close()
        assert "failure" not in reply, reply["failure"]
        return reply["result"]

    def session(self, project):
        """Start a root session in the folder `project`, and give its id."""
        session = uuid4().hex
        self.drive("create", session, cwd=str(project))
        return session

    def say(self, session, text, *replies, source=None, image=None):
        """Run a turn in which the model gives `replies`."""
        self.model.script(session, *replies)
        source = source or {"kind": "user"}
        return Turn(self.drive("say", session, text=text, source=source, image=image))

    def call(self, session, tool, **arguments):
        """Call a tool through DSH, and give DSH's result: `isError`, `value` and `content`."""
        return self.drive("call", session, tool=tool, args=arguments)

    def command(self, session, line="/memory"):
        return self.drive("command", session, line=line)
