"""What `list-peers`, `sweep` and `events` do, and say."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import typer

from dsh_honcho import EventLog, Json
from dsh_honcho_bundle._config import Config, load_config
from dsh_honcho_bundle._memory import open_memory
from dsh_honcho_bundle.cli._outbox import Flushed, deliver
from dsh_honcho_bundle.cli._output import can_ask, counted, progress, say, say_json, say_table, warn
from dsh_honcho_bundle.cli._project import in_store
from dsh_honcho_sdk import Peer, Provider, Survey

_READING = "Reading Honcho's sessions"


def list_peers(named: Path | None, as_json: bool) -> None:
    config = load_config(named)
    survey = in_store(config, lambda provider: provider.peers.survey(progress(_READING)))
    if as_json:
        say_json(_describe(config, survey, survey.peers))
    else:
        _say_peers(survey.peers, "No peers: nothing is stored yet.")
    if survey.honcho_error:
        warn(f"note: Honcho's peers are left out. {survey.honcho_error.cause}")


def sweep(named: Path | None, *, yes: bool, as_json: bool) -> None:
    config = load_config(named)
    survey = in_store(config, lambda provider: provider.peers.survey(progress(_READING)))
    folds = config.provider.identity.folds()
    strays = [peer for peer in survey.peers if _is_stray(peer, peer.id in folds)]
    memories = counted(survey.foldable, "memory", "memories")
    if not as_json:
        _say_peers(strays, "No memory is stranded.")
        _say_what_stays(strays)
        if survey.foldable and not yes and can_ask():
            yes = typer.confirm(f"Fold {memories} into the canonical peers?", default=False)

    async def fold(provider: Provider) -> Flushed | None:
        await _hand_over_cards(config, provider)
        await provider.peers.fold(survey)
        await provider.embed_all(progress("Indexing"))
        online = config.provider.base_url and not survey.honcho_error
        return await deliver(provider) if online else None

    folded = survey.foldable if yes else 0
    flushed = in_store(config, fold) if folded else None
    if as_json:
        outcome = {"foldable": survey.foldable, "folded": folded}
        say_json(_describe(config, survey, strays) | outcome)
    elif folded:
        say(f"Folded {memories}. {flushed or ''}".rstrip())
    elif survey.foldable:
        say(f"Nothing was changed. `dsh-honcho sweep --yes` folds {memories}.")
    if survey.honcho_error:
        warn("note: Only this machine was swept. Repeat it when Honcho answers.")
    if failure := survey.honcho_error or (flushed and flushed.failure):
        raise failure


def events(named: Path | None, limit: int, as_json: bool) -> None:
    latest = EventLog(load_config(named).provider.state_root).read()[-limit:]
    if as_json:
        say_json(latest)
    elif latest:
        say_table(("WHEN", "EVENT", "DETAILS"), [_event_row(event) for event in latest])
    else:
        warn("No events.")


async def _hand_over_cards(config: Config, provider: Provider) -> None:
    """A card names who may resolve it, and that must move with the rest of the user's memory."""
    settings = config.provider
    identity = settings.identity
    aliases = {alias for alias, to in identity.folds().items() if to == identity.user}
    async with open_memory(config, provider=provider, background=False) as memory:
        for scope in await provider.peers.holdings():
            is_ours = scope.workspace == settings.workspace_id and scope.human in aliases
            if is_ours and memory.artifacts:
                await memory.artifacts.adopt(scope, replace(scope, human=settings.user_peer_id))


def _is_stray(peer: Peer, is_folded: bool) -> bool:
    """What Honcho keeps under an alias after it has been copied is no longer stranded."""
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
