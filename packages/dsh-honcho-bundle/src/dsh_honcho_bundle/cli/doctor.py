"""The `doctor` command."""

import asyncio
from dataclasses import asdict
from typing import Annotated

import typer

from dsh_honcho_bundle.cli._checks import Check
from dsh_honcho_bundle.cli._memory_checks import run_checks
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import counted, say, say_json
from dsh_honcho_bundle.cli.install import DshHome
from dsh_honcho_launcher.options import ConfigFile, examples

commands = typer.Typer()


@commands.command(epilog=examples("doctor", "doctor --repair", "doctor --dsh-home ~/.dsh --json"))
def doctor(
    repair: Annotated[
        bool,
        typer.Option(
            "--repair",
            help="If the store is damaged, rebuild it from what can be read and keep the old file.",
        ),
    ] = False,
    retry_digests: Annotated[
        bool,
        typer.Option("--retry-digests", help="Let DSH try again the digests that it has given up."),
    ] = False,
    dsh_home: DshHome = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Check the whole setup, and suggest a fix for each problem.

    It covers the configuration, permissions, the store, the model, the artifact roots, DSH, the key
    and Honcho. It never shows a memory or the key, and it fails if any check fails. Without
    --repair it creates nothing.
    """

    async def collect() -> list[Check]:
        running = run_checks(config_file, dsh_home, repair=repair, retry_digests=retry_digests)
        return [check async for check in running]

    checks = asyncio.run(collect())
    failures = sum(check.status == "failed" for check in checks)
    if as_json:
        say_json({"ok": not failures, "checks": [asdict(check) for check in checks]})
    else:
        width = max(len(check.name) for check in checks)
        for check in checks:
            say(f"{check.status:<7}  {check.name:<{width}}  {check.detail}")
            if check.fix:
                say(f"{'':<{width + 9}}  Fix: {check.fix}")
        say(f"\n{counted(failures, 'check')} failed." if failures else "\nNo check failed.")
    if failures:
        raise typer.Exit(1)
