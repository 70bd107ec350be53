"""Lists, adds and removes rules, and sends personal ones to Honcho."""

import asyncio
import builtins
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from sqlite3 import Connection

from dsh_honcho import Draft, InputError, Part, Record, Rule, Scope, StorageError, estimate_tokens
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._search.rules import read_rules, removal_text, rule_id, standing, to_rule
from dsh_honcho_sdk._store import ledger, memories, rules, tombstones
from dsh_honcho_sdk._store.database import WRITER_PAUSE_SECONDS
from dsh_honcho_sdk._store.keys import all_scopes, to_micros

_MAX_TOKENS = 150
_SCAN_SECONDS = 0.2
_SHORTEST_PREFIX = 4


class Rules:
    """The user's commands about rules. No model tool reaches them."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._identity = parts, parts.admission.identity
        self._database = parts.local.database
        self._catching_up = asyncio.Lock()

    async def list(self, scope: Scope) -> builtins.list[Rule]:
        """Return the rules that apply in a project, the most important first."""
        scope = await self._ready(scope)
        return [*await self._database.read(read_rules, scope)]

    async def add(self, scope: Scope, text: str, *, everywhere: bool = False) -> Rule:
        """Store `text` as a rule, whatever its wording."""
        if estimate_tokens(text) > _MAX_TOKENS:
            raise InputError(
                "rule_too_long",
                f"A rule may have {_MAX_TOKENS} tokens, or about {4 * _MAX_TOKENS} letters.",
                "Shorten it, or add it as several rules.",
            )
        await self._ready(scope)
        home = rules.personal(scope) if everywhere else scope
        # Redaction and private markers work line by line, so the lines are joined afterwards.
        admission = self._parts.admission
        clean = admission.admit(Draft(home, rules.ADDED, (Part("note", text),))).records[0].text
        note = await self._write(Draft(home, rules.ADDED, (Part("note", " ".join(clean.split())),)))
        return Rule(note.short_id, note.text, note.created_at, everywhere=everywhere)

    async def remove(self, scope: Scope, id: str) -> Rule:
        """Remove the rule with this id, and return it. The memories that state it are kept."""
        resolved = await self._ready(scope)
        rule, said = await self._database.read(_find, resolved, id)
        for home in dict.fromkeys([scope, *([rules.personal(scope)] if rule.everywhere else [])]):
            # An added rule's note has no other content, so supersede it to hide it from search.
            added = [s.source_id for s in said if s.session == rules.ADDED and not s.everywhere]
            target = added[-1] if added and home == scope else None
            part = Part("correction", removal_text(said), supersedes=target)
            await self._write(Draft(home, rules.REMOVED, (part,)))
        return rule

    async def catch_up(self, scope: Scope) -> None:
        """Scan the human's unscanned memories for rules, and queue personal rules for Honcho."""
        for waiting in await self._database.read_briefly(rules.unscanned_scopes, scope):
            while await self._database.write(rules.scan_some, waiting, _SCAN_SECONDS):
                await asyncio.sleep(WRITER_PAUSE_SECONDS)
        await self.share(scope)

    async def catch_up_quietly(self, scope: Scope) -> None:
        """Run `catch_up` in the background, and cache the rules before the first brief."""
        async with self._catching_up:
            with suppress(StorageError):  # Reads and writes report it.
                await self.catch_up(scope)
                await self._database.read_briefly(standing, scope)

    async def catch_up_briefly(self, scope: Scope) -> bool:
        """Scan unscanned memories for rules, but only for as long as a brief can wait.

        Return whether any were unscanned.
        """
        waiting = await self._database.read_briefly(rules.unscanned_scopes, scope)
        with suppress(StorageError, TimeoutError):  # The brief then has the rules found so far.
            async with asyncio.timeout(1.5 * _SCAN_SECONDS):
                for each in waiting:
                    if await self._database.write(rules.scan_likeliest, each, _SCAN_SECONDS):
                        break
        return bool(waiting)

    async def share_after(self, written: Record) -> None:
        """Call `share` now if `written` may have changed the personal rules."""
        with suppress(StorageError):  # The write has succeeded, and `catch_up` tries again.
            is_personal = await self._database.read_briefly(rules.may_change_personal, written)
            if is_personal or written.supersedes:
                await self.share(written.scope)

    async def share(self, scope: Scope) -> None:
        """Queue a copy of each personal rule for Honcho, if its source has been queued.

        The copy holds only the rule, and is for machines that never open the source's project.
        """
        if self._parts.remote and scope.workspace == self._parts.settings.workspace_id:
            for draft in await self._database.read_briefly(lambda db: [*_unshared(db, scope)]):
                with suppress(InputError):  # Admission may refuse a sentence out of its context.
                    await self._write(draft)

    async def _ready(self, scope: Scope) -> Scope:
        if not self._parts.retention.has_local_copy:
            raise InputError(
                "rules_need_local_store",
                "Rules are read from the local store, and localStore is false.",
                "Set localStore = true to use rules.",
            )
        await self.catch_up(scope := self._identity.scope(scope))
        return scope

    async def _write(self, draft: Draft) -> Record:
        parts, records = self._parts, self._parts.admission.admit(draft).records
        if parts.remote and draft.scope.workspace == parts.settings.workspace_id:
            await parts.remote.write(records)
        else:
            await parts.local.add(records)
        return records[0]


