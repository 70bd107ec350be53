"""The `export` command."""

import json
from enum import StrEnum
from typing import Annotated, cast

import typer

from dsh_honcho import Filter, Json, Record
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._rows import to_row, to_shared_row, tombstone_row
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._admin import in_project
from dsh_honcho_bundle.cli._options import Before, OnlySession
from dsh_honcho_bundle.cli._output import counted, counted_memories, note, say
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk.admin import Admin, ExportRole, Selection

commands = typer.Typer()

_Role = StrEnum("_Role", ["user", "assistant", "note", "correction", "digest", "rule"])
_SHARED_ROLES: list[ExportRole] = ["note", "correction", "rule"]


@commands.command(
    epilog=examples(
        "export > memory.jsonl",
        "export --share > team.jsonl",
        "export --session s-5d41402a --role user --role assistant",
    )
)
def export(
    session: OnlySession = None,
    before: Before = None,
    roles: Annotated[
        list[_Role] | None,
        typer.Option(
            "--role",
            help="Only this kind of memory. It can be repeated. `rule` gives the project's rules, "
            "without the prompts in which you stated them.",
        ),
    ] = None,
    share: Annotated[
        bool,
        typer.Option(
            "--share",
            help="Leave out your peer id, so that the rows belong to whoever imports them. "
            "Without --role, it gives notes, corrections and rules, and no conversations.",
        ),
    ] = False,
    project: Project = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
    config_file: ConfigFile = None,
) -> None:
    """Print a project's memories as JSON Lines, which `import` reads.

    A whole export also says what was forgotten, and importing it erases that. A filtered one erases
    nothing. If the store is damaged, a whole export prints what can be read, says what is missing,
    and fails.
    """
    only = [cast("ExportRole", role.value) for role in roles or ()] or _SHARED_ROLES * share
    is_partial = session is not None or before is not None or bool(only)

    async def work(admin: Admin, cli: Session) -> None:
        scope, count = cli.caller.scope, 0
        if is_partial:
            id_ = None if session is None else await admin.overview.find_session(scope, session)
            where = Filter(until=before, session=id_)
            selection = await admin.select(scope, where, only, own_only=share)
            for record in selection.records:
                _say_row(to_shared_row(record) if share else to_row(record))
            _note_left_out(selection)
            count = len(selection.records)
        else:
            async for row in admin.export(scope.project):
                _say_row(to_row(row) if isinstance(row, Record) else tombstone_row(row))
                count += isinstance(row, Record)
        if not admin.provider.has_local_copy:
            note("With localStore = false, memories are in Honcho, which export leaves out.")
        elif not count:
            note(f"{scope.project} has no {'such ' if is_partial else ''}memories.")

    in_project(load_config(config_file), project, work)


def _say_row(row: Json) -> None:
    say(json.dumps(row, ensure_ascii=False))


def _note_left_out(selection: Selection) -> None:
    if selection.outdated:
        note(
            f"Left out {counted_memories(selection.outdated)} whose replacement or removal the "
            "filter does not select. With --role, add `--role correction` to keep corrected notes."
        )
    if selection.unsupported:
        note(
            f"Left out {counted(selection.unsupported, 'digest item')}, which cannot be imported "
            "without the turns that they cite."
        )
