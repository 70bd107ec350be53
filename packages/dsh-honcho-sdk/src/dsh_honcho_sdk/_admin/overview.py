"""Lists projects and sessions, and reads a session as a conversation."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from sqlite3 import Connection
from typing import cast

from dsh_honcho import InputError, Record, Scope
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._store import memories, overview
from dsh_honcho_sdk._store.rules import PERSONAL_PROJECT
from dsh_honcho_sdk._text.item_questions import without_questions

_TITLE_CHARS = 200
_MAX_NAME_CHARS = 80
_ALREADY_SHORT = re.compile(r"\w[\w.:-]{0,15}", re.ASCII)


def short_session_id(session: str) -> str:
    """Return the id that tables show. A long id is hashed, since many ids share their start."""
    if _ALREADY_SHORT.fullmatch(session):
        return session
    return f"s-{hashlib.sha256(session.encode()).hexdigest()[:8]}"


def is_reserved_session(session: str) -> bool:
    """Tell whether a session is an internal one that holds added or removed rules."""
    return session.startswith(overview.RESERVED_PREFIX)


def readable_text(record: Record) -> str:
    """Return the text to show a person.

    A digest item is shown without its questions, and a rule as the user's own quote.
    """
    if record.item is None:
        return record.text
    return record.item.quote or without_questions(record.text)


@dataclass(frozen=True, slots=True)
class ProjectSummary:
    """One project of the configured user. Artifact cards are not counted."""

    id: str
    name: str
    """The display name, which is the id until the project is renamed."""
    memories: int
    sessions: int
    last_activity: datetime | None
    """None if the project has no memories."""
    pending: int
    """How many deliveries wait to be sent to Honcho."""
    dead: int
    """How many deliveries were set aside as dead letters."""


@dataclass(frozen=True, slots=True)
class SessionSummary:
    """One session of a project."""

    id: str
    first_at: datetime
    last_at: datetime
    turns: int
    """How many prompts it has. A session that holds only notes has none."""
    memories: int
    title: str
    """The start of its digest's latest status, or else of its first prompt, on one line."""
    is_digested: bool
    """Whether the title comes from a digest."""
    origin: str | None
    """The agent or the kind of file that the session was imported from, if it was imported."""

    @property
    def short_id(self) -> str:
        return short_session_id(self.id)


@dataclass(frozen=True, slots=True)
class Conversation:
    """One page of a session."""

    session: SessionSummary
    exchanges: tuple[tuple[Record, ...], ...]
    """Oldest first. Each is a prompt with its reply, or one note or correction."""
    total: int
    """How many exchanges the whole session has."""
    digest: tuple[Record, ...]
    """The digest items of the whole session."""
    superseded_by: Mapping[str, tuple[Record, ...]]
    """The corrections and newer digest items of the memories above, by the older `source_id`."""


@dataclass(frozen=True, slots=True)
class Position:
    """Where a memory is in its session."""

    record: Record
    index: int | None
    """The number of exchanges before this memory's. None for a digest item, which is in none."""


class Overview:
    """Reads the local store for a person who browses it. Scopes are given as configured."""

    def __init__(self, parts: Parts, recover: Callable[[], Awaitable[object]]) -> None:
        """`recover` stores the writes that a crash has left only in the outbox."""
        self._identity, self._database = parts.admission.identity, parts.local.database
        self._owner = parts.settings.workspace_id, self._identity.user
        self._recover = recover

    async def projects(self) -> list[ProjectSummary]:
        """List the projects that have memories, deliveries or a name, the last active first."""
        await self._recover()
        return await self._database.read(_projects, *self._owner)

    async def project_id(self, id_or_name: str) -> str:
        """Return the id of the project with this display name, or else `id_or_name` itself."""
        names = await self._database.read(overview.project_names, *self._owner)
        named = (id_ for id_, name in names.items() if name == id_or_name)
        return id_or_name if id_or_name in names else next(named, id_or_name)

    async def rename_project(self, id: str, name: str) -> None:
        """Give a project a display name on this machine. An empty name removes it.

        The id, which Honcho and other machines use, does not change.
        """
        name = " ".join(name.split())
        if len(name) > _MAX_NAME_CHARS or not name.isprintable():
            raise InputError(
                "invalid_name",
                f"A project's name may have at most {_MAX_NAME_CHARS} printable characters.",
            )
        await self._database.write(_rename, Scope(*self._owner, id), name)

    async def sessions(
        self, scope: Scope, limit: int = 50, offset: int = 0
    ) -> list[SessionSummary]:
        """List a page of sessions, the last active first. Reserved sessions are left out."""
        await self._recover()
        return await self._database.read(_sessions, self._identity.scope(scope), limit, offset)

    async def find_session(self, scope: Scope, prefix: str, *, exact: bool = False) -> str:
        """Return the whole id of a session, given that id, its short id, or a unique prefix.

        With `exact`, a prefix is not enough. The session may have been forgotten. It raises
        `InputError` with the code `unknown_session` or `ambiguous_session`.
        """
        await self._recover()
        return await self._database.read(_find_session, self._identity.scope(scope), prefix, exact)

    async def conversation(
        self, scope: Scope, session: str, limit: int = 50, offset: int = 0
    ) -> Conversation:
        """Read `limit` exchanges of the session with this whole id, skipping the first `offset`."""
        await self._recover()
        scope = self._identity.scope(scope)
        return await self._database.read(_conversation, scope, session, limit, offset)

    async def position(self, scope: Scope, id: str) -> Position:
        """Find the memory whose `source_id` starts with `id`, and its place in `conversation`."""
        await self._recover()
        return await self._database.read(_position, self._identity.scope(scope), id)

    async def turns_by_day(self, scope: Scope, days: int = 30) -> dict[date, int]:
        """Count the turns of each of the last `days` local days, oldest first, zeros included."""
        first = datetime.now().astimezone().date() - timedelta(days - 1)
        since, scope = datetime.combine(first, time()).astimezone(), self._identity.scope(scope)
        counts = await self._database.read(overview.turns_by_day, scope, since)
        return {day: counts[day] for day in (first + timedelta(n) for n in range(days))}


