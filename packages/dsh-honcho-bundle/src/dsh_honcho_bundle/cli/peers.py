"""The commands about peer identities. They cover the whole store, and show no memory text."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer

from dsh_honcho import EventLog, Json
from dsh_honcho_bundle._config import Config, load_config
from dsh_honcho_bundle._memory import open_memory
from dsh_honcho_bundle.cli._admin import flush_summary, in_store
from dsh_honcho_bundle.cli._options import AsJson, Limit
from dsh_honcho_bundle.cli._output import (
    can_ask,
    counted,
    counted_memories,
    note,
    progress,
    say,
    say_json,
    say_table,
    warn,
)
from dsh_honcho_launcher.options import ConfigFile, examples
from dsh_honcho_sdk.admin import Admin, FlushResult, Peer, Survey

commands = typer.Typer()


@commands.command("list-peers", epilog=examples("list-peers", "list-peers --json"))
def list_peers(as_json: AsJson = False, config_file: ConfigFile = None) -> None:
    """List the peers in the local store and in Honcho."""
    config = load_config(config_file)
    survey = in_store(config, _survey)
    if as_json:
        say_json(_describe(config, survey, survey.peers))
    else:
        _say_peers(survey.peers, "No peers: nothing is stored yet.")
    if survey.honcho_error:
        note(f"Honcho's peers are left out. {survey.honcho_error.cause}")


@commands.command(epilog=examples("sweep", "sweep --yes"))
def sweep(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Fold without asking.")] = False,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Find memories under stray peer ids, and fold aliases.

    A stray id is an alias or an unexpected peer. Folding moves an alias's memories to its canonical
    peer. Those in Honcho are copied, and nothing is deleted there. On a terminal the command asks
    first; elsewhere it needs --yes to fold.
    """
    config = load_config(config_file)
    survey = in_store(config, _survey)
    folds = config.provider.identity.folds()
    strays = [peer for peer in survey.peers if _is_stray(peer, peer.id in folds)]
    memories = counted_memories(survey.foldable)
    if not as_json:
        _say_peers(strays, "No memory is stranded.")
        _say_what_stays(strays)
        if survey.foldable and not yes and can_ask():
            yes = typer.confirm(f"Fold {memories} into the canonical peers?", default=False)

    async def fold(admin: Admin) -> FlushResult | None:
        async with open_memory(config, provider=admin.provider, background=False) as memory:
            return await Admin(admin.provider, memory.artifacts).sweep(survey, progress)

    folded = survey.foldable if yes else 0
    flushed = in_store(config, fold) if folded else None
    if as_json:
        outcome = {"foldable": survey.foldable, "folded": folded}
        say_json(_describe(config, survey, strays) | outcome)
    elif folded:
        say(f"Folded {memories}. {flush_summary(flushed) if flushed else ''}".rstrip())
    elif survey.foldable:
        say(f"Nothing was changed. `dsh-honcho sweep --yes` folds {memories}.")
    if survey.honcho_error:
        note("Only this machine was swept. Repeat it when Honcho answers.")
    if failure := survey.honcho_error or (flushed and flushed.failure):
        raise failure


@commands.command(epilog=examples("events", "events -n 20 --json"))
def events(limit: Limit = 10_000, as_json: AsJson = False, config_file: ConfigFile = None) -> None:
    """Show the latest identity events, oldest first.

    An event records, for example, that a peer id was rewritten or was unexpected.
    """
    latest = EventLog(load_config(config_file).provider.state_root).read()[-limit:]
    if as_json:
        say_json(latest)
    elif latest:
        say_table(("WHEN", "EVENT", "DETAILS"), [_event_row(event) for event in latest])
    else:
        warn("No events.")


async def _survey(admin: Admin) -> Survey:
    return await admin.peers.survey(progress("Reading Honcho's sessions"))


def _is_stray(peer: Peer, is_folded: bool) -> bool:
    """Return whether `peer` is an alias or unexpected id with memories that are not yet moved."""
    if is_folded:
        return bool(peer.foldable or peer.foreign_messages)
    holds_any = bool(peer.memories or peer.honcho_messages)
    return holds_any and (peer.alias_of is not None or peer.peer_class == "unexpected")


def _describe(config: Config, survey: Survey, peers: Sequence[Peer]) -> Json:
    error = survey.honcho_error
    return {
        "peers": [
            {
                "peer": peer.id,
                "class": peer.peer_class,
                "alias_of": peer.alias_of,
                "memories": peer.memories,
                "honcho_messages": peer.honcho_messages,
                "foreign_messages": peer.foreign_messages,
                "foldable": peer.foldable,
            }
            for peer in peers
        ],
        "honcho_answered": error is None if config.provider.base_url else None,
        "error_code": error and error.code,
    }


def _say_peers(peers: Sequence[Peer], otherwise: str) -> None:
    rows = [
        (
            peer.id,
            f"{peer.memories:,}",
            "-" if peer.honcho_messages is None else f"{peer.honcho_messages:,}",
            peer.peer_class + (f" (alias of {peer.alias_of})" if peer.alias_of else ""),
        )
        for peer in peers
    ]
    if rows:
        say_table(("PEER", "HERE", "IN HONCHO", "CLASS"), rows)
    else:
        say(otherwise)


def _say_what_stays(strays: Sequence[Peer]) -> None:
    for peer in strays:
        if peer.alias_of is None:
            why = "is unexpected. To fold it, add it to peerAliases; if it is an agent of yours, "
            why += "add it to agentPeerIds"
        elif peer.foreign_messages:
            why = f"has {counted(peer.foreign_messages, 'message')} that another tool wrote to "
            why += "Honcho. With no project, they cannot be folded"
        elif not peer.foldable:
            why = "is part of a chain or circle of aliases, and is not folded. Map each alias "
            why += "straight to its canonical peer"
        else:
            continue
        say(f"{peer.id} {why}.")


def _event_row(event: Json) -> tuple[str, ...]:
    when = datetime.fromisoformat(event["time"]).astimezone()
    details = (f"{k}={v}" for k, v in event.items() if k not in ("format", "time", "type"))
    return f"{when:%Y-%m-%d %H:%M:%S}", event["type"], " ".join(details)