def _find(db: Connection, scope: Scope, id: str) -> tuple[Rule, list[rules.Said]]:
    ids = {repeats: [*map(rule_id, repeats.said)] for repeats in standing(db, scope)}
    source, dot, number = id.partition(".")
    short = f"{source[:8]}{dot}{number}"  # A whole source_id names a rule too.
    found = [repeats for repeats, own in ids.items() if id in own or short in own]
    if not found and len(id) >= _SHORTEST_PREFIX:
        found = [repeats for repeats, own in ids.items() if any(i.startswith(id) for i in own)]
    if len(found) != 1:
        raise InputError(
            "unknown_rule",
            "That id does not name exactly one rule of this project.",
            "Use an id as `dsh-honcho rules list` shows it.",
        )
    return to_rule(db, found[0]), found[0].said


def _unshared(db: Connection, scope: Scope) -> Iterator[Draft]:
    """Yield a draft for each personal rule, and each removal of one, that has no copy yet."""
    personal, scopes = rules.personal(scope), all_scopes(db)
    found = [said for said in rules.of_all_projects(db, scope) if scopes[said.scope] != personal]
    for _, group in groupby(sorted(found), key=lambda said: said.memory):
        first, *_ = said = [*group]
        home = scopes[first.scope]
        source = memories.get(db, home, first.source_id)
        if source is None or not ledger.knows(db, source.delivery_id):
            continue
        text = "\n".join(rules.text_of(db, each) for each in said)
        yield from _copy(db, source, rules.COPIED, Part("note", text))
        for correction in memories.corrections(db, home):
            if correction.supersedes == source.source_id:
                yield from _copy(
                    db, correction, rules.REMOVED, Part("correction", removal_text(said))
                )
    pairs = sorted(rules.withdrawals_in_source_project(db, found), key=lambda pair: pair[1])
    for _, ended in groupby(pairs, key=lambda pair: pair[1].memory):
        withdrawn, (withdrawal, *_) = zip(*ended, strict=True)
        source = memories.get(db, scopes[withdrawal.scope], withdrawal.source_id)
        if source and ledger.knows(db, source.delivery_id):
            yield from _copy(db, source, rules.REMOVED, Part("correction", removal_text(withdrawn)))


def _copy(db: Connection, origin: Record, session: str, part: Part) -> Iterator[Draft]:
    """Yield the draft of `origin`'s personal-rules copy, unless that is stored or forgotten."""
    personal = rules.personal(origin.scope)
    id_ = rules.copy_id(origin.source_id, to_micros(origin.created_at))
    if not (memories.has(db, personal, id_) or tombstones.has(db, personal, id_)):
        parts = (replace(part, source_id=id_),)
        yield Draft(personal, session, parts, created_at=origin.created_at)
