"""The `import` command: it reads the files, and reports what was added and what was wrong."""

import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from dsh_honcho import InputError, Json, Scope, UnavailableError, short_id
from dsh_honcho_bundle._config import Config, load_config
from dsh_honcho_bundle._importing.discovery import find_sessions
from dsh_honcho_bundle._importing.formats import SUPPORTED
from dsh_honcho_bundle._importing.importer import Importer
from dsh_honcho_bundle._importing.source import HEAD_BYTES
from dsh_honcho_bundle._memory import OpenMemory, create_artifact_memory
from dsh_honcho_bundle._project_names import project_id
from dsh_honcho_bundle.cli._admin import flush_json, flush_summary, in_store
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import (
    counted,
    counted_memories,
    note,
    progress,
    say,
    say_json,
    warn,
)
from dsh_honcho_launcher.options import ConfigFile, examples
from dsh_honcho_sdk import Provider, fetch_model
from dsh_honcho_sdk.admin import Admin, FlushResult, Intake

commands = typer.Typer()

_STDIN = Path("-")
_PROBLEMS_SHOWN = 1000
_NOTHING_TO_READ = {"unsupported_format", "no_logs"}
_IDS_SHOWN = 5
_TALLIED = ("excluded", "private", "redacted", "truncated", "tombstones", "erased")


class ImportOptions(NamedTuple):
    """The options of the `import` command."""

    dry_run: bool = False
    upload: bool = False
    project: str | None = None
    into: str | None = None
    trust: bool = False


class ImportResult(NamedTuple):
    counts: Json
    """What `--json` shows."""
    notes: list[str]
    flushed: FlushResult | None
    """The result of delivering to Honcho, with `upload`."""


class _CountingReader(io.RawIOBase):
    """Wraps a file, and calls `advance` with the size of each read."""

    def __init__(self, file: io.BufferedReader, advance: Callable[[int], None]) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        self._advance(count := self._file.readinto(buffer))
        return count


@dataclass(slots=True)
class _Problems:
    """Counts the problems of an import, and prints the first `limit` as they are found."""

    limit: int
    count: int = 0
    shown: list[Json] = field(default_factory=list)

    def report(self, place: str, error: InputError) -> None:
        self.count += 1
        if self.count <= self.limit:
            self.shown.append({"place": place, "code": error.code, "cause": error.cause})
            warn(f"{place}: {error} [{error.code}]")

    def unreadable(self, error: OSError) -> None:
        cause = f"It cannot be read: {error.strerror}."
        self.report(str(error.filename), InputError("unreadable_file", cause))


