"""The `demo` command."""

import typer

from dsh_honcho_bundle.dsh.demo import run_demo
from dsh_honcho_launcher.options import examples

commands = typer.Typer()


@commands.command(epilog=examples("demo"))
def demo() -> None:
    """Watch real DSH remember a fact from one session to the next.

    It runs in a temporary folder with a scripted model, and needs no key.
    """
    run_demo()
