"""`dsh-honcho demo`: one DSH process is told a fact, and the next one knows it."""

import asyncio
import json
import sys
import textwrap
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import tomlkit
import typer

from dsh_honcho import Filter, UnavailableError
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._memory import OpenMemory
from dsh_honcho_bundle.cli._memory_checks import check_memory
from dsh_honcho_bundle.cli._output import say
from dsh_honcho_bundle.cli.ui import run_viewer
from dsh_honcho_bundle.dsh import plugin_row
from dsh_honcho_bundle.dsh.offline import NO_SESSION, Reply, ScriptedModel, offline_dsh
from dsh_honcho_bundle.ui.sample import create_sample
from dsh_honcho_launcher.options import examples
from dsh_honcho_sdk import Provider, ProviderSettings, fetch_model
from dsh_honcho_sdk.admin import readable_text

commands = typer.Typer()

_FACT = "We deploy billing with `make ship`, and never on a Friday."
_LATER_PROMPT = "How do we deploy billing?"
_REPLY = (
    "Understood. `make ship` builds the image, runs the migrations and then restarts the billing "
    "workers one at a time. A failed migration can take hours to undo, so I will not start a "
    "deployment just before the weekend."
)
_DIGEST = {
    "status": "Went over how billing is deployed. Nothing is open.",
    "items": [
        {
            "kind": "fact",
            "text": "Billing is deployed with `make ship`, which also runs the migrations.",
            "turns": [1],
        }
    ],
}
_DIGEST_SECONDS = 60


@commands.command(epilog=examples("demo", "demo --ui"))
def demo(
    ui: Annotated[
        bool, typer.Option("--ui", help="Open the viewer on sample data instead. It needs no DSH.")
    ] = False,
    no_open: Annotated[
        bool, typer.Option("--no-open", help="With --ui, only print the URL.")
    ] = False,
) -> None:
    """Watch real DSH remember a fact from one session to the next.

    It runs in a temporary folder with a scripted model, and needs no key.
    """
    if no_open and not ui:
        raise typer.BadParameter("it needs --ui.", param_hint="--no-open")
    if ui:
        _view_sample(open_browser=not no_open)
    else:
        _remember_in_dsh()


def _view_sample(*, open_browser: bool) -> None:
    with TemporaryDirectory(prefix="dsh-honcho-demo-", ignore_cleanup_errors=True) as temporary:
        root = Path(temporary).resolve()
        config = asyncio.run(create_sample(root))
        print("This is sample data. It is deleted when the viewer stops.", file=sys.stderr)
        run_viewer(config, partial(check_memory, config, root), open_browser=open_browser)


def _remember_in_dsh() -> None:
    try:
        fetch_model(ProviderSettings.model_validate({}).embedding_model)
    except UnavailableError as error:
        print(f"{error.cause} The demo goes on, searching by words.\n", file=sys.stderr)
    with (
        TemporaryDirectory(prefix="dsh-honcho-demo-", ignore_cleanup_errors=True) as temporary,
        ScriptedModel() as model,
    ):
        root = Path(temporary).resolve()
        project = root / "billing"
        project.mkdir()
        config = _write_config(root)
        model.script("first", Reply(_REPLY))
        model.script(NO_SESSION, Reply(json.dumps(_DIGEST)))
        with offline_dsh(model, home=root / "dsh", cwd=project, rows=[plugin_row(config)]) as dsh:
            say("Two real DSH processes run one after the other in a temporary folder.")
            say("Their model is a script on loopback, and DSH's telemetry is off.")
            _show("In the first process, you say:", _FACT)
            dsh.run(_FACT, session_id="first")
        with offline_dsh(model, home=root / "dsh", cwd=project, rows=[plugin_row(config)]) as dsh:
            _show(
                "The second process asks for a digest of that session (optional: `install "
                "--digest`).\nThe scripted model gives a fixed reply, which is checked and stored:",
                asyncio.run(_wait_for_digest(config, project)),
            )
            _show("In the second process, you say:", _LATER_PROMPT)
            dsh.run(_LATER_PROMPT, session_id="second")
        blocks = [text for text in model.received("second") if "make ship" in text]
    if not blocks:
        raise UnavailableError(
            "demo_failed", "The second model did not receive the fact.", "Run `dsh-honcho doctor`."
        )
    _show("Ahead of that question, the second model receives:", blocks[0])
    say("\nTo give your own DSH this memory, run `dsh-honcho install`.")


async def _wait_for_digest(config: Path, project: Path) -> str:
    async with Provider(load_config(config).provider, background=False) as provider:
        scope = OpenMemory(load_config(config), provider).session("demo", cwd=project).caller.scope
        deadline = time.monotonic() + _DIGEST_SECONDS
        while not (records := await provider.history(scope, Filter(role="digest"))):
            if time.monotonic() > deadline:
                raise UnavailableError(
                    "demo_failed", "No digest was stored.", "Run `dsh-honcho doctor`."
                )
            await asyncio.sleep(0.1)
    return "\n".join(f"{each.item.kind}: {readable_text(each)}" for each in records if each.item)


def _write_config(root: Path) -> Path:
    config = root / "config.toml"
    settings = {
        "provider": {"stateRoot": str(root / "memory")},
        "agentMemory": {
            "capture": "completed-root-turns",
            "recall": "first-root-step",
            # The script prompts at once, when the worker may still be starting on a busy machine.
            "recallTimeoutMs": 30_000,
            "digest": True,
            "digestRetryMs": 500,  # This also makes the worker poll for idle sessions sooner.
        },
    }
    config.write_text(tomlkit.dumps(settings), encoding="utf-8")
    return config


def _show(heading: str, text: str) -> None:
    say(f"\n{heading}\n{textwrap.indent(text, '    ')}")
