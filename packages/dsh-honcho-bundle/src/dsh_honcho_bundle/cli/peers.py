"""Commands about whom memory is filed under. They cover the whole store, and show no text."""

from typing import Annotated

import typer

from dsh_honcho_bundle.cli._options import AsJson, ConfigFile, Limit, examples

commands = typer.Typer()


@commands.command("list-peers", epilog=examples("list-peers", "list-peers --json"))
def list_peers(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show the peers that the local store and Honcho hold, with class and counts."""
    from dsh_honcho_bundle.cli import _peers

    _peers.list_peers(config, as_json)


@commands.command(epilog=examples("sweep", "sweep --yes"))
def sweep(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Fold without asking.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Find memory under aliased or unexpected peers, and fold the aliased ones.

    It asks on a terminal. Elsewhere it only reports, unless --yes is given. What Honcho holds under
    an aliased human is copied to the canonical one, here and in Honcho. Nothing remote is deleted.
    """
    from dsh_honcho_bundle.cli import _peers

    _peers.sweep(config, yes=yes, as_json=as_json)


@commands.command(epilog=examples("events", "events -n 20 --json"))
def events(limit: Limit = 10_000, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show the latest events, such as a peer that was rewritten or unexpected, oldest first."""
    from dsh_honcho_bundle.cli import _peers

    _peers.events(config, limit, as_json)
