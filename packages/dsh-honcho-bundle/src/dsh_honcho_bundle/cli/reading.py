"""Commands that show what is remembered."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_honcho_bundle.cli._options import (
    AsJson,
    ConfigFile,
    Limit,
    OnlyRole,
    OnlySession,
    Project,
    RoleName,
    Since,
    Until,
    examples,
)
from dsh_honcho_bundle.cli._output import say, say_json, warn
from dsh_honcho_bundle.cli._tables import say_memories, say_openings

if TYPE_CHECKING:
    from dsh_honcho import Filter, Found, Record
    from dsh_honcho_bundle._session import Session
    from dsh_honcho_sdk import Provider

commands = typer.Typer()


@commands.command(
    epilog=examples('search "which database did we pick?"', "search deploy --since 7d --role user")
)
def search(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Words or a question.")],
    since: Since = None,
    until: Until = None,
    role: OnlyRole = None,
    session: OnlySession = None,
    limit: Limit = 5,
    project: Project = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Find memories, best first."""
    from dsh_honcho import Query
    from dsh_honcho_bundle._config import load_config
    from dsh_honcho_bundle.cli._project import in_project
    from dsh_tool_memory import describe_found

    asked = Query(query, limit, filter=_filter(since, until, role, session))
    found = in_project(
        load_config(config), project, lambda _, us: us.memory.search(us.caller.scope, asked)
    )
    if as_json:
        say_json(describe_found(found, limit))
    elif found.hits:
        say_memories(_shown(found))
    else:
        warn("Nothing found here." if found.remote_error else "Nothing found.")
    if found.remote_error and not as_json:
        warn(
            f"note: Honcho did not answer, so memories may be missing. [{found.remote_error}]\n"
            "`dsh-honcho status` says what to do."
        )


@commands.command(epilog=examples('recall "Add a migration for invoices."'))
def recall(
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="What you would ask.")],
    project: Project = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Show the block that the model would get with a prompt.

    It is shown even while automatic recall is off.
    """
    from dsh_honcho_bundle.cli._recall import preview

    block = preview(config, project, prompt)
    if as_json:
        say_json({"block": block})
    elif block:
        say(block)
    else:
        warn("Nothing relevant: the model would get no block.")


@commands.command("list", epilog=examples("list --since yesterday", "list --role note --json"))
def list_(
    since: Since = None,
    until: Until = None,
    role: OnlyRole = None,
    session: OnlySession = None,
    limit: Limit = 50,
    project: Project = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """List memories, newest first, replaced ones too."""
    from dsh_honcho_bundle._config import load_config
    from dsh_honcho_bundle._rows import to_row
    from dsh_honcho_bundle.cli._project import in_project

    settings, only = load_config(config), _filter(since, until, role, session)

    async def work(provider: "Provider", us: "Session") -> tuple[list["Record"], bool]:
        listed = await provider.history(us.caller.scope, only, limit=limit + 1)
        return listed, provider.has_local_copy

    records, is_complete = in_project(settings, project, work)
    shown = records[:limit]
    if as_json:
        say_json([to_row(record) for record in shown])
    elif shown:
        say_openings(shown)
    else:
        warn("No memories match." if since or until or role or session else "No memories.")
    if not is_complete:
        warn("note: With localStore = false, new memories are in Honcho only. Use `search`.")
    if len(records) > limit:
        warn(f"These are the newest {limit}. Raise --limit for more.")


def _filter(
    since: datetime | None, until: datetime | None, role: RoleName | None, session: str | None
) -> "Filter":
    from dsh_honcho import Filter

    if since and until and since >= until:
        raise typer.BadParameter("it must be earlier than --until.", param_hint="--since")
    if session is not None and not session.isprintable():
        raise typer.BadParameter("it holds a character that no id has.", param_hint="--session")
    return Filter(since, until, None if role is None else role.value, session)


def _shown(found: "Found") -> Iterator[tuple["Record", str]]:
    for hit in found.hits:
        yield hit.record, hit.text
        for old in hit.corrected:
            yield old.record, f"(corrected above) {old.text}"
