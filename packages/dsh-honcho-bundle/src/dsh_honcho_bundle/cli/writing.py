"""The commands that add the user's own words to memory."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dsh_honcho import Draft, InputError, Part, Receipt, short_id
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import note, say, say_json
from dsh_honcho_bundle.cli._project import in_session
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk import Provider
from dsh_tool_memory import describe_receipt

commands = typer.Typer()

_MAX_INPUT_BYTES = 16 * 2**20

Text = Annotated[
    str,
    typer.Argument(
        metavar="TEXT", help="What to remember, or - to read up to 16 MiB of standard input."
    ),
]


@commands.command(epilog=examples('record "Deploys go out on Tuesdays."', "record - < note.txt"))
def record(
    text: Text, project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None
) -> None:
    """Remember a note, in your own words."""
    _report(_write(config_file, project, Part("note", text)), as_json)


@commands.command(epilog=examples('correct "Deploys go out on Mondays." --supersedes 3fa85f64'))
def correct(
    text: Text,
    supersedes: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The memory that is wrong: its id, or the start of it."),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Correct a memory.

    The old one stays in the history, and searches return the correction instead. With no
    --supersedes, the correction outranks older memories on its subject.
    """
    _report(_write(config_file, project, Part("correction", text, supersedes=supersedes)), as_json)


def _write(config_file: Path | None, project: str | None, part: Part) -> Receipt:
    """Store `part`, whose text may be "-" and whose `supersedes` may be the start of an id."""
    text = _read_input() if part.text == "-" else part.text

    async def write(provider: Provider, session: Session) -> Receipt:
        scope, prefix = session.caller.scope, part.supersedes
        replaced = None if prefix is None else await provider.expand_id(scope, prefix)
        whole = Part(part.role, text, supersedes=replaced)
        return await session.memory.write(Draft(scope, session.caller.session, (whole,)))

    return in_session(load_config(config_file), project, write)


def _read_input() -> str:
    content = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)
    if len(content) > _MAX_INPUT_BYTES:
        raise InputError(
            "input_too_large",
            f"Standard input holds more than {_MAX_INPUT_BYTES >> 20} MiB. Nothing was recorded.",
            "Give only the text that should be remembered.",
        )
    return content.decode("utf-8-sig", errors="replace").strip()


def _report(receipt: Receipt, as_json: bool) -> None:
    if as_json:
        say_json(describe_receipt(receipt))
        return
    (kept,) = receipt.records
    replaces = f", replacing {short_id(kept.supersedes)}" if kept.supersedes else ""
    say(f"Recorded {kept.role} {short_id(kept.source_id)} in {kept.scope.project}{replaces}.")
    if receipt.redacted:
        note("A secret was taken out of the text.")
    if receipt.truncated:
        note("The text was cut to the size limit.")
