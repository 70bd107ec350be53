"""What `forget` does, and says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import typer

from dsh_honcho import InputError, Json
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._rows import to_row
from dsh_honcho_bundle.cli._output import can_ask, counted, say, say_json, short_id, warn
from dsh_honcho_bundle.cli._project import in_project, in_store
from dsh_honcho_bundle.cli._tables import say_openings
from dsh_honcho_sdk import ForgetPlan, HonchoCopy

_REPEATS_SHOWN = 20
_HOLDS = {"held": "Honcho still holds", "possibly_held": "Honcho may hold"}


def forget(
    named: Path | None, project: str | None, ids: list[str], *, yes: bool, as_json: bool
) -> None:
    config = load_config(named)
    plan = in_project(
        config, project, lambda provider, us: provider.forgetting.plan(us.caller.scope, ids)
    )
    if not as_json:
        _preview(plan)
    if plan.exchanges and not yes:
        _confirm(plan, as_json)
    copies = in_store(config, lambda provider: provider.forgetting.forget(plan))
    if as_json:
        say_json(_described(plan, copies))
    elif plan.exchanges:
        say(f"Forgot {counted(len(plan.records), 'memory', 'memories')}.")
        _say_copies(copies)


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


def _confirm(plan: ForgetPlan, as_json: bool) -> None:
    if as_json or not can_ask():
        if as_json:
            say_json(_described(plan, None))
        raise InputError(
            "not_confirmed", "Nothing was forgotten.", "To go ahead, run it again with --yes."
        )
    count = counted(len(plan.records), "memory", "memories")
    if not typer.confirm(f"Forget {count}? This cannot be undone."):
        warn("Nothing was forgotten.")
        raise typer.Exit(1)


def _say_copies(copies: Sequence[HonchoCopy]) -> None:
    places: defaultdict[tuple[str, str, tuple[str, str]], list[str]] = defaultdict(list)
    for copy in copies:
        places[copy.state, copy.destination, copy.honcho_sessions] += map(short_id, copy.source_ids)
    for (state, destination, (session, other)), ids in places.items():
        if state == "withdrawn":
            say(f"Withdrawn before it reached Honcho: {', '.join(ids)}.")
        else:
            say(f"{_HOLDS[state]} {', '.join(ids)}, in {destination}/sessions/{session}")
            say(f"  (or in {other}, if that session is another project's or person's).")
    if any(copy.state in _HOLDS for copy in copies):
        say(
            "Honcho deletes only whole sessions. Until you delete those, other machines can read\n"
            "the text, and Honcho's picture of you is left out here, since it may draw on it."
        )
    elif not copies:
        say("This machine has no record of a copy in Honcho.")


def _described(plan: ForgetPlan, copies: Sequence[HonchoCopy] | None) -> Json:
    """With no `copies`, it is a preview."""
    return {
        "forgotten": copies is not None,
        "memories": [to_row(record) for record in plan.records],
        "already_forgotten": plan.already_forgotten,
        "restored": [to_row(record) for record in plan.restored],
        "repeats": [to_row(record) for record in plan.repeats],
        "honcho": None if copies is None else [asdict(copy) for copy in copies],
    }
