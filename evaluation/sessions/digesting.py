"""Has your own DSH digest the real sessions, and then scores recall with those digests.

It sends the histories in FOLDER to DSH's default model, and spends your tokens: about 4,000 for a
typical session. Your own memory is neither read nor changed. Other options go to the scoring.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit
from deepseek_harness import DeepSeekHarness

from dsh_agent_memory import keep_turn
from dsh_honcho import InputError, Json, Scope
from dsh_honcho_bundle import open_memory
from dsh_honcho_bundle.dsh import PLUGIN_ID, plugin_row
from dsh_honcho_sdk import fetch_model
from dsh_honcho_sdk.admin import Admin
from evaluation.bench.synthetic import MODEL
from evaluation.sessions.__main__ import main as score
from evaluation.sessions.projects import HELD_OUT, TUNING, load
from evaluation.sessions.specstory import Turn

_PROJECT = "replayed"
_STALLED_SECONDS = 1800


def digest_history(
    turns: Sequence[Turn], target: Path, *, model: str, budget: int, **dsh_options: Any
) -> Json:
    """Write the digest rows of `turns` to `target`, and return the figures of `status`.

    `model` is our embedding model, and `dsh_options` go to `DeepSeekHarness`.
    """
    with TemporaryDirectory() as temporary:
        root = Path(temporary).resolve()
        config, patch = root / "config.toml", root / "patch.json"
        settings = {
            "provider": {"stateRoot": str(root / "state"), "embeddingModel": model},
            "agentMemory": {
                "digest": True,
                "digestHistory": True,
                "digestDailyTokens": budget,
                "digestQuietMs": 0,
                "digestRetryMs": 2000,
            },
        }
        config.write_text(tomlkit.dumps(settings), encoding="utf-8")
        # If memory is installed in this DSH, the scratch store takes its place.
        row = plugin_row(config) | {"id": f"{PLUGIN_ID}-benchmark"}
        rows = [{"id": PLUGIN_ID, "disabled": True}, {"insert": [row]}]
        patch.write_text(json.dumps(rows), encoding="utf-8")
        env = {"DSH_TELEMETRY_DISABLED": "1"}
        with DeepSeekHarness(cwd=str(root), patches=(str(patch),), env=env, **dsh_options):
            figures = asyncio.run(_import_in_order(turns, config))
        program = Path(sys.executable).with_name("dsh-honcho")
        exported = subprocess.check_output(
            [program, "--config", config, "export", "--project", _PROJECT]
        )
    lines = exported.splitlines(keepends=True)
    target.write_bytes(b"".join(each for each in lines if json.loads(each).get("role") == "digest"))
    return figures


async def _import_in_order(turns: Sequence[Turn], config: Path) -> Json:
    """Import a session only when the one before is digested, so that no digest sees its future."""
    figures: Json = {}
    async with open_memory(config, environ={}, background=False) as memory:
        admin = Admin(memory.provider)
        for session, its_turns in groupby(turns, lambda turn: turn.session):
            caller = memory.session(session, project=_PROJECT).caller
            intake = admin.start_import(lambda *_: None)
            for turn in its_turns:
                texts = turn.user, turn.assistant
                with suppress(InputError):  # Capture, too, skips what is not to be remembered.
                    await keep_turn(intake.add, caller, *texts, str(turn.number), turn.created_at)
            await intake.finish()
            figures = await _wait_until_digested(admin, caller.scope)
    return figures


async def _wait_until_digested(admin: Admin, scope: Scope) -> Json:
    deadline = time.monotonic() + _STALLED_SECONDS
    while True:
        status = await admin.provider.status(scope)
        if status.details["digest_sessions_failed"] or "digestDailyTokens" in str(status.next_step):
            raise SystemExit(
                f"Stopped by {status.last_error_code or '--budget'}. See docs/digests.md."
            )
        if not status.details["digest_sessions_waiting"]:
            return status.details
        if time.monotonic() > deadline:
            raise SystemExit("DSH has stopped digesting.")
        await asyncio.sleep(0.1)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("python -m evaluation.sessions.digesting", description=__doc__)
    add, names = parser.add_argument, (*TUNING, *HELD_OUT)
    add("folder", type=Path, metavar="FOLDER")
    add("digests", type=Path, metavar="DIR", help="for the digests; a project it has is skipped")
    add("--projects", nargs="+", choices=names, default=HELD_OUT, help="default: the held-out ones")
    add("--budget", type=int, default=2_000_000, help="the most tokens to spend on one project")
    add("--dsh-home", type=Path, default=os.environ.get("DSH_HOME") or "~/.dsh", metavar="DIR")
    add("--dsh-bin", metavar="FILE", help="your dsh program; default: the one in this environment")
    options, for_scoring = parser.parse_known_args(arguments)
    # Loading checks each history against its labels, before any token is spent.
    projects = [load(options.folder / name) for name in options.projects]
    options.digests.mkdir(parents=True, exist_ok=True)
    fetch_model(MODEL)
    for project in projects:
        if not (target := options.digests / f"{project.name}.jsonl").exists():
            print(f"Digesting {project.name}: {len(project.turns)} turns.", file=sys.stderr)
            figures = digest_history(
                project.turns,
                target,
                model=MODEL,
                budget=options.budget,
                dsh_home=str(options.dsh_home.expanduser()),
                dsh_bin=options.dsh_bin,
            )
            done, tokens = figures["digest_sessions_done"], figures["digest_tokens_total"]
            print(f"{project.name}: {done:,} sessions cost {tokens:,} tokens.", flush=True)
    chosen = ["--projects", *options.projects]
    score([str(options.folder), "--digests", str(options.digests), *chosen, *for_scoring])


if __name__ == "__main__":
    main(sys.argv[1:])
