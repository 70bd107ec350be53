"""Resolves peer ids, so that memory written under an alias is recalled for the right peer."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

from dsh_honcho._scope import Scope

PeerClass = Literal["canonical_user", "known_agent", "unexpected", "undeclared_roster"]

IMPORT_ORIGINS = frozenset({"dsh-log", "claude-code", "codex", "specstory", "chat-log", "markdown"})
"""The peer ids for the agents and file kinds that `import` reads. They count as known agents."""


class Identity:
    """Knows the one human, the agents, and the aliases of both.

    `agents` is the roster of other legitimate agents. `aliases` maps an alias to its canonical id.
    """

    def __init__(
        self,
        user: str = "user",
        assistant: str = "assistant",
        agents: Collection[str] = (),
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(agents, str):
            raise TypeError("agents must be a collection of peer ids, not one string.")
        self._aliases = dict(aliases or {})
        self._roster = {*agents, *map(self.resolve, agents)}
        self.declared_assistant = assistant
        """The assistant's id as configured. Admission resolves it like any other peer id."""
        self.user, self.assistant = self.resolve(user), self.resolve(assistant)

    def resolve(self, peer: str) -> str:
        """Follow at most one alias. Resolve an id only once, because aliases can form a cycle."""
        return self._aliases.get(peer, peer)

    def scope(self, scope: Scope) -> Scope:
        """Return `scope` with its human resolved. That is the scope which is read and written."""
        human = self.resolve(scope.human)
        return scope if human == scope.human else replace(scope, human=human)

    def classify(self, resolved: str) -> PeerClass:
        """Classify a resolved peer id. Without a roster, no peer counts as unexpected."""
        if resolved == self.user:
            return "canonical_user"
        if resolved == self.assistant or resolved in self._roster or resolved in IMPORT_ORIGINS:
            return "known_agent"
        return "unexpected" if self._roster else "undeclared_roster"

    def folds(self) -> dict[str, str]:
        """Return the aliases that `sweep` may apply to stored memories, each with its canonical id.

        Applying the mapping must be idempotent. So the user's and the assistant's ids never count
        as aliases. An id that is both an alias and another alias's target counts only if it maps to
        the user or the assistant.
        """
        ours, canonical = {self.user, self.assistant}, set(self._aliases.values())
        pairs = {alias: to for alias, to in self._aliases.items() if alias not in ours}
        into_ours = {alias: to for alias, to in pairs.items() if to in ours}
        return into_ours | {
            alias: to
            for alias, to in pairs.items()
            if alias not in canonical and to not in into_ours
        }
