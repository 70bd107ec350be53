"""The commands that show what is remembered, and the health of memory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Annotated

import typer

from dsh_honcho import Filter, Found, InputError, Query, Record, Status
from dsh_honcho_bundle._config import config_path, load_config
from dsh_honcho_bundle._rows import RoleName, to_row
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._memories import say_matches, say_previews
from dsh_honcho_bundle.cli._options import AsJson, Limit, OnlyRole, OnlySession, Since, Until
from dsh_honcho_bundle.cli._output import note, say, say_json, warn
from dsh_honcho_bundle.cli._project import in_session
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.overview import overview_of
from dsh_tool_memory import describe_found, describe_status

commands = typer.Typer()


@commands.command(
    epilog=examples('search "which database did we pick?"', "search deploy --since 7d --role user")
)
def search(
    words: Annotated[list[str], typer.Argument(metavar="QUERY", help="Words or a question.")],
    since: Since = None,
    until: Until = None,
    role: OnlyRole = None,
    session: OnlySession = None,
    limit: Limit = 5,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Search memories, best match first."""
    query, only = " ".join(words), _filter(since, until, role, session)

    async def work(provider: Provider, cli: Session) -> Found:
        asked = Query(query, limit, filter=await _with_whole_session(provider, cli, only))
        return await cli.memory.search(cli.caller.scope, asked)

    found = in_session(load_config(config_file), project, work)
    if as_json:
        say_json(describe_found(found, limit))
    elif found.hits:
        say_matches(query, _with_corrected(found))
    else:
        warn("Nothing found here." if found.remote_error else "Nothing found.")
    if found.remote_error and not as_json:
        warn(
            f"note: Honcho did not answer, so memories may be missing. [{found.remote_error}]\n"
            "`dsh-honcho status` says what to do."
        )


@commands.command("list", epilog=examples("list --since yesterday", "list --role note --json"))
def list_(
    since: Since = None,
    until: Until = None,
    role: OnlyRole = None,
    session: OnlySession = None,
    limit: Limit = 50,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """List memories, newest first, including replaced ones.

    The turns of one session are shown together, in the order in which they were said. With --json,
    every memory comes strictly newest first.
    """
    config, only = load_config(config_file), _filter(since, until, role, session)

    async def work(provider: Provider, cli: Session) -> tuple[list[Record], bool]:
        wanted = await _with_whole_session(provider, cli, only)
        listed = await provider.history(cli.caller.scope, wanted, limit=limit + 1)
        return listed, provider.has_local_copy

    records, is_complete = in_session(config, project, work)
    shown = records[:limit]
    if as_json:
        say_json([to_row(record) for record in shown])
    elif shown:
        say_previews(_in_reading_order(shown))
    else:
        warn("No memories match." if since or until or role or session else "No memories.")
    if not is_complete:
        note("With localStore = false, new memories are in Honcho only. Use `search`.")
    if len(records) > limit:
        warn(f"These are the newest {limit}. Raise --limit for more.")


@commands.command(epilog=examples("status", "status --project billing --json"))
def status(
    project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None
) -> None:
    """Show the settings in effect and the health of memory."""

    async def read(_: Provider, session: Session) -> tuple[str, Status]:
        scope = session.caller.scope
        return scope.project, await session.memory.status(scope)

    config, file = load_config(config_file), config_path(config_file)
    notices: list[str] = []
    project, health = in_session(config, project, read, notices.append)
    if notices:
        health = replace(health, next_step=" ".join(filter(None, [health.next_step, *notices])))
    if as_json:
        say_json(describe_status(health))
        return
    fields = {
        "project": project,
        "configuration": file if file.exists() else f"defaults ({file} does not exist)",
        "data": config.provider.state_root,
        "honcho": config.provider.base_url or "not set up",
        "workspace": config.provider.workspace_id,
        "peer": config.provider.identity.user,
        "capture": config.agent_memory.capture,
        "recall": config.agent_memory.recall,
        **describe_status(health),
    }
    lines = {
        name.replace("_", " ").capitalize(): value
        for name, value in fields.items()
        if value is not None
    }
    width = max(map(len, lines))
    say("\n".join(f"{name:<{width}}  {value}" for name, value in lines.items()))


def _filter(
    since: datetime | None, until: datetime | None, role: RoleName | None, session: str | None
) -> Filter:
    if since and until and since >= until:
        raise typer.BadParameter("it must be earlier than --until.", param_hint="--since")
    if session is not None and not session.isprintable():
        raise typer.BadParameter("it holds a character that no id has.", param_hint="--session")
    return Filter(since, until, role, session)


async def _with_whole_session(provider: Provider, cli: Session, only: Filter) -> Filter:
    """Expand the filter's session id. An unknown one is kept, since Honcho may have it."""
    if only.session is None:
        return only
    try:
        found = await overview_of(provider).find_session(cli.caller.scope, only.session)
    except InputError as error:
        if error.code != "unknown_session":
            raise
        return only
    return replace(only, session=found)


def _in_reading_order(newest_first: list[Record]) -> list[Record]:
    """Group turns and digest items by session: newest session first, oldest turn first."""
    groups: defaultdict[str | Record, list[Record]] = defaultdict(list)
    for record in newest_first:
        groups[record.session if record.is_turn or record.item else record].append(record)
    return [record for group in groups.values() for record in reversed(group)]


def _with_corrected(found: Found) -> Iterator[tuple[Record, str, str]]:
    for hit in found.hits:
        yield hit.record, "", hit.text
        for old in hit.corrected:
            yield old.record, "(corrected above) ", old.text
