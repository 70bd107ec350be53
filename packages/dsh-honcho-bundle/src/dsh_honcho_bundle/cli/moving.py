"""Commands that move history in and out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_honcho_bundle.cli._options import AsJson, ConfigFile, Project, examples

if TYPE_CHECKING:
    from dsh_honcho_bundle._session import Session
    from dsh_honcho_sdk import Provider

commands = typer.Typer()


@commands.command(
    "import", epilog=examples("import ~/.dsh", "import --dry-run notes.jsonl", "import - < a.jsonl")
)
def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            readable=False,  # One that cannot be read is reported, and the others are imported.
            help="A DSH home, a session log, a JSON Lines file, or - for standard input.",
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and write nothing.")
    ] = False,
    upload: Annotated[
        bool, typer.Option("--upload", help="Also send what these files hold to Honcho.")
    ] = False,
    project: Annotated[
        str | None,
        typer.Option(
            "--project",
            metavar="ID",
            help="The project of rows that name none, and of logs that name no folder.",
        ),
    ] = None,
    into: Annotated[
        str | None,
        typer.Option(
            "--into", metavar="ID", help="Put everything in this project, whatever it names."
        ),
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Remember past DSH sessions, or rows of JSON Lines.

    Each row and session goes to its own project. Repeating it adds nothing. A bad row is reported
    by line and makes the command fail, and the good rows are kept.
    """
    from dsh_honcho_bundle.cli import _import

    _import.import_(config, paths, project, into, dry_run=dry_run, upload=upload, as_json=as_json)


@commands.command(epilog=examples("export > memory.jsonl", "export --project billing"))
def export(
    project: Project = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
    config: ConfigFile = None,
) -> None:
    """Print all of a project's memories as JSON Lines, which `import` reads.

    If the store is damaged, it prints what can be read, says what is missing, and fails.
    """
    import json

    from dsh_honcho import Record
    from dsh_honcho_bundle._config import load_config
    from dsh_honcho_bundle._rows import to_row, tombstone_row
    from dsh_honcho_bundle.cli._output import say, warn
    from dsh_honcho_bundle.cli._project import in_project

    async def work(provider: "Provider", session: "Session") -> None:
        scope, count = session.caller.scope, 0
        async for row in provider.archive.export(scope.workspace, scope.project):
            fields = to_row(row) if isinstance(row, Record) else tombstone_row(row)
            say(json.dumps(fields, ensure_ascii=False))
            count += isinstance(row, Record)
        if not provider.has_local_copy:
            warn("note: With localStore = false, memories are in Honcho, which export leaves out.")
        elif not count:
            warn(f"note: {scope.project} has no memories.")

    in_project(load_config(config), project, work)
