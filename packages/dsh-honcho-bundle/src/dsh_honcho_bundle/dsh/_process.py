"""Runs a worker process: sets up its pipes, sends its heartbeat, and makes sure that it exits."""

import faulthandler
import os
import sys
from typing import NoReturn

import anyio

from dsh_agent_memory import TURN_EVENTS
from dsh_honcho import DshHonchoError, Json, Memory
from dsh_honcho_bundle import OpenMemory, open_memory
from dsh_honcho_bundle.dsh._wire import Wire
from dsh_honcho_bundle.dsh._worker import Worker

HEARTBEAT_TIMEOUT_SECONDS = 10.0
"""How long the bridge lets a worker be silent before it replaces it."""
HARD_STOP_SECONDS = 20.0
"""How long a worker may be stuck, or go on after DSH has closed its input."""


def main(provider: Memory | None = None) -> NoReturn:
    """Run the mode that the command line names: `describe CONFIG` or `serve CONFIG`."""
    mode, config = sys.argv[1:]
    # The protocol uses duplicates of stdin and stdout, so that no library or child process can read
    # from it or write to it.
    wire = Wire(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)

    def postpone_hard_stop() -> None:
        # This timer needs no interpreter lock, so it ends a worker that is stuck in C code too.
        faulthandler.dump_traceback_later(HARD_STOP_SECONDS, file=nowhere, exit=True)

    async def send_heartbeats() -> None:
        while True:
            postpone_hard_stop()
            wire.send({"alive": HEARTBEAT_TIMEOUT_SECONDS})
            await anyio.sleep(min(HEARTBEAT_TIMEOUT_SECONDS, HARD_STOP_SECONDS) / 4)

    async def run() -> None:
        async with open_memory(config, provider=provider, background=mode == "serve") as memory:
            if mode == "describe":
                wire.send(_describe(memory))
                return
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(send_heartbeats)
                await Worker(memory, wire).serve()
                tasks.cancel_scope.cancel()
            postpone_hard_stop()

    postpone_hard_stop()
    try:
        anyio.run(run)
    except DshHonchoError as error:
        wire.send({"fatal": str(error)})
        os._exit(1)
    # Everything is closed. A normal exit would still wait for abandoned threads.
    os._exit(0)


def _describe(memory: OpenMemory) -> Json:
    """Return the events, switches and tools that the bridge registers with DSH."""
    switches = memory.config.agent_memory
    return {
        "events": TURN_EVENTS,
        "capture": switches.capture != "off",
        "recallTimeoutMs": None if switches.recall == "off" else switches.recall_timeout_ms,
        "tools": [
            {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema(),
                "timeoutMs": round(tool.timeout * 1000),
            }
            for tool in memory.tools
        ],
    }
