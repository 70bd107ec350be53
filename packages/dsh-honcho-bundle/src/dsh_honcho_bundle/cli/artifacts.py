"""The commands that list and check artifacts. They never delete anything."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import typer

from dsh_artifact_memory import ArtifactMemory
from dsh_honcho import ConfigError, Json, StorageError
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import counted, progress, say, say_json, say_table, warn
from dsh_honcho_bundle.cli._project import in_session
from dsh_honcho_launcher.options import ConfigFile, Project, examples, pass_config_down

commands = typer.Typer()

artifacts = typer.Typer(no_args_is_help=True)
commands.add_typer(artifacts, name="artifacts")


@artifacts.callback(epilog=examples("artifacts list", "artifacts verify"))
def _artifacts_group(context: typer.Context, config_file: ConfigFile = None) -> None:
    """List and check the files that the agent has recorded."""
    pass_config_down(context, config_file)


@artifacts.command("list", epilog=examples("artifacts list", "artifacts list --json"))
def list_(project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None) -> None:
    """List a project's experiment cards, newest first."""
    cards = _with_artifacts(config_file, project, ArtifactMemory.list)
    if as_json:
        say_json(cards)
    elif cards:
        say_table(("EXPERIMENT", "WHEN", "BYTES", "TITLE"), [_row(card) for card in cards])
    else:
        warn("No artifacts.")


@artifacts.command(epilog=examples("artifacts verify", "artifacts verify --project billing --json"))
def verify(
    project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None
) -> None:
    """Hash a project's artifacts, and report damage and orphans.

    It fails if a card or its bytes are damaged or missing. An orphan is a stored file that has
    no card; it only takes up space.
    """
    check = partial(ArtifactMemory.verify, progress=progress("Bytes hashed"))
    report = _with_artifacts(config_file, project, check)
    if as_json:
        say_json(report)
    else:
        _say_report(report)
    if not report["ok"]:
        raise StorageError(
            "artifacts_damaged",
            f"{counted(len(report['causes']), 'experiment')} cannot be resolved.",
            "Restore the files from a backup, or have the results computed and recorded again.",
        )


def _with_artifacts(
    config_file: Path | None,
    project: str | None,
    action: Callable[[ArtifactMemory, str], Awaitable[Any]],
) -> Any:
    async def work(_: object, session: Session) -> Any:
        if not isinstance(session.memory, ArtifactMemory):
            raise ConfigError(
                "artifacts_disabled",
                "Artifact memory is off.",
                "Under [artifactMemory], set enabled = true, artifactRoot and rlmArtifactRoot.",
            )
        return await action(session.memory, session.caller.scope.project)

    return in_session(load_config(config_file), project, work)


def _row(card: Json) -> tuple[str, ...]:
    when = datetime.fromisoformat(card["created_at"]).astimezone()
    title = card["title"] if card["local_available"] else f"(bytes missing) {card['title']}"
    return card["experiment_id"], f"{when:%Y-%m-%d %H:%M}", f"{card['bytes']:,}", title


def _say_report(report: Json) -> None:
    findings = [
        *report["causes"].items(),
        *((artifact, "orphan") for artifact in report["orphans"]),
        *((f"tmp/{name}", "unfinished") for name in report["unfinished"]),
    ]
    if findings:
        say_table(("WHAT", "FINDING"), findings)
    say(
        f"Checked {counted(report['cards'], 'card')} and {counted(report['objects'], 'object')} "
        f"of {counted(report['bytes'], 'byte')}.{' No damage.' if report['ok'] else ''}"
    )
