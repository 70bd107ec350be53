"""What `forget` does, and says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import typer

from dsh_honcho import InputError, Json
from dsh_honcho_bundle._config import Config, load_config
from dsh_honcho_bundle._rows import to_row
from dsh_honcho_bundle.cli._output import can_ask, counted, say, say_json, short_id, warn
from dsh_honcho_bundle.cli._project import in_project, in_store
from dsh_honcho_bundle.cli._tables import say_openings
from dsh_honcho_sdk import ForgetPlan, HonchoCopy, Provider

_REPEATS_SHOWN = 20
_HOLDS = {"held": "Honcho still holds", "possibly_held": "Honcho may hold"}


def forget(
    named: Path | None,
    project: str | None,
    ids: list[str],
    *,
    remote: bool,
    yes: bool,
    as_json: bool,
) -> None:
    config = load_config(named)
    plan = in_project(
        config,
        project,
        lambda provider, us: provider.forgetting.plan(us.caller.scope, ids, remote=remote),
    )
    if not as_json:
        _preview(plan)
    if (plan.exchanges or plan.purges) and not yes:
        _confirm(plan, as_json)

    async def carry_out(provider: Provider) -> list[HonchoCopy]:
        copies = await provider.forgetting.forget(plan)
        if plan.exchanges and not as_json:
            say(f"Forgot {counted(len(plan.records), 'memory', 'memories')}.")
        if remote:
            await provider.forgetting.purge(plan)
        return copies

    copies = in_store(config, carry_out)
    if as_json:
        say_json(_described(plan, copies))
    elif remote:
        _say_purged(plan)
    elif plan.exchanges:
        _say_copies(copies)
    _warn_of_what_is_left(config)


def _preview(plan: ForgetPlan) -> None:
    for source_id in plan.already_forgotten:
        say(f"{short_id(source_id)} is already forgotten.")
    closest = plan.repeats[:_REPEATS_SHOWN]
    sections = {
        f"To be forgotten, in {plan.scope.project}:": plan.records,
        "In force again afterwards:": plan.restored,
        "These repeat some of the text, and stay unless you name them too:": closest,
    }
    for title, records in sections.items():
        if records:
            say(title)
            say_openings(records)
            say("")
    if (more := len(plan.repeats) - _REPEATS_SHOWN) > 0:
        say(f"So do {more:,} more. --json lists them all.")
    for purge in plan.purges:
        say(
            f"To be deleted in Honcho: the session {purge.honcho_session}, with "
            f"{counted(purge.forgotten, 'forgotten message')}. "
            f"Its {counted(purge.kept, 'other message')} will be sent again."
        )


def _confirm(plan: ForgetPlan, as_json: bool) -> None:
    if as_json or not can_ask():
        if as_json:
            say_json(_described(plan, None))
        raise InputError(
            "not_confirmed", "Nothing was forgotten.", "To go ahead, run it again with --yes."
        )
    steps = [
        plan.records and f"forget {counted(len(plan.records), 'memory', 'memories')}",
        plan.purges and f"delete {counted(len(plan.purges), 'session')} in Honcho",
    ]
    question = " and ".join(step for step in steps if isinstance(step, str))
    if not typer.confirm(f"{question[0].upper()}{question[1:]}? This cannot be undone."):
        warn("Nothing was forgotten.")
        raise typer.Exit(1)


def _say_purged(plan: ForgetPlan) -> None:
    if not plan.purges:
        say("No session in Honcho holds a forgotten memory of this project.")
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
    for (state, destination, (session, *others)), ids in places.items():
        if state == "withdrawn":
            say(f"Withdrawn before it reached Honcho: {', '.join(ids)}.")
            continue
        say(f"{_HOLDS[state]} {', '.join(ids)}, in {destination}/sessions/{session}")
        if others:
            say(f"  (or in {others[0]}, if that session is another project's or person's).")
    if any(copy.state in _HOLDS for copy in copies):
        say(
            "Your other machines erase their copies when they next hear from Honcho.\n"
            "To delete the text in Honcho too, run `dsh-honcho forget --remote`."
        )
    elif not copies:
        say("This machine has no record of a copy in Honcho.")


def _warn_of_what_is_left(config: Config) -> None:
    for damaged in sorted(config.provider.state_root.glob("memory.damaged-*.sqlite3")):
        warn(f"note: {damaged}, which `doctor --repair` kept, may hold the text too. Delete it.")
    if config.provider.base_url:
        waiting = in_store(config, lambda provider: provider.deliveries.undelivered())
        if any(row.code == "tombstones" for row in waiting):
            warn(
                "note: Honcho has not been told yet, so your other machines keep their copies. "
                "A running DSH tells it by itself, and `dsh-honcho flush` does so now."
            )


def _described(plan: ForgetPlan, copies: Sequence[HonchoCopy] | None) -> Json:
    """With no `copies`, it is a preview."""
    return {
        "forgotten": copies is not None,
        "memories": [to_row(record) for record in plan.records],
        "already_forgotten": plan.already_forgotten,
        "restored": [to_row(record) for record in plan.restored],
        "repeats": [to_row(record) for record in plan.repeats],
        "honcho": None if copies is None else [asdict(copy) for copy in copies],
        "honcho_sessions": [
            {"session": purge.honcho_session, "forgotten": purge.forgotten, "kept": purge.kept}
            for purge in plan.purges
        ],
    }
