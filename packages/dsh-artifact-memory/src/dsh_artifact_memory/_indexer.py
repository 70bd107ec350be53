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
                catalog.record_attempt(experiment, succeeded=card is not None)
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
        await self._detect_lost_cards()
        failures = 0
        for experiment in await run(store.consult, Catalog.waiting):
            failures += await self.index(experiment) != "indexed"
            if failures == _FAILURES_PER_PASS:
                return

    async def _detect_lost_cards(self) -> None:
        """Mark every card as pending if the provider's store was replaced or restored."""
        status = await self._memory.status(self._scope)
        if status.memories is None:  # The provider has no local store.
            return
        is_restored = not self.has_reconciled.is_set() and await self._lacks_cards(status.memories)

        def update(catalog: Catalog) -> None:
            known = catalog.get_property("store_id")
            if is_restored or (known and status.store_id and known != status.store_id):
                catalog.mark_all_pending()
            if status.store_id and known != status.store_id:
                catalog.set_property("store_id", status.store_id)

        await self._threads.run(self._store.consult, update)

    async def _lacks_cards(self, memories: int) -> bool:
        """Write two indexed cards again, and tell whether the store needed either of them.

        A store that is restored from a backup keeps its id, and some providers report no id.
        """
        samples = await self._threads.run(self._store.consult, Catalog.oldest_and_newest_indexed)
        for experiment in samples:
            await self._write(experiment)
        return bool(samples) and (await self._memory.status(self._scope)).memories != memories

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
