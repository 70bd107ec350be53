"""The `forget` command, which is the only one that removes memories."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import typer

from dsh_honcho import Filter, InputError, Json, short_id
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._rows import to_row
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._admin import in_project, in_store
from dsh_honcho_bundle.cli._memories import say_previews
from dsh_honcho_bundle.cli._options import AsJson, Before, OnlySession
from dsh_honcho_bundle.cli._output import (
    can_ask,
    counted,
    counted_memories,
    local_time,
    note,
    progress,
    say,
    say_json,
    warn,
)
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk.admin import Admin, ForgetPlan, HonchoCopy, is_reserved_session

commands = typer.Typer()

_MAX_LISTED = 20
_SAMPLE_SIZE = 8
"""Memories listed when previewing a filter; few enough to fit on a screen or two."""
_HONCHO_STATES = {"held": "Honcho still holds", "possibly_held": "Honcho may hold"}


@commands.command(
    epilog=examples(
        "forget 3fa85f64",
        "forget 3fa85f64 9b1deb4d --remote",
        "forget --session s-5d41402a",
        "forget --before 90d",
        "forget --all --remote",
    )
)
def forget(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Each memory's id, or the start of it."),
    ] = None,
    session: OnlySession = None,
    before: Before = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Forget all of the project's memories and rules.")
    ] = False,
    remote: Annotated[
        bool,
        typer.Option(
            "--remote",
            help="Also delete the Honcho sessions that hold forgotten memories of this project, "
            "and send their other memories again.",
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Erase memories for good, here and on your other machines.

    A prompt and its reply are erased together. The command shows them and asks first. Honcho
    keeps its own copy of the text unless you add --remote.
    """
    is_filtered = session is not None or before is not None
    selectors = sum([bool(ids), is_filtered, everything])
    if not (selectors or remote):
        raise typer.BadParameter("give the ids to forget, --session, --before, --all or --remote.")
    if selectors > 1:
        raise typer.BadParameter("give either ids, or --session and --before, or --all.")

    async def make_plan(admin: Admin, cli: Session) -> ForgetPlan:
        scope, id_ = cli.caller.scope, session
        if id_ is not None and admin.provider.has_local_copy:
            # A prefix is not enough here: "s1" must not erase "s10".
            id_ = await admin.overview.find_session(scope, id_, exact=True)
        where = Filter(until=before, session=id_) if is_filtered or everything else None
        return await admin.plan_forget(scope, ids or [], where=where, remote=remote)

    config = load_config(config_file)
    plan = in_project(config, project, make_plan)
    if not as_json:
        if selectors and not (ids or plan.exchanges):
            say(f"No memory of {plan.scope.project} matches, so there is nothing to forget.")
        limit = _MAX_LISTED if sys.stdout.isatty() else None
        _preview(plan, _SAMPLE_SIZE if is_filtered or everything else limit)
    if (plan.exchanges or plan.purges) and not yes:
        _confirm(plan, as_json)

    async def carry_out(admin: Admin) -> list[HonchoCopy]:
        copies = await admin.forget(plan, progress("Erasing"))
        if plan.exchanges and not as_json:
            say(f"Forgot {counted_memories(len(plan.records))}.")
        if remote:
            await admin.purge(plan)
        return copies

    copies = in_store(config, carry_out)
    if as_json:
        say_json(_as_json(plan, copies))
    elif remote:
        _say_purged(plan)
    elif plan.exchanges:
        _say_copies(copies)
    # Reopen the store to check what is unsent, since closing it above tried to send the tombstones.
    in_store(config, lambda admin: _note_remaining_copies(admin, plan.scope.project))


def _preview(plan: ForgetPlan, most: int | None) -> None:
    """Describe the plan, with at most `most` entries in each list."""
    for source_id in plan.already_forgotten:
        say(f"{short_id(source_id)} is already forgotten.")
    records = plan.records
    sections = [
        (f"To be forgotten, in {plan.scope.project}:", records, most),
        ("In force again afterwards:", plan.restored, most),
        (
            "These repeat some of the text, and stay unless you name them too:",
            plan.repeats,
            most or _MAX_LISTED,
        ),
    ]
    for title, listed, limit in sections:
        if listed:
            say(title)
            say_previews(listed[:limit], briefly=len(listed) > _SAMPLE_SIZE)
            say(_and_more(len(listed) - len(listed[:limit])))
    if plan.ended_rules:
        say("These rules end:")
        say("\n".join(f"  {rule.text}" for rule in plan.ended_rules[:_MAX_LISTED]))
        say(_and_more(len(plan.ended_rules) - _MAX_LISTED))
    if len(records) > _SAMPLE_SIZE:
        times = [record.created_at for record in records]
        sessions = {record.session for record in records if not is_reserved_session(record.session)}
        say(
            f"In all: {counted_memories(len(records))} of {counted(len(sessions), 'session')}, "
            f"from {local_time(min(times))} to {local_time(max(times))}."
        )
    _preview_kept(plan)
    for purge in plan.purges[:most]:
        say(
            f"To be deleted in Honcho: the session {purge.honcho_session}, with "
            f"{counted(purge.forgotten, 'forgotten message')}. "
            f"Its {counted(purge.kept, 'other message')} will be sent again, to a new session."
        )
    if more := len(plan.purges) - len(plan.purges[:most]):
        say(_and_more(more))


