"""The real DSH runtime with a scripted model, for the demo and for tests. It needs no key."""

import json
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import requires
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

from dsh_honcho import ConfigError, Json

if TYPE_CHECKING:
    from deepseek_harness import DeepSeekHarness  # type: ignore[import-untyped]

NO_SESSION = ""

# These would send telemetry, the session log or searches to DeepSeek.
ONLINE_ROWS = (
    "session-log-deepseek",
    "plugin-package-inventory-deepseek",
    "tool-web",
    "web-search-deepseek",
    "web-deepseek-api",
    "web-fetch-http",
)


@dataclass(frozen=True, slots=True)
class Reply:
    """One step of the model."""

    text: str = ""
    reasoning: str = ""
    call: tuple[str, Json] | None = None
    """A tool's name and arguments."""
    cut_off: bool = False
    """Whether the model runs out of tokens."""
    status: int = 200
    after: threading.Event | None = None
    """If given, the model does not answer until this is set."""


class ScriptedModel:
    """A model on loopback that follows one script for each session, then says "Noted."."""

    def __init__(self) -> None:
        self.requests: defaultdict[str, list[Json]] = defaultdict(list)
        """What DSH sent, by session id. Requests for digests are under `NO_SESSION`."""
        self._scripts: defaultdict[str, deque[Reply]] = defaultdict(deque)
        requests, scripts = self.requests, self._scripts

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                session = self.headers.get("x-deepseek-harness-session-id", NO_SESSION)
                body = self.rfile.read(int(self.headers["content-length"]))
                requests[session].append(json.loads(body))
                reply = scripts[session].popleft() if scripts[session] else Reply("Noted.")
                if reply.after:
                    reply.after.wait()
                stream = _anthropic if self.path.endswith("/messages") else _openai
                with suppress(ConnectionError):  # The turn was cancelled.
                    self.send_response(reply.status)
                    self.send_header("content-type", "text/event-stream")
                    self.end_headers()
                    self.wfile.write(stream(reply).encode("utf-8"))

            def log_message(self, format: str, *args: object) -> None:
                """Keep requests off stderr."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def script(self, session: str, *replies: Reply) -> None:
        """Queue the next steps of `session`."""
        self._scripts[session].extend(replies)

    def received(self, session: str) -> list[str]:
        """Return the texts of the user-role messages in the last request of `session`."""
        texts = []
        for message in self.requests[session][-1]["messages"]:
            if message["role"] == "user":
                content = message["content"]
                blocks = [{"text": content}] if isinstance(content, str) else content
                texts += [block["text"] for block in blocks if "text" in block]
        return texts


def _anthropic(reply: Reply) -> str:
    blocks: list[Json] = []
    if reply.reasoning:
        blocks.append({"type": "thinking", "thinking": reply.reasoning})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    if reply.call:
        name, arguments = reply.call
        blocks.append({"type": "tool_use", "id": uuid4().hex, "name": name, "input": arguments})
    usage = {"input_tokens": 1, "output_tokens": 1}
    events: list[Json] = [{"type": "message_start", "message": {"usage": usage}}]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    reason = "max_tokens" if reply.cut_off else "tool_use" if reply.call else "end_turn"
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage})
    events.append({"type": "message_stop"})
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _openai(reply: Reply) -> str:
    delta: Json = {"content": reply.text, "reasoning_content": reply.reasoning}
    if reply.call:
        function = {"name": reply.call[0], "arguments": json.dumps(reply.call[1])}
        call = {"index": 0, "id": uuid4().hex, "type": "function", "function": function}
        delta["tool_calls"] = [call]
    reason = "length" if reply.cut_off else "tool_calls" if reply.call else "stop"
    chunk = {"choices": [{"delta": delta, "finish_reason": reason}]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def _missing_runtime() -> ConfigError:
    """Build the error for a missing DSH runtime.

    It suggests installing into this environment, which leaves the user's PATH unchanged.
    """
    steps = "It exists for Linux with glibc, macOS 14 or later, and Windows on x64."
    for requirement in requires("dsh-honcho-bundle") or ():
        if requirement.startswith("deepseek-harness-sdk"):  # hatch_build.py may have left it out.
            pinned = requirement.partition(";")[0].strip()
            steps += f' Run `uv pip install --python "{sys.executable}" {pinned}`, and try again.'
    cause = "The demo needs its own copy of the DSH runtime, which is not installed."
    return ConfigError("dsh_missing", cause, steps)


@contextmanager
def offline_dsh(
    model: ScriptedModel,
    *,
    home: Path,
    cwd: Path,
    rows: Sequence[Json],
    env: Mapping[str, str] = {},
    **options: Any,
) -> Iterator["DeepSeekHarness"]:
    """Run DSH in `cwd` with the plugins `rows`, talking to `model` and to nothing else.

    DSH keeps its files in `home`. `options` go to `DeepSeekHarness`.
    """
    try:
        from deepseek_harness import DeepSeekHarness
    except ImportError:
        raise _missing_runtime() from None
    if "cordis" not in options:  # DSH 0.1.0 takes a whole plugin list, and no patches.
        home.mkdir(parents=True, exist_ok=True)
        patch = home / "offline.patch.json"
        disabled = [{"id": row, "disabled": True} for row in ONLINE_ROWS]
        patch.write_text(json.dumps([*disabled, {"insert": rows}]), encoding="utf-8")
        options = {"dsh_home": str(home), "patches": (str(patch),), **options}
    with DeepSeekHarness(
        cwd=str(cwd),
        base_url=model.url,
        api_key="unused",
        env={
            "DSH_TELEMETRY_DISABLED": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            **env,
        },
        **options,
    ) as dsh:
        yield dsh
