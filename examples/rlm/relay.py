"""Start an IPython kernel, and relay between it and plugin.mjs in JSON lines.

`{"code"}` comes in and `{"ok", "output"}` goes out. In between, each `dsh_tools.call` sends
`{"call"}` and waits for the tool's result.
"""

import json
import os
import secrets
import signal
import sys
import threading
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

from jupyter_client import BlockingKernelClient, launch_kernel, write_connection_file

# A call travels as a request for input, the one way in which a running cell asks its client.
DSH_TOOLS = """
class dsh_tools:
    @staticmethod
    async def call(name, arguments=None):
        import json
        return json.loads(input(json.dumps({"name": name, "arguments": arguments or {}})))
"""


def run_cell(client: BlockingKernelClient, code: str) -> dict[str, object]:
    output = []

    def collect(message):
        content = message["content"]
        match message["msg_type"]:
            case "stream":
                output.append(content["text"])
            case "execute_result":
                output.append(content["data"]["text/plain"])
            case "error":
                output.append(f"{content['ename']}: {content['evalue']}")

    def forward(request):
        prompt = request["content"]["prompt"]
        if not prompt.startswith('{"name": '):  # A plain `input()`, and nobody is there to type.
            return client.input("\x04")
        print(json.dumps({"call": json.loads(prompt)}), flush=True)
        return client.input(sys.stdin.readline())

    reply = client.execute_interactive(
        code, output_hook=collect, stdin_hook=forward, stop_on_error=False
    )
    return {"ok": reply["content"]["status"] == "ok", "output": "".join(output)}


def serve(private: Path) -> None:
    connection, _ = write_connection_file(
        str(private / "kernel.json"),
        key=secrets.token_hex().encode(),
        **({} if os.name == "nt" else {"transport": "ipc", "ip": str(private / "socket")}),
    )
    kernel = launch_kernel(
        [sys.executable, "-I", "-m", "ipykernel_launcher", "-f", connection],
        env={**os.environ, "IPYTHONDIR": str(private)},  # Not the user's profile and history.
        stdout=DEVNULL,
    )

    def follow_kernel():
        kernel.wait()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_kernel, daemon=True).start()
    try:
        client = BlockingKernelClient(connection_file=connection)
        client.load_connection_file()
        client.start_channels(hb=False)
        client.wait_for_ready()
        run_cell(client, DSH_TOOLS)
        for line in sys.stdin:
            print(json.dumps(run_cell(client, json.loads(line)["code"])), flush=True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `follow_kernel` must not abort cleanup.
        kernel.kill()


if __name__ == "__main__":
    sys.stdin.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        serve(Path(folder))
