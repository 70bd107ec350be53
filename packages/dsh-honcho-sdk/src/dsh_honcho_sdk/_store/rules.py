"""Stores the statements that make or end rules, as spans of `memories` without their text.

A new memory is scanned as it is stored. The memories of an older store, or of an older detector,
are scanned newest first by `scan_some`.
"""

import hashlib
import json
import struct
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from sqlite3 import Connection
from typing import NamedTuple

from dsh_honcho import Record, Scope
from dsh_honcho_sdk._store.keys import scope_key
from dsh_honcho_sdk._text import analysis
from dsh_honcho_sdk._text.rules import detection, quotes
from dsh_honcho_sdk._text.rules.detection import CERTAIN, EXPLICIT, Kind, Statement
from dsh_honcho_sdk._text.rules.subjects import Subject, withdraws

DETECTOR_VERSION = 1000 * analysis.VERSION + 14
"""Raise the last number when the detector changes, and every memory is scanned again."""

PERSONAL_PROJECT = "dsh-honcho-personal-rules-7c1e94b2"
"""Holds the rules for all projects. Its suffix keeps it apart from any real project."""
ADDED, COPIED, REMOVED = (f"dsh-honcho:rules:{name}" for name in ("added", "copied", "removed"))
"""The reserved sessions: rules added by command, personal rules copied for Honcho, and removals."""

_SCAN_BATCH = 400
_PLAINEST_CUES = ("always", "never", "from now on", "told you", "以后", "不要", "记住")
_NEWEST_CERTAIN, _NEWEST_POSSIBLE = 1000, 200
"""How many of a project's newest statements are read. Added and personal rules are always read."""

_SELECT = """
    SELECT m.created_at, s.memory, s.start, s.stop, s.number, s.kind, s.score, s.everywhere,
        s.subject, m.source_id, m.session, s.scope
    FROM statements s {} CROSS JOIN memories m ON m.id = s.memory WHERE
"""


class Said(NamedTuple):
    """A stored statement. These sort in the order in which they were said."""

    micros: int
    memory: int
    start: int
    stop: int
    number: int
    """Its place among the statements of its memory, from 1."""
    kind: int
    score: int
    everywhere: bool
    subject: Subject
    source_id: str
    session: str
    scope: int


def personal(scope: Scope) -> Scope:
    """Return the scope that holds the personal rules of the human of `scope`."""
    return replace(scope, project=PERSONAL_PROJECT)


def copy_id(source_id: str, micros: int) -> str:
    """Return the id of a memory's copy among the personal rules.

    An imported id may not be unique across projects, so it is hashed with the memory's time.
    """
    is_digest = len(source_id) == hashlib.sha256().digest_size * 2
    return source_id if is_digest else hashlib.sha256(f"{micros} {source_id}".encode()).hexdigest()


def add(db: Connection, scope: int, memory: int, record: Record) -> None:
    """Scan a memory that has just been stored."""
    if not db.execute("SELECT 1 FROM rule_scans WHERE scope = ?", (scope,)).fetchone():
        _set_unscanned(db, scope, _unscanned(db, scope, below=memory))
    _scan(
        db, record.scope, scope, memory, record.role, record.session, record.by_human, record.text
    )


def rescan_session(db: Connection, scope: Scope, session: str, quote: str) -> None:
    """Rescan the prompts that may contain `quote`, after a digest rule was added or removed."""
    key, longest_word = scope_key(db, scope), max(quote.split(), key=len, default="")
    rows = db.execute(
        "SELECT id, role, session, created_by_peer = ?, text FROM memories"
        " WHERE scope = ? AND session = ? AND role = 'user' AND instr(text, ?)",
        (scope.human, key, session, longest_word),
    )
    for memory, *fields in rows.fetchall():
        remove(db, key, [memory])
        _scan(db, scope, key, memory, *fields)


def remove(db: Connection, scope: int, memories: list[int]) -> None:
    delete = "DELETE FROM statements WHERE scope = ? AND memory IN (SELECT value FROM json_each(?))"
    db.execute(delete, (scope, json.dumps(memories)))


def unscanned_scopes(db: Connection, scope: Scope) -> list[Scope]:
    """List the human's scopes that have memories to scan, with `scope` first."""
    rows = db.execute(
        "SELECT id, project FROM scopes WHERE (workspace, human) = (?, ?) ORDER BY project != ?",
        (scope.workspace, scope.human, scope.project),
    ).fetchall()
    return [replace(scope, project=project) for key, project in rows if _unscanned(db, key)]


