"""Loads the model and embeds new passages, so that neither a write nor a turn waits for it."""

import asyncio
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from dsh_honcho import StorageError
from dsh_honcho_sdk._search.model_files import TOKENIZER, find_weights, model_folder
from dsh_honcho_sdk._store import vectors
from dsh_honcho_sdk._store.database import Database

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model

Progress = Callable[[int, int], None]
"""Called with how many items are done, and how many there are."""

_BATCH = 8
_SETTLE_SECONDS = 0.25

log = logging.getLogger("dsh_honcho")


class Embedder:
    def __init__(self, name: str, database: Database) -> None:
        self.model: Model | None = None
        """The model, once it is loaded."""
        self.name, self._database = name, database
        self._broken = False
        self._cores = min(os.cpu_count() or 1, 8)
        self._threads = ThreadPoolExecutor(self._cores, "dsh-honcho-embed")
        self._loading, self._embedding = asyncio.Lock(), asyncio.Lock()
        self._wanted = asyncio.Event()

    @property
    def problem(self) -> str | None:
        """What the user must do before search can go by meaning, if they have asked for that."""
        if self._broken:
            return f"The embedding model cannot be loaded. Replace {model_folder(self.name)}."
        if self.name and not self.model and not find_weights(self.name):
            return "Search goes by words alone. Run `dsh-honcho install` to fetch the model."
        return None

    def wake(self) -> None:
        """Have `run` look for passages without a vector."""
        self._wanted.set()

    async def run(self) -> None:
        """Embed in the background, on one core, whenever woken."""
        while True:
            # The pause lets a first prompt go ahead of the model, and writes share a transaction.
            await asyncio.sleep(_SETTLE_SECONDS)
            self._wanted.clear()
            with suppress(StorageError):  # Reads and writes report it, and the next wake retries.
                while await self._embed_batch():
                    pass
            await self._wanted.wait()

    async def catch_up(self, scope: int, seconds: float) -> None:
        """Load the model and embed what is new in `scope`, for about `seconds` at most."""
        deadline = asyncio.get_running_loop().time() + seconds
        with suppress(StorageError):  # On a full disk, words still find what has no vector.
            while await self._embed_batch(scope) and asyncio.get_running_loop().time() < deadline:
                pass

    async def embed_all(self, progress: Progress | None = None) -> None:
        """Embed everything, on every core."""
        if model := await self.load():
            done, total = 0, await self._database.read(vectors.count_missing, model.id)
            while count := await self._embed_batch(cores=self._cores):
                done += count
                if progress:
                    progress(done, max(done, total))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _embed_batch(self, scope: int | None = None, cores: int = 1) -> int:
        model = await self.load()
        if model is None:
            return 0
        async with self._embedding:
            batch = await self._database.read(vectors.missing, model.id, scope, _BATCH * cores**2)
            if batch:
                texts, loop = [passage.text for passage in batch], asyncio.get_running_loop()
                size = -(-len(texts) // cores)
                shares = await asyncio.gather(
                    *(
                        loop.run_in_executor(
                            self._threads, model.embed_passages, texts[i : i + size]
                        )
                        for i in range(0, len(texts), size)
                    )
                )
                embedded = [vector for share in shares for vector in share]
                await self._database.write(vectors.add, model.id, batch, embedded)
            return len(batch)

    async def load(self) -> "Model | None":
        """Give the model, or None if it is not here."""
        async with self._loading:
            if self.name and self.model is None and not self._broken:
                await asyncio.wrap_future(self._threads.submit(self._read_model))
            return self.model

    def _read_model(self) -> None:
        if self.model is None and (weights := find_weights(self.name)):
            try:
                from dsh_honcho_sdk._search.model import Model

                self.model = Model(weights, model_folder(self.name) / TOKENIZER)
            except Exception as error:  # noqa: BLE001 - Both libraries raise bare exceptions.
                self._broken = True
                log.warning("The embedding model cannot be loaded (%s).", type(error).__name__)
