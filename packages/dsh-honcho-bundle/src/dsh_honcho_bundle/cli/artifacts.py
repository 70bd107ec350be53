"""The commands that add, get, list and check artifacts. They never delete anything."""

import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from dsh_artifact_memory import ArtifactMemory
from dsh_honcho import Caller, ConfigError, Json, StorageError
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._copying import copy_to_file, copy_to_stdout
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import counted, progress, say, say_json, say_table, warn
from dsh_honcho_bundle.cli._project import in_session
from dsh_honcho_launcher.options import ConfigFile, Project, examples, pass_config_down

commands = typer.Typer()

artifacts = typer.Typer(no_args_is_help=True)
commands.add_typer(artifacts, name="artifacts")

_STDOUT = Path("-")


@artifacts.callback(epilog=examples("artifacts add churn.csv", "artifacts list"))
def _artifacts_group(context: typer.Context, config_file: ConfigFile = None) -> None:
    """Keep files byte for byte, and get them back."""
    pass_config_down(context, config_file)


@artifacts.command(
    epilog=examples("artifacts add churn.csv", 'artifacts add q3.pdf --title "Audit" --tag finance')
)
def add(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to keep a copy of.")],
    title: Annotated[str | None, typer.Option(help="What it is. Default: the file's name.")] = None,
    summary: Annotated[str | None, typer.Option(help="What it holds and is good for.")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", help="A label to search for. It can be repeated.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="The name of the data's origin.")] = None,
    source_version: Annotated[
        str | None, typer.Option(help="The origin's snapshot or revision.")
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Keep a copy of a file, with a card that search finds.

    The bytes stay on this machine, and are not redacted. Adding the same file again updates its
    card.
    """
    card = {"title": title, "summary": summary, "tags": tags}
    card |= {"source": source, "source_version": source_version}
    kept = _with_artifacts(
        config_file, project, lambda memory, caller: memory.add(caller, file, **card)
    )
    if as_json:
        say_json(kept)
    else:
        known = " The project already had these bytes." if kept["deduplicated"] else ""
        say(f"Added {kept['experiment_id']} ({counted(kept['bytes'], 'byte')}).{known}")


@artifacts.command(
    epilog=examples("artifacts get exp_k5qwc3 -o churn.csv", "artifacts get exp_k5qwc3 | head")
)
def get(
    id: Annotated[
        str, typer.Argument(metavar="ID", help="The experiment's or artifact's id, or its start.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The file to write, or - for standard output."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Verify an artifact, and write its exact bytes to a file or a pipe.

    --json prints the card and the stored file's path, and writes the bytes only with --output.
    """
    if output is None and not as_json and sys.stdout.isatty():
        raise typer.BadParameter("give --output FILE, or `-o -` to print the bytes here.")
    if output == _STDOUT and as_json:
        raise typer.BadParameter("--json and the bytes cannot both go to standard output.")
    found = _with_artifacts(config_file, project, lambda memory, c: memory.get(c.scope, id))
    stored = Path(found["path"]), found["sha256"]
    if output and output != _STDOUT:
        copy_to_file(*stored, output, overwrite=force)
        warn(f"Wrote {counted(found['bytes'], 'byte')} to {output}, verified.")
    elif not as_json:
        copy_to_stdout(*stored)
    if as_json:
        say_json(found)


@artifacts.command("list", epilog=examples("artifacts list", "artifacts list --json"))
def list_(project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None) -> None:
    """List a project's artifact cards, newest first."""
    cards = _with_artifacts(config_file, project, lambda memory, c: memory.list(c.scope.project))
    if as_json:
        say_json(cards)
    elif cards:
        say_table(("EXPERIMENT", "WHEN", "BYTES", "TITLE"), [_row(card) for card in cards])
    else:
        warn("No artifacts in this project. `dsh-honcho artifacts add FILE` keeps one.")


@artifacts.command(epilog=examples("artifacts verify", "artifacts verify --project billing --json"))
def verify(
    project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None
) -> None:
    """Hash a project's artifacts, and report damage and orphans.

    It fails if a card or its bytes are damaged or missing. An orphan is a stored file that has
    no card; it only takes up space.
    """
    show = progress("Bytes hashed")
    report = _with_artifacts(
        config_file, project, lambda memory, caller: memory.verify(caller.scope.project, show)
    )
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
    action: Callable[[ArtifactMemory, Caller], Awaitable[Any]],
) -> Any:
    async def work(_: object, session: Session) -> Any:
        if not isinstance(session.memory, ArtifactMemory):
            raise ConfigError(
                "artifacts_disabled",
                "Artifact memory is off.",
                "Under [artifactMemory], set enabled = true and artifactRoot = '~/dsh-artifacts'.",
            )
        return await action(session.memory, session.caller)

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