def scan_some(db: Connection, scope: Scope, seconds: float) -> bool:
    """Scan the newest unscanned memories for about `seconds`. Return whether any remain."""
    deadline, key = time.monotonic() + seconds, scope_key(db, scope)
    unscanned = _unscanned(db, key)
    while unscanned and time.monotonic() < deadline:
        rows = db.execute(
            "SELECT id, role, session, created_by_peer = ?, iif(role = 'assistant', '', text)"
            " FROM memories WHERE id IN (SELECT id FROM memories WHERE scope = ? AND id <= ?"
            " ORDER BY +id DESC LIMIT ?) ORDER BY id DESC",
            (scope.human, key, unscanned, _SCAN_BATCH),
        ).fetchall()
        unscanned = unscanned if rows else 0
        for memory, *fields in rows:
            remove(db, key, [memory])
            _scan(db, scope, key, memory, *fields)
            unscanned = memory - 1
            if time.monotonic() > deadline:
                break
    _set_unscanned(db, key, unscanned)
    return unscanned > 0


def scan_likeliest(db: Connection, scope: Scope, seconds: float) -> bool:
    """Like `scan_some`, but start with the memories that have an obvious cue, such as "never"."""
    deadline, key = time.monotonic() + seconds, scope_key(db, scope)
    has_cue = " OR ".join("substr(text, 1, 300) LIKE ?" for _ in _PLAINEST_CUES)
    rows = db.execute(
        "SELECT id, role, session, created_by_peer = ?, text FROM memories WHERE scope = ?"
        f" AND +id <= ? AND role != 'assistant' AND ({has_cue})"
        " AND id NOT IN (SELECT memory FROM statements WHERE scope = ?) ORDER BY created_at DESC",
        (scope.human, key, _unscanned(db, key), *(f"%{cue}%" for cue in _PLAINEST_CUES), key),
    )
    with closing(rows):
        for memory, *fields in rows:
            _scan(db, scope, key, memory, *fields)
            if time.monotonic() > deadline:
                break
    return scan_some(db, scope, deadline - time.monotonic())


def of_project(db: Connection, scope: Scope) -> list[Said]:
    """Read the project's statements, except those that apply to all projects."""
    select = f"{_SELECT.format('INDEXED BY statements_by_rank')} s.scope = ? AND rank = ?"
    limits = {0: _NEWEST_POSSIBLE, 1: _NEWEST_CERTAIN, 2: -1}
    return [
        said
        for rank, limit in limits.items()
        for said in _read(
            db, f"{select} ORDER BY s.created_at DESC LIMIT ?", scope_key(db, scope), rank, limit
        )
    ]


def of_all_projects(db: Connection, scope: Scope) -> list[Said]:
    """Read the human's statements that apply to all projects, wherever they were made."""
    select = (
        f"{_SELECT.format('INDEXED BY statements_by_rank')} rank = 3"
        " AND s.scope IN (SELECT id FROM scopes WHERE (workspace, human) = (?, ?))"
    )
    return list(_read(db, select, scope.workspace, scope.human))


def withdrawals_in_source_project(
    db: Connection, statements: list[Said]
) -> Iterator[tuple[Said, Said]]:
    """Pair each personal rule with its later withdrawals in the project where it was said."""
    select = f"{_SELECT.format('')} s.scope = ? AND s.kind = ? AND NOT s.everywhere"
    rules = [said for said in statements if said.everywhere and said.kind == Kind.RULE]
    for scope in {said.scope for said in rules}:
        for withdrawal in _read(db, select, scope, Kind.WITHDRAWAL):
            for rule in rules:
                if rule.scope == scope and rule < withdrawal and _names(db, withdrawal, rule):
                    yield rule, withdrawal


def _names(db: Connection, withdrawal: Said, rule: Said) -> bool:
    if withdrawal.subject.terms:
        return withdraws(withdrawal.subject, rule.subject)
    # A withdrawal with no subject ("Forget that rule") ends the session's latest rule.
    select = f"{_SELECT.format('')} s.scope = ? AND m.session = ? AND s.kind = ? AND s.score >= ?"
    said = _read(db, select, rule.scope, withdrawal.session, Kind.RULE, CERTAIN)
    return rule == max((each for each in said if each < withdrawal), default=None)


def may_change_personal(db: Connection, record: Record) -> bool:
    """Tell whether a memory has a statement that may add or end a rule for all projects."""
    select = (
        "SELECT 1 FROM memories m CROSS JOIN statements s ON (s.scope, s.memory) = (m.scope, m.id)"
        " WHERE m.scope = ? AND source_id = ? AND (everywhere OR s.kind = ?)"
    )
    values = scope_key(db, record.scope), record.source_id, Kind.WITHDRAWAL
    return bool(db.execute(select, values).fetchone())


def revision(db: Connection) -> tuple[object, ...]:
    """Return a value that changes whenever the rules of any project may have changed."""
    return tuple(
        db.execute(
            "SELECT count(*), total(memory), (SELECT total(removals) FROM scopes),"
            " (SELECT total(version + unscanned) FROM rule_scans),"
            " (SELECT count(*) FROM forgotten),"
            " (SELECT total(id) FROM memories INDEXED BY corrections WHERE role = 'correction')"
            " FROM statements"
        ).fetchone()
    )


