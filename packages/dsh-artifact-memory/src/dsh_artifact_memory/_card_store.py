"""One project's card files and their catalog. Every call blocks, so run it on a thread."""

import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from dsh_artifact_memory._cards import ARTIFACT_ID, EXPERIMENT_ID, BadCard, Card, read_card
from dsh_artifact_memory._catalog import CATALOG_SUFFIX, Catalog
from dsh_artifact_memory._objects import Objects, make_safe_folder
from dsh_artifact_memory._safe_open import stamp
from dsh_artifact_memory._threads import raise_if_cancelled
from dsh_honcho import Scope, StorageError, file_lock, name_key, publish

T = TypeVar("T")

_LOCK_SECONDS = 0.05
_POLL_SECONDS = 0.002
_FEW_CARDS = 200
"""Up to this many cards, each status call checks every card file for changes."""


class ProjectFolder:
    """Read access to the cards and artifacts of one project, for all of its users."""

    def __init__(self, root: Path, project: str) -> None:
        self.project = project
        self.path = root / "projects" / name_key(project)
        self.cards = self.path / "cards"
        self.objects = Objects(self.path)

    def card_path(self, experiment: str) -> Path:
        return self.cards / f"{experiment}.json"

    def read(self, experiment: str) -> Card | None:
        """Read a card from its file. One that cannot be trusted raises `BadCard`."""
        return read_card(self.card_path(experiment), self.project)

    def has_object(self, artifact: str) -> bool:
        """Tell whether there is an object whose id is, or starts with, `artifact`."""
        path = self.objects.path(artifact)
        if ARTIFACT_ID.fullmatch(artifact):
            return os.path.lexists(path)
        return any(path.parent.glob(f"{artifact}*"))

    def stamps(self) -> dict[str, str]:
        """Return the stamp of each card file, by experiment id, without reading the files."""
        with suppress(FileNotFoundError), os.scandir(self.cards) as entries:
            return {
                entry.name.removesuffix(".json"): stamp(entry.stat(follow_symlinks=False))
                for entry in entries
                if entry.name.endswith(".json") and EXPERIMENT_ID.match(entry.name)
            }
        return {}


