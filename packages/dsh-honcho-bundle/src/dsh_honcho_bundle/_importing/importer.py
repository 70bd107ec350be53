"""Turns what the readers find into drafts, each for its own project."""

import codecs
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from zstandard import ZstdError

from dsh_agent_memory import SessionLog, is_root, keep_turn, without_stored_parts
from dsh_honcho import Admission, Caller, Draft, InputError, Part, Receipt, Scope
from dsh_honcho_bundle._importing import dsh_export, formats, jsonl
from dsh_honcho_bundle._importing.discovery import agent_homes, repository_of
from dsh_honcho_bundle._importing.jsonl import ForgottenRow, Row
from dsh_honcho_bundle._importing.source import Entry, Source, key_of
from dsh_honcho_bundle._importing.turns import absolute_folder, by_reply
from dsh_honcho_bundle._memory import OpenMemory
from dsh_honcho_sdk.admin import Admin, Intake


class Importer:
    """Reads files into `intake`, and calls `report` for each row or turn that cannot be imported.

    `into` overrides every project. `default` is the project of a row or log that names none.
    With `trust`, files that anybody could have written count as the user's own words.
    """

    def __init__(
        self,
        memory: OpenMemory,
        admin: Admin,
        intake: Intake,
        report: Callable[[str, InputError], None],
        *,
        default: str | None,
        into: str | None,
        trust: bool = False,
    ) -> None:
        self._trust = trust
        self._intake, self._report, self._default, self._into = intake, report, default, into
        self._admin, self._settings = admin, memory.config.provider
        self._scope = cache(partial(Scope, self._settings.workspace_id))
        self._project_of = cache(partial(memory.projects.of_session, remember=not intake.dry_run))
        self._project_of_file = cache(self._find_project_of_file)

    async def read(
        self, name: str, file: "io.BufferedReader[Any]", size: int, path: Path | None = None
    ) -> None:
        """Import `file`, whatever its format. Standard input has no `path`."""

        def report(line: int, error: InputError) -> None:
            self._report(f"{name}:{line}", error)

        try:
            await self._add_source(name, Source(file, size, report, path).decompressed())
        except InputError as error:
            self._report(name if error.code == "unsupported_format" else f"{name}:1", error)
        except (ZstdError, *dsh_export.ZIP_ERRORS):
            report(1, InputError("damaged_log", "The compressed file cannot be read to its end."))

    async def _add_source(self, name: str, source: Source) -> None:
        if source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError("not_utf8", "The file is UTF-16.", "Save it again as UTF-8.")
        if dsh_export.recognizes(source):
            for log in dsh_export.logs_in(source):
                await self._add_log(log)
        elif formats.is_dsh_log(source):
            await self._add_log(source)
        elif reader := formats.reader_of(source):
            await self._add_entries(reader, source)
        elif jsonl.resembles_rows(source):
            await self._add_json_lines(name, source)
        else:
            raise formats.unsupported()

    async def _add_json_lines(self, name: str, source: Source) -> None:
        default, into = self._default, self._into
        for rows in jsonl.read_writes(source.file, source.report, default=default, into=into):
            if isinstance(rows, ForgottenRow):
                self._add_tombstone(rows)
            else:
                await self._add_rows(name, rows)

    def _add_tombstone(self, row: ForgottenRow) -> None:
        project = self._into or row.project
        scope = self._scope(row.observed or self._settings.user_peer_id, project)
        self._intake.add_tombstone(row.tombstone(scope), moved=project != row.project)

    async def _add_rows(self, name: str, rows: tuple[Row, ...]) -> None:
        first, places = rows[0], [f"{name}:{row.line}" for row in rows]
        scope = self._scope(first.observed or self._settings.user_peer_id, first.project)
        parts = tuple(row.part for row in rows)
        try:
            draft = Draft(scope, first.session, parts, observer=first.observer)
            await self._intake.add(draft, places)
        except InputError as error:
            if error.code == "not_to_be_remembered":
                return
            if len(rows) == 1:
                self._report(places[0], error)
                return
            for row in rows:  # One side of the exchange may be good.
                await self._add_rows(name, (row,))

    async def _add_log(self, source: Source) -> None:
        log = SessionLog(source.file, source.size, source.report)
        is_trusted = self._trust or not _is_in_repository(source.path)
        write = self._intake.add if is_trusted else partial(self._add_untrusted, "dsh-log")
        if log.header is None or not is_root(log.header):
            return
        start = absolute_folder(log.header["cwd"]) if log.header.get("cwd") else None
        for logged in log.turns():
            explicit = self._into or (None if start else self._project_without_folder())
            project = self._project_of(start, logged.folders, explicit)
            if project is None:
                self._intake.tally["excluded"] += 1
                continue
            scope = self._scope(self._settings.user_peer_id, project)
            caller = Caller(scope, log.header["id"])
            turn = await without_stored_parts(self._admin.has_seen, caller, logged.turn)
            try:
                await keep_turn(write, caller, turn.user, turn.assistant, turn.id, turn.created_at)
            except InputError as error:
                source.report(logged.line, error)
        self._intake.tally["private"] += log.withheld

    async def _add_entries(self, reader: formats.Reader, source: Source) -> None:
        path = source.path and Path(os.path.realpath(source.path))
        is_trusted = self._trust or not (reader.is_shared or _is_in_repository(source.path))
        for entry in self._with_consent(reader.read(source)):
            if reader.names_folders:
                explicit = self._into or (None if entry.folder else self._project_without_folder())
                project = self._project_of(entry.folder, entry.visited, explicit)
            else:
                project = self._project_of_file(path)
            if project is None:
                self._intake.tally["excluded"] += 1
                continue
            caller = Caller(self._scope(self._settings.user_peer_id, project), entry.session)
            try:
                await self._add_entry(caller, entry, reader.origin, is_trusted)
            except InputError as error:
                if error.code not in ("not_to_be_remembered", "empty_text"):
                    source.report(entry.line, error)

    def _with_consent(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Apply opt-outs and `<private>` tags across all prompts that share one reply.

        Live capture treats such prompts as one turn, so an import must too.
        """
        for *earlier, last in by_reply(entries):
            if not earlier:
                yield last
                continue
            prompts = "\n\n".join(entry.text for entry in (*earlier, last))
            try:
                Admission.check_consent(prompts)
            except InputError:
                self._intake.tally["private"] += 1
                continue
            yield from earlier
            yield replace(last, reply=Admission.without_private(last.reply or "", prompt=prompts))

    async def _add_entry(self, caller: Caller, entry: Entry, origin: str, is_trusted: bool) -> None:
        def named(part: Part, key: str) -> Part:
            # The ids do not depend on the session, so a fork's copy of a turn is already known.
            return replace(part, source_id=key_of(origin, key, part.role))

        async def write(draft: Draft) -> Receipt:
            first, *replies = (named(part, entry.key) for part in draft.parts)
            if entry.unanswered_key and entry.unanswered_key != entry.key:
                unanswered = named(first, entry.unanswered_key)
                with suppress(InputError):  # `add` raises it again, and counts it.
                    if await self._admin.has_seen(replace(draft, parts=(unanswered,))):
                        first = unanswered
            add = self._intake.add if is_trusted else partial(self._add_untrusted, origin)
            return await add(replace(draft, parts=(first, *replies), observer=origin))

        if entry.reply is None:
            note = Part("note", entry.text)
            await write(Draft(caller.scope, caller.session, (note,), None, entry.created_at))
        else:
            await keep_turn(write, caller, entry.text, entry.reply, None, entry.created_at)

    async def _add_untrusted(self, origin: str, draft: Draft) -> Receipt:
        """Add `draft` with `origin`, not the user, as its author, so that it yields no rules."""
        first, *replies = draft.parts
        parts = (replace(first, created_by_peer=origin), *replies)
        receipt = await self._intake.add(replace(draft, parts=parts, observer=origin))
        self._intake.tally["untrusted"] += 1
        return receipt

    def _find_project_of_file(self, path: Path | None) -> str | None:
        """Choose the project for a file whose format does not record a working folder.

        Unless an option names one, it is the project of the repository or SpecStory folder that
        holds the file, or else of the working folder.
        """
        explicit, around = self._into or self._default, path.parents if path else ()
        owner = next((each.parent for each in around if each.name == ".specstory"), None)
        if path and not owner and repository_of(path):
            owner = path.parent
        start = owner or (None if explicit else Path.cwd())
        return self._project_of(start, tuple(around[:1]), explicit)

    def _project_without_folder(self) -> str:
        if project := self._default or self._settings.project_id:
            return project
        raise InputError(
            "no_project",
            "The log does not say in which folder its session ran.",
            "Import this file with --project.",
        )


def _is_in_repository(path: Path | None) -> bool:
    """Tell whether a log is inside a git repository. Logs in an agent's home never count."""
    if path is None:
        return False
    real = Path(os.path.realpath(path))
    homes = map(os.path.realpath, agent_homes(os.environ).values())
    return bool(repository_of(real)) and not any(map(real.is_relative_to, homes))
