"""What `import` does."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_agent_memory import find_logs
from dsh_honcho import InputError, Scope, UnavailableError
from dsh_honcho_bundle._config import Config, load_config
from dsh_honcho_bundle._importing.importer import Importer
from dsh_honcho_bundle._memory import OpenMemory
from dsh_honcho_bundle.cli._import_report import Problems, count_outcomes, notes, summary
from dsh_honcho_bundle.cli._outbox import deliver
from dsh_honcho_bundle.cli._output import counted, progress, say, say_json, warn
from dsh_honcho_bundle.cli._project import in_store
from dsh_honcho_sdk import Provider, fetch_model

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_STDIN = Path("-")


class _Metered(io.RawIOBase):
    """A file that tells `advance` how many bytes are read."""

    def __init__(self, file: io.BufferedReader, advance: Callable[[int], None]) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._advance(count := self._file.readinto(buffer))
        return count


def import_(
    named: Path | None,
    paths: Sequence[Path],
    project: str | None,
    into: str | None,
    *,
    dry_run: bool,
    upload: bool,
    as_json: bool,
) -> None:
    config, problems = load_config(named), Problems()
    for given in (project, into):
        if given is not None:
            Scope(config.provider.workspace_id, config.provider.user_peer_id, given)  # Checks it.

    async def work(provider: Provider) -> None:
        intake = provider.archive.intake(problems.report, dry_run=dry_run, upload=upload)
        if upload and not dry_run:
            provider.check_key()
        memory = _unopened(config, provider)
        importer = Importer(
            memory, intake, problems.report, default=project, into=into, dry_run=dry_run
        )
        await _read(importer, list(_files(paths, problems)), problems)
        await importer.finish(provider.forgetting)
        if intake.counts and not dry_run:
            if provider.has_local_copy:
                _fetch_model(config)
            rows = sum(outcomes.total() for outcomes in intake.counts.values())
            if await provider.embed_all(progress("Indexing"), intake.counts, newest=rows):
                warn(
                    "note: Earlier memories still wait to be indexed by meaning, and these come "
                    "after them. Words find them all now. `dsh-honcho sync` finishes the rest."
                )
        flushed = await deliver(provider) if upload and not dry_run else None
        counts = count_outcomes(intake, importer) | {"problems": problems.count}
        if as_json:
            delivery = flushed.describe() if flushed else {}
            say_json({"dry_run": dry_run, **counts, "errors": problems.shown, **delivery})
        else:
            say(summary(counts, dry_run) + (f" {flushed}" if flushed else ""))
        here = into or project or memory.projects.resolve(Path.cwd(), remember=False)
        for note in notes(config, intake, counts, here, is_named=project is not None):
            warn(f"note: {note}")
        if flushed and flushed.failure:
            raise flushed.failure

    in_store(config, work)
    if problems.count:
        raise InputError(
            "import_incomplete",
            f"The import had {counted(problems.count, 'problem')}.",
            "Correct what is reported and run it again: nothing is added twice.",
        )


def _unopened(config: Config, provider: Provider) -> OpenMemory:
    """Opening artifact memory would create its folder, and an import only has it conceal."""
    if not config.artifact_memory.enabled:
        return OpenMemory(config, provider)
    from dsh_artifact_memory import ArtifactMemory

    settings, state_root = config.artifact_memory, config.provider.state_root
    return OpenMemory(config, provider, ArtifactMemory(provider, settings, state_root=state_root))


def _files(paths: Sequence[Path], problems: Problems) -> Iterator[tuple[Path, int]]:
    """Give each file to read, with its size if it has one."""
    for named in paths:
        path = Path(os.path.expanduser(named))  # noqa: PTH111 - `Path.expanduser` can raise.
        is_folder = path != _STDIN and os.path.isdir(path)  # noqa: PTH112 - So can this.
        files = list(find_logs(path, problems.unreadable)) if is_folder else [path]
        if not files:
            cause = "The folder holds no DSH session logs."
            problems.report(
                str(path), InputError("no_logs", cause, "Name JSON Lines files singly.")
            )
        for file in files:
            try:
                yield (
                    file,
                    (os.fstat(sys.stdin.fileno()) if file == _STDIN else file.stat()).st_size,
                )
            except OSError as error:
                problems.unreadable(error)


async def _read(importer: Importer, files: list[tuple[Path, int]], problems: Problems) -> None:
    done, total, show = 0, sum(size for _, size in files), progress("Reading (kB)")

    def advance(count: int) -> None:
        nonlocal done
        done += count
        show(done // 1000, max(done, total) // 1000)

    for path, size in files:
        name, source = ("stdin", sys.stdin.fileno()) if path == _STDIN else (str(path), path)
        try:
            with open(source, "rb", closefd=path != _STDIN) as file:
                await importer.read(name, io.BufferedReader(_Metered(file, advance)), size)
        except OSError as error:
            error.filename = name
            problems.unreadable(error)


def _fetch_model(config: Config) -> None:
    try:
        fetch_model(config.provider.embedding_model)
    except UnavailableError as error:
        warn(f"note: {error}")