class CardStore(ProjectFolder):
    """Reads and writes one user's cards in a project, and keeps their catalog up to date.

    Several processes may share it. Aliases in `scope` must already be resolved.
    """

    def __init__(self, root: Path, state_root: Path, scope: Scope) -> None:
        super().__init__(root, scope.project)
        self.scope = scope
        name = name_key(ascii((str(root), scope.workspace, scope.human, scope.project)))
        self._catalog_path = state_root / "artifacts" / f"{name}{CATALOG_SUFFIX}"
        self._catalog: Catalog | None = None
        self._thread_lock = threading.Lock()
        self._has_scanned = False

    def exists(self) -> bool:
        return self.cards.is_dir()

    def with_catalog(self, job: Callable[[Catalog], T]) -> T:
        """Run `job` under the project's lock. A damaged catalog is rebuilt, and `job` rerun."""
        with self._locked():
            with suppress(sqlite3.DatabaseError):
                return self._run_job(job)
            self.close()
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self._catalog_path}{suffix}").unlink(missing_ok=True)
            try:
                return self._run_job(job)
            except sqlite3.DatabaseError as error:
                raise StorageError(
                    "artifact_storage",
                    f"The catalog of artifacts cannot be written: {error}.",
                    "Check the free space and the permissions of stateRoot.",
                ) from error

    def publish(self, catalog: Catalog, card: Card) -> None:
        """Write a card, and enter it in the catalog as waiting to be indexed."""
        path = self.card_path(card.experiment_id)
        publish(path, card.to_bytes())
        # Set the folder's mtime precisely. The file system's own clock is too coarse for other
        # processes to tell two quick writes apart.
        os.utime(self.cards, ns=(time.time_ns(),) * 2)
        self._add_to_catalog(catalog, card.experiment_id, stamp(path.lstat()))
        catalog.set_property("folder_stamp", stamp(self.cards.lstat()))

    def adopt(self, catalog: Catalog, source: Scope) -> None:
        """Make this store's user the holder of the cards that `source` holds."""
        ids = {"workspace": self.scope.workspace, "human": self.scope.human}
        for experiment in self.stamps():
            raise_if_cancelled()
            with suppress(BadCard):  # A bad card is skipped; status counts it.
                if (card := self.read(experiment)) and (old := card.holder(source)):
                    # Like other adopted memories, it is uploaded only on the user's command.
                    new = card.holder(self.scope) or old.model_copy(update=ids | {"shared": False})
                    others = [each for each in card.holders if each not in (old, new)]
                    self.publish(catalog, card.model_copy(update={"holders": (*others, new)}))

    def scan(self, catalog: Catalog) -> None:
        """Update the catalog from the card files, reading only those that have changed."""
        catalog.set_property("folder_stamp", stamp(self.cards.lstat()))
        known, present = catalog.stamps(), self.stamps()
        for experiment in known.keys() - present.keys():
            catalog.remove(experiment)
        for experiment, version in present.items() - known.items():
            raise_if_cancelled()
            self._add_to_catalog(catalog, experiment, version)
        self._has_scanned = True

    def recount(self, catalog: Catalog) -> None:
        """Update the catalog from the card files and from the sizes of the stored objects."""
        self.scan(catalog)
        catalog.set_objects(self.objects.sizes())

    def totals(self) -> Counter[str]:
        def count(catalog: Catalog) -> Counter[str]:
            # Editing a card in place does not change the folder's stamp, so scan the files too.
            if not self._has_scanned or catalog.card_count() <= _FEW_CARDS:
                self.scan(catalog)
            return catalog.totals()

        return self.with_catalog(count) if self.exists() else Counter()

    def fingerprints_among(self, digests: set[str]) -> set[str]:
        """Return those `digests` that are query fingerprints, or all if that cannot be checked."""

        def is_fingerprint(catalog: Catalog, digest: str) -> bool:
            try:  # The catalog also matches a tag, a source version and the digest of the bytes.
                cards = map(self.read, catalog.matching(digest))
                return any(card and card.query_fingerprint == digest for card in cards)
            except BadCard:
                return True

        if not digests or not self.exists():
            return set()
        with suppress(StorageError, OSError):  # `status` reports storage errors.
            return self.with_catalog(
                lambda catalog: {d for d in digests if is_fingerprint(catalog, d)}
            )
        return digests

    def own_card(self, experiment: str) -> Card | None:
        """Return the card if this user holds it. A bad card raises, and triggers a new scan."""
        try:
            card = self.read(experiment)
        except BadCard:
            self._has_scanned = False
            raise
        return card if card and card.holder(self.scope) else None

    def readable_card(self, experiment: str) -> Card | None:
        """Like `own_card`, but return None for a bad card."""
        with suppress(BadCard):
            return self.own_card(experiment)
        return None

    def close(self) -> None:
        if self._catalog:
            self._catalog.db.close()
            self._catalog = None

    def _run_job(self, job: Callable[[Catalog], T]) -> T:
        catalog = self._catalog = self._catalog or Catalog(self._catalog_path)
        if catalog.get_property("folder_stamp") != stamp(self.cards.lstat()):
            with catalog.db:
                self.recount(catalog)
        with catalog.db:
            return job(catalog)

    def _add_to_catalog(self, catalog: Catalog, experiment: str, version: str) -> None:
        try:
            card = self.read(experiment)
        except BadCard as error:
            catalog.put(experiment, version, error.code)
            return
        if card and (holder := card.holder(self.scope)):
            catalog.put_pending(card, holder, version)
        else:
            catalog.put(experiment, version, "not_held")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._thread_lock:
            make_safe_folder(self.cards)
            lock = file_lock(self.path / "project.lock")
            while not lock.is_locked:
                raise_if_cancelled()
                with suppress(TimeoutError):
                    lock.acquire(_LOCK_SECONDS, _POLL_SECONDS)
            try:
                yield
            finally:
                lock.release()