def _and_more(count: int) -> str:
    return f"… and {count:,} more. --json lists them all.\n" if count > 0 else ""


def _preview_kept(plan: ForgetPlan) -> None:
    if not plan.repeats_checked:
        say("This is too much text to look for other memories that repeat some of it.")
    if plan.cards:
        say(
            f"Not erased: {counted(plan.cards, 'artifact card')}, since nothing deletes "
            "artifacts. `dsh-honcho artifacts list` shows them."
        )
    if plan.of_other_peers:
        say(
            f"Not erased: {counted_memories(plan.of_other_peers)} that this project keeps for "
            "other peers or workspaces. `dsh-honcho list-peers` shows the peers."
        )


def _confirm(plan: ForgetPlan, as_json: bool) -> None:
    if as_json or not can_ask():
        if as_json:
            say_json(_as_json(plan, None))
        raise InputError(
            "not_confirmed", "Nothing was forgotten.", "To go ahead, run it again with --yes."
        )
    steps = [
        plan.records and f"forget {counted_memories(len(plan.records))}",
        plan.purges and f"delete {counted(len(plan.purges), 'session')} in Honcho",
    ]
    question = " and ".join(step for step in steps if isinstance(step, str))
    if not typer.confirm(f"{question[0].upper()}{question[1:]}? This cannot be undone."):
        warn("Nothing was forgotten.")
        raise typer.Exit(1)


def _say_purged(plan: ForgetPlan) -> None:
    if not plan.purges:
        say("No session in this Honcho workspace holds a forgotten memory of this project.")
        return
    say(
        f"Deleted {counted(len(plan.purges), 'session')} in Honcho, and sent "
        f"{counted(sum(purge.kept for purge in plan.purges), 'other message')} again. "
        "Honcho purges a deleted session in the background, usually within a minute."
    )


def _say_copies(copies: Sequence[HonchoCopy]) -> None:
    places: defaultdict[tuple[str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for copy in copies:
        places[copy.state, copy.destination, copy.honcho_sessions] += map(short_id, copy.source_ids)
    for (state, destination, (session, *others)), ids in list(places.items())[:_MAX_LISTED]:
        listed = ", ".join(ids) if len(ids) <= _MAX_LISTED else counted_memories(len(ids))
        if state == "withdrawn":
            say(f"Withdrawn before it reached Honcho: {listed}.")
            continue
        say(f"{_HONCHO_STATES[state]} {listed}, in {destination}/sessions/{session}")
        if others:
            say(f"  (or in {others[0]}, if that session is another project's or person's).")
    if len(places) > _MAX_LISTED:
        say(f"… and so on, for {len(places) - _MAX_LISTED:,} more sessions.")
    if any(copy.state in _HONCHO_STATES for copy in copies):
        say(
            "Your other machines erase their copies when they next hear from Honcho.\n"
            "To delete the text in Honcho too, run `dsh-honcho forget --remote`."
        )
    elif not copies:
        say("This machine has no record of a copy in Honcho.")


async def _note_remaining_copies(admin: Admin, project: str) -> None:
    for destination in await admin.forgetting.other_destinations(project):
        note(
            f"{destination}, which you used earlier, may still hold forgotten text, and machines "
            "that use it may keep their copies. To delete it there, restore that baseURL, "
            "workspaceId and userPeerId, and run `dsh-honcho forget --remote`."
        )
    for damaged in admin.checkup.damaged_copies():
        note(f"{damaged}, which `doctor --repair` kept, may hold the text too. Delete it.")
    if await admin.deliveries.unsent_tombstones():
        note(
            "Honcho has not been told yet, so your other machines keep their copies. "
            "A running DSH tells it by itself, and `dsh-honcho flush` does so now."
        )


def _as_json(plan: ForgetPlan, copies: Sequence[HonchoCopy] | None) -> Json:
    """Describe the outcome or, if `copies` is None, the preview."""
    return {
        "forgotten": copies is not None,
        "memories": [to_row(record) for record in plan.records],
        "already_forgotten": plan.already_forgotten,
        "restored": [to_row(record) for record in plan.restored],
        "repeats": [to_row(record) for record in plan.repeats],
        "repeats_checked": plan.repeats_checked,
        "ended_rules": [{"id": rule.id, "text": rule.text} for rule in plan.ended_rules],
        "cards_kept": plan.cards,
        "kept_for_other_peers": plan.of_other_peers,
        "honcho": None if copies is None else [asdict(copy) for copy in copies],
        "honcho_sessions": [
            {"session": purge.honcho_session, "forgotten": purge.forgotten, "kept": purge.kept}
            for purge in plan.purges
        ],
    }
