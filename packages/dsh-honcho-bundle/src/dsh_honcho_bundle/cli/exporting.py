"""The `export` command."""

import json
from typing import Annotated

import typer

from dsh_honcho import Record
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._rows import to_row, tombstone_row
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._admin import in_project
from dsh_honcho_bundle.cli._output import note, say
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk.admin import Admin

commands = typer.Typer()


@commands.command(epilog=examples("export > memory.jsonl", "export --project billing"))
def export(
    project: Project = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
    config_file: ConfigFile = None,
) -> None:
    """Print a project's memories as JSON Lines, which `import` reads.

    If the store is damaged, it prints what can be read, says what is missing, and fails.
    """

    async def work(admin: Admin, session: Session) -> None:
        scope, count = session.caller.scope, 0
        async for row in admin.export(scope.project):
            fields = to_row(row) if isinstance(row, Record) else tombstone_row(row)
            say(json.dumps(fields, ensure_ascii=False))
            count += isinstance(row, Record)
        if not admin.provider.has_local_copy:
            note("With localStore = false, memories are in Honcho, which export leaves out.")
        elif not count:
            note(f"{scope.project} has no memories.")

    in_project(load_config(config_file), project, work)
