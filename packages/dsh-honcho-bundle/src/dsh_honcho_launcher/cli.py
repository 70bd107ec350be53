"""The entry point of `dsh-honcho`. It lists the commands, and imports only the one that is run."""

import gc
import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_group

from dsh_honcho_launcher import start_quickly
from dsh_honcho_launcher.options import ConfigFile, examples, pass_config_down
from dsh_honcho_launcher.plain_help import use_plain_help

SECTIONS = {
    "Everyday commands": {
        "ui": (".ui", "Read, search and correct memory in your browser."),
        "search": (".reading", "Search memories, best match first."),
        "list": (".reading", "List memories, newest first, including replaced ones."),
        "sessions": (".browsing", "List a project's sessions, newest first."),
        "show": (".browsing", "Show a session in order, or one memory, in full."),
        "record": (".writing", "Remember a note, in your own words."),
        "correct": (".writing", "Correct a memory."),
        "rules": (".rules", "List, add and remove the rules that open each session."),
        "forget": (".forgetting", "Erase memories for good, here and on your other machines."),
        "recall": (".recall", "Show the memories that the model would get with a prompt."),
        "status": (".reading", "Show the settings in effect and the health of memory."),
    },
    "Setup": {
        "demo": (".demo", "Watch real DSH remember a fact from one session to the next."),
        "install": (".install", "Add memory to your DSH."),
        "uninstall": (".install", "Take memory out of your DSH, and keep the data."),
        "doctor": (".doctor", "Check the whole setup, and suggest a fix for each problem."),
        "mcp": (
            "dsh_honcho_launcher.mcp",
            "Serve the memory tools to Claude Code, Codex or Cursor.",
        ),
    },
    "History and files": {
        "projects": (".projects", "List your projects, link a folder to one, or name one."),
        "import": (
            ".importing",
            "Remember past sessions of DSH and other agents, notes, or an export.",
        ),
        "export": (".exporting", "Print a project's memories as JSON Lines, which `import` reads."),
        "artifacts": (".artifacts", "Keep files byte for byte, and get them back."),
    },
    "Honcho": {
        "sync": (".honcho", "Fetch this project's memories from Honcho, and finish indexing."),
        "flush": (".honcho", "Send every project's pending deliveries to Honcho now."),
        "outbox": (".honcho", "List and retry the deliveries that have not reached Honcho."),
    },
    "Peer identities": {
        "list-peers": (".peers", "List the peers in the local store and in Honcho."),
        "sweep": (".peers", "Find memories under stray peer ids, and fold aliases."),
        "events": (".peers", "Show the latest identity events, oldest first."),
    },
}
"""The sections of `--help`, with each command's module and the first line of its own help."""

COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


def load_command(name: str) -> Any:
    """Import the module that defines the command `name`, and return the command."""
    module = import_module(COMMANDS[name][0], "dsh_honcho_bundle.cli")
    module.commands.rich_markup_mode = None
    command = get_group(module.commands).commands[name]
    use_plain_help(command)
    return command


class _LazyGroup(TyperGroup):
    """Imports a command only to run it. Help, completion and suggestions use placeholders."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, (_, summary) in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), COMMANDS[name][1]) for name in section])


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    rich_markup_mode=None,  # Importing rich would double the time that help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # It is slow to import, and help does not need it.

        print(f"dsh-honcho {version('dsh-honcho-bundle')}")
        raise typer.Exit


@app.callback(
    epilog=examples("demo", "install --capture --recall", 'search "which database did we pick?"')
)
def _root(
    context: typer.Context,
    config_file: ConfigFile = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Cross-session memory for DeepSeek Harness (DSH)."""
    pass_config_down(context, config_file)


def main() -> None:
    """Run the command line. A failure is shown as a cause and a next step, not as a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    start_quickly()
    try:
        app(prog_name="dsh-honcho")
    except Exception as error:  # noqa: BLE001
        from dsh_honcho_bundle.cli._output import say_error  # The command has loaded the bundle.

        say_error(error)
        sys.exit(1)
    finally:
        gc.freeze()  # This saves a last garbage collection over every module at exit.