def _projects(db: Connection, workspace: str, human: str) -> list[ProjectSummary]:
    found = []
    for id_, name in sorted(overview.project_names(db, workspace, human).items()):
        scope = Scope(workspace, human, id_)
        totals, undelivered = overview.totals(db, scope), overview.count_undelivered(db, scope)
        if id_ != PERSONAL_PROJECT and (name or totals[0] or any(undelivered)):
            found.append(ProjectSummary(id_, name or id_, *totals, *undelivered))
    return sorted(found, key=lambda p: (p.memories > 0, p.last_activity), reverse=True)


def _rename(db: Connection, scope: Scope, name: str) -> None:
    names = overview.project_names(db, scope.workspace, scope.human)
    if any(name in pair for pair in names.items() if pair[0] != scope.project):
        raise InputError(
            "name_in_use", "Another project has that name or id.", "Choose another name."
        )
    overview.set_project_name(db, scope, name)


def _sessions(db: Connection, scope: Scope, limit: int, offset: int) -> list[SessionSummary]:
    return [
        _summary(db, scope, row, memories.digest_items(db, scope, row.id))
        for row in overview.newest_sessions(db, scope, limit, offset)
    ]


def _summary(
    db: Connection, scope: Scope, row: overview.SessionRow, digest: list[Record]
) -> SessionSummary:
    statuses = [each for each in digest if each.item and each.item.kind == "status"]
    latest = max(reversed(statuses), key=lambda each: each.created_at, default=None)
    opening = cast(Record, memories.get(db, scope, overview.opening_id(db, scope, row.id)))
    text = readable_text(latest) if latest else opening.text
    title = " ".join(text.split(maxsplit=_TITLE_CHARS))
    if len(title) > _TITLE_CHARS:
        title = f"{title[:_TITLE_CHARS].rstrip()}…"
    return SessionSummary(*row, title, is_digested=latest is not None, origin=opening.origin)


def _find_session(db: Connection, scope: Scope, wanted: str, exact: bool) -> str:
    stored = overview.session_ids(db, scope)
    if wanted in stored:
        return wanted
    # Include forgotten sessions, or a forgotten id could match another session as a prefix.
    ids = {*stored, *overview.forgotten_session_ids(db, scope)}
    found = {wanted} & ids or {id_ for id_ in ids if short_session_id(id_) == wanted}
    if wanted and not (found or exact):
        found = {id_ for id_ in stored if id_.startswith(wanted)}
    if len(found) > 1:
        raise InputError(
            "ambiguous_session",
            f"{len(found):,} sessions have an id that starts like this.",
            "Give more of the id. `dsh-honcho sessions --json` shows the whole ids.",
        )
    if not found:
        raise _unknown_session()
    return found.pop()


def _unknown_session() -> InputError:
    return InputError(
        "unknown_session",
        "No session of this project has that id.",
        "Use an id as `dsh-honcho sessions` shows it.",
    )


def _conversation(
    db: Connection, scope: Scope, session: str, limit: int, offset: int
) -> Conversation:
    if (row := overview.session(db, scope, session)) is None:
        raise _unknown_session()
    ids = overview.delivery_ids(db, scope, session)
    digest = memories.digest_items(db, scope, session)
    exchanges = tuple(memories.of_delivery(db, scope, id_) for id_ in ids[offset:][:limit])
    shown = [record.source_id for records in (digest, *exchanges) for record in records]
    newer = memories.superseding(db, scope, shown)
    return Conversation(_summary(db, scope, row, digest), exchanges, len(ids), tuple(digest), newer)


def _position(db: Connection, scope: Scope, prefix: str) -> Position:
    record = memories.with_prefix(db, scope, prefix)
    ids = overview.delivery_ids(db, scope, record.session)
    return Position(record, ids.index(record.delivery_id) if record.delivery_id in ids else None)
