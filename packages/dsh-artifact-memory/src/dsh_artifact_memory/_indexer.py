"""Gets one shelf's cards into the provider, and keeps trying until they are all there."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from dsh_artifact_memory._card_store import CardStore
from dsh_artifact_memory._cards import BadCard, Card
from dsh_artifact_memory._catalog import Catalog
from dsh_artifact_memory._projection import draft_of
from dsh_artifact_memory._threads import Threads
from dsh_honcho import Draft, Memory, Scope, StorageError

_FAILURES_PER_PASS = 20

log = logging.getLogger("dsh_honcho.artifact_memory")


class Indexer:
    """`scope` is the shelf's as the host gave it: the provider resolves it."""

    def __init__(
        self,
        memory: Memory,
        scope: Scope,
        store: CardStore,
        threads: Threads,
        conceal: Callable[[str], str],
    ) -> None:
        self._memory, self._scope, self._store = memory, scope, store
        self._threads, self._conceal = threads, conceal
        self.has_reconciled = asyncio.Event()
        """Set once the first pass is over."""

    async def index(self, experiment: str) -> str:
        """Write a card as its file now is, and give its state. A failure is only noted."""
        try:
            card = await self._write(experiment)
        except Exception as error:  # noqa: BLE001 - The card is safe, whatever the provider raised.
            log.debug("A card was not indexed (%s).", type(error).__name__)
            card = None

        def note(catalog: Catalog) -> str:
            # If it was described anew meanwhile, that description has yet to be written.
            if card is None or card == self._store.own_card(experiment):
                catalog.note_attempt(experiment, admitted=card is not None)
            return "indexed" if card else catalog.state(experiment) or "pending"

        with suppress(StorageError):  # It stays pending, and writing it again adds nothing.
            return await self._threads.run(self._store.consult, note)
        return "indexed" if card else "pending"

    async def run(self, interval: float | None) -> None:
        """Reconcile now, and then every `interval` seconds if there is one."""
        while True:
            try:
                await self.reconcile()
            except Exception as error:  # noqa: BLE001 - The next pass tries again.
                log.debug("Cards were not reconciled (%s).", type(error).__name__)
            self.has_reconciled.set()
            if interval is None:
                return
            await asyncio.sleep(interval)

    async def reconcile(self) -> None:
        """Take in changed card files, and write every card that the provider lacks."""
        store, run = self._store, self._threads.run
        if not store.exists():
            return
        await run(store.consult, store.scan)
        if not self.has_reconciled.is_set() and await self._provider_has_lost_cards():
            await run(store.consult, lambda catalog: catalog.unindex_all())
        failures = 0
        for experiment in await run(store.consult, lambda catalog: catalog.waiting()):
            failures += await self.index(experiment) != "indexed"
            if failures == _FAILURES_PER_PASS:
                return

    async def _provider_has_lost_cards(self) -> bool:
        """Replay the oldest card, which adds a memory only if the store was lost."""
        scope = self._scope
        oldest = await self._threads.run(self._store.consult, lambda c: c.oldest_indexed())
        if oldest is None or (before := (await self._memory.status(scope)).memories) is None:
            return False
        if before:
            await self._write(oldest)
        return not before or (await self._memory.status(scope)).memories != before

    async def _write(self, experiment: str) -> Card | None:
        if prepared := await self._threads.run(self._prepare, experiment):
            card, draft = prepared
            await self._memory.write(draft)
            return card
        return None

    def _prepare(self, experiment: str) -> tuple[Card, Draft] | None:
        with suppress(BadCard):  # The next scan counts it.
            if card := self._store.own_card(experiment):
                holder = card.held_by(self._store.scope)
                return card, draft_of(card, holder, self._scope, self._conceal)
        return None
