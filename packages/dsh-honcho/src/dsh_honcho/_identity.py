"""Who a peer id stands for. Writers drift, and memory filed under a stray id is never recalled."""

from dataclasses import replace
from typing import Literal

from dsh_honcho._scope import Scope, is_id

PeerClass = Literal["canonical_user", "known_agent", "unexpected", "undeclared_roster"]


class Identity:
    """The one human, the agents, and the aliases of both.

    `agents` is a comma-separated roster, and `aliases` comma-separated `alias=canonical` pairs.
    """

    def __init__(
        self, user: str = "user", assistant: str = "assistant", agents: str = "", aliases: str = ""
    ) -> None:
        self.malformed: list[str] = []
        """The entries that were skipped."""
        self._aliases: dict[str, str] = {}
        for entry in _entries(aliases):
            alias, _, canonical = (side.strip() for side in entry.partition("="))
            usable = is_id(alias) and is_id(canonical)
            if not usable or self._aliases.setdefault(alias, canonical) != canonical:
                self.malformed.append(entry)
        self.malformed += [entry for entry in _entries(agents) if not is_id(entry)]
        declared = {entry for entry in _entries(agents) if is_id(entry)}
        self._roster = declared | set(map(self.resolve, declared))
        self.declared_assistant = assistant
        """As configured. Admission resolves it, as it does every peer that it is given."""
        self.user, self.assistant = self.resolve(user), self.resolve(assistant)

    def resolve(self, peer: str) -> str:
        """Follow one alias at most. Call it once for an id: `a=b,b=a` swaps the two."""
        return self._aliases.get(peer, peer)

    def scope(self, scope: Scope) -> Scope:
        """Give the scope that the host's `scope` reads and writes."""
        human = self.resolve(scope.human)
        return scope if human == scope.human else replace(scope, human=human)

    def classify(self, resolved: str) -> PeerClass:
        """With no roster, nobody is a stray."""
        if resolved == self.user:
            return "canonical_user"
        if resolved == self.assistant or resolved in self._roster:
            return "known_agent"
        return "unexpected" if self._roster else "undeclared_roster"

    def folds(self) -> dict[str, str]:
        """Give the aliases that are safe to apply, any number of times, to what is already stored.

        What is stored may have been resolved already. So nothing is folded out of the user or the
        assistant, and an id that is both an alias and canonical is folded only into those two.
        """
        ours, canonical = {self.user, self.assistant}, set(self._aliases.values())
        pairs = {alias: to for alias, to in self._aliases.items() if alias not in ours}
        into_ours = {alias: to for alias, to in pairs.items() if to in ours}
        return into_ours | {
            alias: to
            for alias, to in pairs.items()
            if alias not in canonical and to not in into_ours
        }


def _entries(text: str) -> list[str]:
    return [entry for each in text.split(",") if (entry := each.strip())]
