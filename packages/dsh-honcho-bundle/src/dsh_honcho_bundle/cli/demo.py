"""`dsh-honcho demo`: one DSH process is told a fact, and the next one knows it."""

import sys
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit
import typer

from dsh_honcho import UnavailableError
from dsh_honcho_bundle.dsh import plugin_row
from dsh_honcho_bundle.dsh.offline import ScriptedModel, offline_dsh
from dsh_honcho_launcher.options import examples
from dsh_honcho_sdk import ProviderSettings, fetch_model

commands = typer.Typer()

_FACT = "We deploy billing with `make ship`, and never on a Friday."
_LATER_PROMPT = "How do we deploy billing?"


@commands.command(epilog=examples("demo"))
def demo() -> None:
    """Watch real DSH remember a fact from one session to the next.

    It runs in a temporary folder with a scripted model, and needs no key.
    """
    try:
        fetch_model(ProviderSettings.model_validate({}).embedding_model)
    except UnavailableError as error:
        print(f"{error.cause} The demo goes on, searching by words.\n", file=sys.stderr)
    print("Two real DSH processes run one after the other in a temporary folder.")
    print("Their model is a script on loopback, and DSH's telemetry is off.")
    with (
        TemporaryDirectory(prefix="dsh-honcho-demo-", ignore_cleanup_errors=True) as temporary,
        ScriptedModel() as model,
    ):
        root = Path(temporary).resolve()
        project = root / "billing"
        project.mkdir()
        rows = [plugin_row(_write_config(root))]
        for session, prompt in (("first", _FACT), ("second", _LATER_PROMPT)):
            with offline_dsh(model, home=root / "dsh", cwd=project, rows=rows) as dsh:
                _show(f"In the {session} process, you say:", prompt)
                dsh.run(prompt, session_id=session)
        blocks = [text for text in model.received("second") if _FACT in text]
    if not blocks:
        raise UnavailableError(
            "demo_failed", "The second model did not receive the fact.", "Run `dsh-honcho doctor`."
        )
    _show("Ahead of that question, the second model receives:", blocks[0])
    print("\nTo give your own DSH this memory, run `dsh-honcho install`.")


def _write_config(root: Path) -> Path:
    config = root / "config.toml"
    settings = {
        "provider": {"stateRoot": str(root / "memory")},
        "agentMemory": {
            "capture": "completed-root-turns",
            "recall": "first-root-step",
            # Nobody types as fast as a script: on a busy machine the worker is still starting.
            "recallTimeoutMs": 30_000,
        },
    }
    config.write_text(tomlkit.dumps(settings), encoding="utf-8")
    return config


def _show(heading: str, text: str) -> None:
    print(f"\n{heading}\n{textwrap.indent(text, '    ')}", flush=True)
