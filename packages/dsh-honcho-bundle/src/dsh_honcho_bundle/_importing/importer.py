"""From files to drafts: each row and each session into its own project."""

import io
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from dsh_agent_memory import SessionLog, is_log, is_root, keep_turn
from dsh_honcho import Caller, Draft, InputError, Receipt, Scope
from dsh_honcho_bundle._continued import without_stored_parts
from dsh_honcho_bundle._folders import session_project
from dsh_honcho_bundle._importing.jsonl import ForgottenRow, Row, read_writes
from dsh_honcho_bundle._memory import OpenMemory
from dsh_honcho_sdk import Forgetting, Intake, Tombstone


class Importer:
    """Feeds `intake`, and tells `report` of all that it cannot.

    `into` is the project of everything, and `default` that of a row or log which names none.
    """

    def __init__(
        self,
        memory: OpenMemory,
        intake: Intake,
        report: Callable[[str, InputError], None],
        *,
        default: str | None,
        into: str | None,
        dry_run: bool,
    ) -> None:
        self.tally: Counter[str] = Counter()
        """Writes that were `redacted` or `truncated`, turns that were `excluded` or `private`,
        `tombstones`, and the memories that those `erased`.
        """
        self._intake, self._report, self._artifacts = intake, report, memory.artifacts
        self._default, self._into, self._dry_run = default, into, dry_run
        self._memory, self._settings = memory, memory.config.provider
        self._scope = cache(partial(Scope, self._settings.workspace_id))
        self._tombstones: defaultdict[bool, list[Tombstone]] = defaultdict(list)
        """By whether they erase a memory that is stored here."""
        self._resolve = cache(memory.projects.resolve)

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

    async def finish(self, forgetting: Forgetting) -> None:
        """Keep what is left, and then erase what the files say is forgotten."""
        await self._intake.flush()
        for erase, tombstones in self._tombstones.items():
            erased = await forgetting.take_in(tombstones, erase=erase, dry_run=self._dry_run)
            self.tally.update(erased=erased, tombstones=len(tombstones))

    def _add_tombstone(self, row: ForgottenRow) -> None:
        project = self._into or row.project
        scope = self._scope(row.observed or self._settings.user_peer_id, project)
        # A memory that was moved to another project is forgotten only in the one that it left.
        self._tombstones[project == row.project].append(row.tombstone(scope))

    async def _add_rows(self, name: str, rows: tuple[Row, ...]) -> None:
        first, places = rows[0], [f"{name}:{row.line}" for row in rows]
        scope = self._scope(first.observed or self._settings.user_peer_id, first.project)
        parts = tuple(row.part for row in rows)
        try:
            await self._add(Draft(scope, first.session, parts, observer=first.observer), places)
        except InputError as error:
            if error.code == "not_to_be_remembered":
                return
            if len(rows) == 1:
                self._report(places[0], error)
                return
            for row in rows:  # One side of the exchange may be good.
                await self._add_rows(name, (row,))

    async def _add_log(self, log: SessionLog, report: Callable[[int, InputError], None]) -> None:
        if log.header is None or not is_root(log.header):
            return
        start = log.header.get("cwd") or None
        for logged in log.turns():
            named = self._into or (None if start else self._project_without_folder())
            project = session_project(
                self._resolve, start, logged.folders, named, remember=not self._dry_run
            )
            if project is None:
                self.tally["excluded"] += 1
                continue
            scope = self._scope(self._settings.user_peer_id, project)
            caller = Caller(scope, log.header["id"])
            turn = await without_stored_parts(self._memory, caller, logged.turn)
            try:
                await keep_turn(
                    self._add, caller, turn.user, turn.assistant, turn.id, turn.created_at
                )
            except InputError as error:
                report(logged.line, error)

    def _project_without_folder(self) -> str:
        if project := self._default or self._settings.project_id:
            return project
        raise InputError(
            "no_project",
            "The log does not say in which folder its session ran.",
            "Import this file with --project.",
        )

    async def _add(self, draft: Draft, places: Sequence[str] = ()) -> Receipt:
        parts = draft.parts
        if artifacts := self._artifacts:
            parts = tuple(replace(p, text=artifacts.conceal(draft.scope, p.text)) for p in parts)
        concealed = parts != draft.parts
        try:
            receipt = await self._intake.add(replace(draft, parts=parts), places)
        except InputError as error:
            self.tally["private"] += error.code == "not_to_be_remembered"
            raise
        self.tally["redacted"] += receipt.redacted or concealed
        self.tally["truncated"] += receipt.truncated
        return receipt
