"""Writes a project's cards to the provider, and writes them again if it loses them."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from dsh_artifact_memory._card_store import CardStore
from dsh_artifact_memory._cards import Card
from dsh_artifact_memory._catalog import Catalog
from dsh_artifact_memory._threads import ThreadPool
from dsh_honcho import Draft, Memory, Scope, StorageError

_FAILURES_PER_PASS = 20

log = logging.getLogger("dsh_honcho.artifact_memory")


class CardIndexer:
    """Writes cards to the provider, so that search finds them, and retries failed writes."""

    def __init__(
        self,
        memory: Memory,
        scope: Scope,
        store: CardStore,
        threads: ThreadPool,
        to_draft: Callable[[Card], Draft],
    ) -> None:
        self._memory, self._scope, self._store = memory, scope, store
        self._threads, self._to_draft = threads, to_draft
        self.has_reconciled = asyncio.Event()
        """Set once the first call of `reconcile` in the background has ended."""
        self.task: asyncio.Task[None] | None = None

    async def index(self, experiment: str) -> str:
        """Write a card to the provider and return its state. A failure is counted, not raised."""
        try:
            card = await self._write(experiment)
        except Exception as error:  # noqa: BLE001 - The card is safe, whatever the provider raised.
            log.debug("A card was not indexed (%s).", type(error).__name__)
            card = None

        def update(catalog: Catalog) -> str:
            # If the card changed during the write, it stays pending so that the new version is
            # indexed too.
            if card is None or card == self._store.own_card(experiment):
                catalog.record_attempt(experiment, succeeded=card is not None)
            return "indexed" if card else catalog.state(experiment) or "pending"

        with suppress(StorageError):  # The card stays pending; writing it is idempotent.
            return await self._threads.run(self._store.with_catalog, update)
        return "indexed" if card else "pending"

    def start(self, interval: float | None) -> None:
        """Reconcile now, and then every `interval` seconds if given. A second call does nothing."""
        self.task = self.task or asyncio.create_task(self._run(interval))

    async def _run(self, interval: float | None) -> None:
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
        """Scan for changed card files, and write every card that the provider lacks."""
        store, run = self._store, self._threads.run
        if not store.exists():
            return
        await run(store.with_catalog, store.scan)
        await self._detect_lost_cards()
        failures = 0
        for experiment in await run(store.with_catalog, Catalog.waiting):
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

        await self._threads.run(self._store.with_catalog, update)

    async def _lacks_cards(self, memories: int) -> bool:
        """Tell whether the store has lost cards, by writing two again and comparing its size.

        Comparing store ids is not enough: a store that is restored from a backup keeps its id, and
        some providers report no id.
        """
        samples = await self._threads.run(
            self._store.with_catalog, Catalog.oldest_and_newest_indexed
        )
        for experiment in samples:
            await self._write(experiment)
        return bool(samples) and (await self._memory.status(self._scope)).memories != memories

    async def _write(self, experiment: str) -> Card | None:
        if card := await self._threads.run(self._store.readable_card, experiment):
            await self._memory.write(await self._threads.run(self._to_draft, card))
        return card