def text_of(db: Connection, said: Said) -> str:
    (text,) = db.execute("SELECT text FROM memories WHERE id = ?", (said.memory,)).fetchone()
    return " ".join(text[said.start : said.stop].split())


def corrections(db: Connection, scope: int) -> list[tuple[str | None, int, str]]:
    """List the `supersedes`, row id and text of each correction.

    The text is empty unless the correction is the user's removal of a rule.
    """
    return db.execute(
        "SELECT supersedes, id, iif(session = ? AND created_by_peer = (SELECT human FROM scopes"
        " WHERE id = scope), text, '') FROM memories INDEXED BY corrections"
        " WHERE scope = ? AND role = 'correction'",
        (REMOVED, scope),
    ).fetchall()


def _read(db: Connection, select: str, *values: object) -> Iterator[Said]:
    for row in db.execute(select, values):
        yield Said._make((*row[:8], _unpack(row[8]), *row[9:]))


def _scan(
    db: Connection,
    scope: Scope,
    key: int,
    memory: int,
    role: str,
    session: str,
    by_human: bool,
    text: str,
) -> None:
    is_personal = scope.project == PERSONAL_PROJECT
    found = _statements(role, session, text, by_human=by_human, is_personal=is_personal)
    # Personal statements are numbered first, so that they have the same numbers in their copy.
    numbered = dict(enumerate(sorted(found, key=lambda each: not each.everywhere), 1))
    if role == "user" and by_human and not is_personal:
        numbered = quotes.with_quoted(numbered, text, _quotes(db, key, session))
    for number, each in numbered.items():
        everywhere = each.everywhere or is_personal
        rank = 3 if everywhere else (each.score >= CERTAIN) + (each.score >= EXPLICIT)
        db.execute(
            "INSERT OR REPLACE INTO statements"
            " SELECT scope, id, ?, created_at, ?, ?, ?, ?, ?, ?, ? FROM memories WHERE id = ?",
            (number, rank, *each[:4], everywhere, _pack(each.subject), memory),
        )


def _quotes(db: Connection, scope: int, session: str) -> list[str]:
    """List the quotes of a session's digest rules, except the corrected and replaced ones."""
    rows = db.execute(
        "SELECT json_extract(item, '$.quote') AS quote FROM memories m INDEXED BY digest_items"
        " WHERE scope = ? AND session = ? AND role = 'digest' AND quote NOT NULL AND NOT EXISTS"
        " (SELECT 1 FROM memories INDEXED BY corrections"
        " WHERE scope = m.scope AND role = 'correction' AND supersedes = m.source_id)"
        " AND NOT EXISTS (SELECT 1 FROM memories INDEXED BY replacing_items WHERE scope = m.scope"
        " AND role = 'digest' AND supersedes = m.source_id AND created_at >= m.created_at)",
        (scope, session),
    )
    return sorted(quote for (quote,) in rows)


def _statements(
    role: str, session: str, text: str, *, by_human: bool, is_personal: bool
) -> list[Statement]:
    if by_human and role == "note" and session in (ADDED, COPIED):
        return detection.in_lines(text, added=session == ADDED)
    if is_personal or session == REMOVED:
        return []
    is_own = by_human and role in ("user", "note", "correction")
    found = detection.in_prompt(text, is_note=role != "user") if is_own else []
    if role != "correction":
        return found
    rules = [each for each in found if each.is_certain_rule]
    stops = {each.stop for each in rules}
    return rules + [each for each in detection.in_correction(text) if each.stop not in stops]


def _unscanned(db: Connection, scope: int, below: int = 2**62) -> int:
    """Return the row id up to which the scope's memories have still to be scanned."""
    select = "SELECT unscanned FROM rule_scans WHERE scope = ? AND version = ?"
    newest = "SELECT coalesce(max(+id), 0) FROM memories WHERE scope = ? AND +id < ?"
    row = db.execute(select, (scope, DETECTOR_VERSION)).fetchone()
    return int((row or db.execute(newest, (scope, below)).fetchone())[0])


def _set_unscanned(db: Connection, scope: int, memory: int) -> None:
    db.execute("REPLACE INTO rule_scans VALUES (?, ?, ?)", (scope, DETECTOR_VERSION, memory))


def _pack(subject: Subject) -> bytes:
    values = [
        len(subject.wanted),
        len(subject.rejected),
        *subject.wanted,
        *subject.rejected,
        *subject.within,
        *(~term for term in subject.reason),  # Terms are positive, so these stand apart.
    ]
    return struct.pack(f"<{len(values)}q", *values)


def _unpack(packed: bytes) -> Subject:
    wanted, rejected, *terms = struct.unpack(f"<{len(packed) // 8}q", packed)
    return Subject(
        frozenset(terms[:wanted]),
        frozenset(terms[wanted : wanted + rejected]),
        frozenset(term for term in terms[wanted + rejected :] if term >= 0),
        frozenset(~term for term in terms if term < 0),
    )
