"""Finds where each rule was stated, and changes its wording or the projects it applies to."""

from dataclasses import dataclass
from sqlite3 import Connection

from dsh_honcho import Draft, InputError, Record, Rule, Scope
from dsh_honcho_sdk._admin.overview import is_reserved_session
from dsh_honcho_sdk._admin.rules import Rules
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._search.rules import rule_id, standing
from dsh_honcho_sdk._store.keys import all_scopes


@dataclass(frozen=True, slots=True)
class RuleSource:
    """The memory in which the user stated a rule."""

    project: str
    source_id: str


class RuleEditor:
    """Edits the rules of an open `Provider`. Scopes are given as configured."""

    def __init__(self, provider: Provider) -> None:
        self._rules, self._dry_run = provider.rules, _DryRunRules(provider.parts)
        self._identity, self._database = provider.admission.identity, provider.parts.local.database

    async def sources(self, scope: Scope) -> dict[str, RuleSource]:
        """Return the source of each rule by its id. A rule that was added by command has none."""
        return await self._database.read(_sources, self._identity.scope(scope))

    async def get(self, scope: Scope, id: str) -> Rule:
        """Return the rule that holds in `scope` under exactly this id."""
        for rule in await self._rules.list(scope):
            if rule.id == id:
                return rule
        raise InputError(
            "unknown_rule", "This project has no rule with that id.", "It may have been removed."
        )

    async def edit(self, scope: Scope, id: str, text: str, *, everywhere: bool) -> Rule:
        """Replace a rule, and return the new one. If `text` is refused, the old rule stays."""
        old = await self.get(scope, id)
        new = await self._dry_run.add(scope, text, everywhere=everywhere)
        if (new.text, everywhere) == (old.text, old.everywhere):
            return old
        # Restating a rule for all projects keeps its source. For any other change the old rule is
        # removed first, or a similar new wording would count as its repeat and be removed with it.
        if new.text != old.text or old.everywhere:
            await self._rules.remove(scope, id)
        return await self._rules.add(scope, text, everywhere=everywhere)


class _DryRunRules(Rules):
    """Checks and cleans a rule as adding it would, and stores nothing."""

    async def _write(self, draft: Draft) -> Record:
        return self._parts.admission.admit(draft).records[0]


def _sources(db: Connection, scope: Scope) -> dict[str, RuleSource]:
    scopes, found = all_scopes(db), {}
    for repeats in standing(db, scope):
        candidates = (repeats.shown, *reversed(repeats.said))
        if said := next((s for s in candidates if not is_reserved_session(s.session)), None):
            found[rule_id(repeats.shown)] = RuleSource(scopes[said.scope].project, said.source_id)
    return found