@commands.command(
    "import",
    epilog=examples(
        "import ~/.dsh",
        "import --dry-run ~/.claude ~/.codex",
        "import --trust NOTES.md",
        "import - < a.jsonl",
    ),
)
def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            readable=False,  # One that cannot be read is reported, and the others are imported.
            help="An agent's home, a folder of sessions, a file, or - for standard input.",
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and write nothing.")
    ] = False,
    upload: Annotated[
        bool, typer.Option("--upload", help="Also send what these files hold to Honcho.")
    ] = False,
    project: Annotated[
        str | None,
        typer.Option(
            "--project",
            metavar="ID",
            help="The project of rows that name none, and of files that name no folder.",
        ),
    ] = None,
    into: Annotated[
        str | None,
        typer.Option(
            "--into", metavar="ID", help="Put everything in this project, whatever it names."
        ),
    ] = None,
    trust: Annotated[
        bool,
        typer.Option(
            "--trust",
            help="Take rules from notes, SpecStory histories and logs in repositories too.",
        ),
    ] = False,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Remember past sessions of DSH and other agents, notes, or an export.

    It reads the logs of DSH, Claude Code and Codex, DSH's export ZIP, SpecStory histories, chat
    logs with `role` and `content`, Markdown notes, and JSON Lines.

    Each row and session goes to its own project. Repeating it adds nothing. A bad row is reported
    by line and makes the command fail, and the good rows are kept.
    """
    options = ImportOptions(dry_run, upload, project, into, trust)
    counts, notes, flushed = import_paths(load_config(config_file), paths, options)
    codes = {error["code"] for error in counts["errors"]}
    if as_json:
        say_json({"dry_run": dry_run, **counts, **(flush_json(flushed) if flushed else {})})
    elif counts["projects"] or not codes or codes - _NOTHING_TO_READ:
        say(summary(counts, dry_run) + (f" {flush_summary(flushed)}" if flushed else ""))
    for text in notes:
        note(text)
    if flushed and flushed.failure:
        raise flushed.failure
    if codes and codes <= _NOTHING_TO_READ:
        raise typer.Exit(1)  # The reported errors already say what to do.
    if problems := counts["problems"]:
        raise InputError(
            "import_incomplete",
            f"The import had {counted(problems, 'problem')}.",
            "Correct what is reported and run it again: nothing is added twice.",
        )


def import_paths(
    config: Config,
    paths: Sequence[Path],
    options: ImportOptions,
    problems_shown: int = _PROBLEMS_SHOWN,
) -> ImportResult:
    """Import `paths` with progress. What cannot be imported is reported on stderr, not raised."""
    dry_run, upload, _, _, trust = options
    problems = _Problems(problems_shown)

    async def work(admin: Admin) -> ImportResult:
        provider = admin.provider
        project = await _resolve(config, provider, options.project)
        into = await _resolve(config, provider, options.into)
        # Artifact memory is created but not opened, since opening it would create its folder. An
        # import only uses it to redact artifact paths and digests.
        memory = OpenMemory(config, provider, create_artifact_memory(config, provider))
        admin = Admin(provider, memory.artifacts)
        intake = admin.start_import(problems.report, dry_run=dry_run, upload=upload)
        importer = Importer(
            memory, admin, intake, problems.report, default=project, into=into, trust=trust
        )
        await _read(importer, list(_files(paths, problems)), problems)
        await intake.finish()
        if intake.counts and not dry_run:
            await _index(admin, config, intake)
        flushed = await admin.flush(progress) if upload and not dry_run else None
        counts = _count_outcomes(intake) | {"problems": problems.count, "errors": problems.shown}
        here = into or project or memory.projects.resolve(Path.cwd(), remember=False)
        notes = _notes(config, intake, counts, here, has_default=project is not None)
        return ImportResult(counts, list(notes), flushed)

    return in_store(config, work)


async def _resolve(config: Config, provider: Provider, given: str | None) -> str | None:
    """Return the id of the project that an option names. `Scope` raises if the id is invalid."""
    if given is None:
        return None
    id_ = await project_id(config, provider, given)
    return Scope(config.provider.workspace_id, config.provider.user_peer_id, id_).project


def _files(paths: Sequence[Path], problems: _Problems) -> Iterator[tuple[Path, int]]:
    """Yield each file to read, with its size. A pipe has the size 0."""
    for given in paths:
        path = Path(os.path.expanduser(given))  # noqa: PTH111 - `Path.expanduser` can raise.
        is_folder = path != _STDIN and os.path.isdir(path)  # noqa: PTH112 - So can this.
        files = list(find_sessions(path, problems.unreadable)) if is_folder else [path]
        if not files:
            cause = "The folder holds no sessions of DSH, Claude Code, Codex or SpecStory."
            fix = f"Name any other file itself. {SUPPORTED}"
            problems.report(str(path), InputError("no_logs", cause, fix))
        for file in files:
            try:
                yield file, os.stat(sys.stdin.fileno() if file == _STDIN else file).st_size  # noqa: PTH116
            except OSError as error:
                problems.unreadable(error)


async def _read(importer: Importer, files: list[tuple[Path, int]], problems: _Problems) -> None:
    done, total, show = 0, sum(size for _, size in files), progress("Reading (kB)")

    def advance(count: int) -> None:
        nonlocal done
        done += count
        show(done // 1000, max(done, total) // 1000)

    for path, size in files:
        name, source = ("stdin", sys.stdin.fileno()) if path == _STDIN else (str(path), path)
        try:
            with open(source, "rb", closefd=path != _STDIN) as file:
                counted_file = io.BufferedReader(_CountingReader(file, advance), HEAD_BYTES)
                await importer.read(name, counted_file, size, None if path == _STDIN else path)
        except OSError as error:
            error.filename = name
            problems.unreadable(error)
    show(total // 1000, total // 1000)  # Some files, such as a subagent's, are not read to the end.


async def _index(admin: Admin, config: Config, intake: Intake) -> None:
    try:
        if admin.provider.has_local_copy:
            fetch_model(config.provider.embedding_model)
    except UnavailableError as error:
        note(error)
    if await admin.index_import(intake, progress):
        note(
            "Earlier memories still wait to be indexed by meaning, and these come after them. "
            "A search by words finds them all now. `dsh-honcho sync` finishes the indexing."
        )


def _count_outcomes(intake: Intake) -> Json:
    total = sum(intake.counts.values(), Counter())
    projects: Counter[str] = Counter()
    for scope, outcomes in intake.counts.items():
        projects[scope.project] += outcomes["added"]
    return {
        **{name: total[name] for name in ("added", "known", "forgotten")},
        **{name: intake.tally[name] for name in _TALLIED},
        "not_erased": [record.source_id for record in intake.not_erased],
        "projects": dict(projects),
    }


def summary(counts: Json, dry_run: bool) -> str:
    added = counted_memories(counts["added"])
    projects = [project for project, count in counts["projects"].items() if count]
    where = f" to {_listed(projects)}" if projects else ""
    clauses = [
        f"{'Would add' if dry_run else 'Added'} {added}{where}",
        counts["known"] and f"{counts['known']:,} already known",
        counts["forgotten"] and f"{counts['forgotten']:,} left out as forgotten",
        counts["excluded"] and f"{counted(counts['excluded'], 'turn')} in excluded folders",
        counts["private"]
        and f"{counted(counts['private'], 'turn')} marked as not to be remembered",
        counts["erased"]
        and f"{counts['erased']:,} {'to erase' if dry_run else 'erased'} as forgotten elsewhere",
    ]
    return "; ".join(filter(None, clauses)) + "."


def _notes(
    config: Config, intake: Intake, counts: Json, here: str | None, *, has_default: bool
) -> Iterator[str]:
    """Yield notes on surprising outcomes, such as why a search here may find nothing."""
    if not (intake.counts or counts["problems"] or any(counts[name] for name in _TALLIED)):
        yield "The input holds no rows and no completed turns."
    if counts["redacted"]:
        yield f"Secrets were taken out of {counted(counts['redacted'], 'entry', 'entries')}."
    if counts["truncated"]:
        yield f"Cut to the size limit: {counted(counts['truncated'], 'entry', 'entries')}."
    if intake.tally["untrusted"]:
        yield (
            "No rules are taken from notes, SpecStory histories or logs in a repository, since"
            " others may have written them. If these are your own words, run the same command"
            " with --trust to get their rules."
        )
    if remaining := intake.not_erased:
        ids = " ".join(short_id(record.source_id) for record in remaining)
        yield (
            f"--into erases nothing, so this machine keeps {counted_memories(len(remaining))} that"
            " the input marks as forgotten. To erase here too, run"
            f" `dsh-honcho forget --project {remaining[0].scope.project} {ids}`."
        )
    user = config.provider.identity.user
    if peers := sorted({scope.human for scope in intake.counts} - {user}):
        yield (
            f"Some rows are about {_listed(peers)}, and you are {user}, so you will not recall"
            " them. If that is you, declare an alias and run `dsh-honcho sweep`."
        )
    others = [each for each in counts["projects"] if each != here]
    if others and has_default:
        yield (
            f"Rows of {_listed(others)} keep their own project: --project is for those with none."
            f" To put everything in {here}, use --into."
        )
    elif others:
        yield (
            f"Memories of {_listed(others)} are recalled in their own projects, not here."
            f" See them with `dsh-honcho list --project {others[0]}`."
        )


def _listed(ids: Sequence[str]) -> str:
    more = len(ids) - _IDS_SHOWN
    return ", ".join(ids[:_IDS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
