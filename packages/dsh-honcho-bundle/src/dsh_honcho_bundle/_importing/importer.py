"""Turns session logs and JSON Lines into drafts, each for its own project."""

import io
from collections.abc import Callable
from functools import cache, partial

from dsh_agent_memory import SessionLog, is_log, is_root, keep_turn, without_stored_parts
from dsh_honcho import Caller, Draft, InputError, Scope
from dsh_honcho_bundle._importing.jsonl import ForgottenRow, LineReport, Row, read_writes
from dsh_honcho_bundle._memory import OpenMemory
from dsh_honcho_sdk.admin import Admin, Intake


class Importer:
    """Reads files into `intake`, and calls `report` for each row or turn that cannot be imported.

    `into` overrides every project. `default` is the project of a row or log that names none.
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
    ) -> None:
        self._intake, self._report, self._default, self._into = intake, report, default, into
        self._admin, self._settings = admin, memory.config.provider
        self._scope = cache(partial(Scope, self._settings.workspace_id))
        self._project_of = cache(partial(memory.projects.of_session, remember=not intake.dry_run))

    async def read(self, name: str, file: io.BufferedReader, size: int) -> None:
        """Import a session log or JSON Lines, whichever `file` holds."""

        def report(line: int, error: InputError) -> None:
            self._report(f"{name}:{line}", error)

        if not is_log(file):
            for rows in read_writes(file, report, default=self._default, into=self._into):
                if isinstance(rows, ForgottenRow):
                    self._add_tombstone(rows)
                else:
                    await self._add_rows(name, rows)
            return
        try:
            await self._add_log(SessionLog(file, size, report), report)
        except InputError as error:
            report(1, error)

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

    async def _add_log(self, log: SessionLog, report: LineReport) -> None:
        if log.header is None or not is_root(log.header):
            return
        start = log.header.get("cwd") or None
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
                await keep_turn(
                    self._intake.add, caller, turn.user, turn.assistant, turn.id, turn.created_at
                )
            except InputError as error:
                report(logged.line, error)
        self._intake.tally["private"] += log.withheld

    def _project_without_folder(self) -> str:
        if project := self._default or self._settings.project_id:
            return project
        raise InputError(
            "no_project",
            "The log does not say in which folder its session ran.",
            "Import this file with --project.",
        )
