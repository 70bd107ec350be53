"""Records an export: its bytes are stored first, and then its card."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from dsh_artifact_memory._arguments import ArtifactArguments
from dsh_artifact_memory._card_store import CardStore
from dsh_artifact_memory._cards import BadCard, Card, Holder, experiment_id
from dsh_artifact_memory._catalog import Catalog
from dsh_artifact_memory._exports import Export
from dsh_artifact_memory._objects import Staged
from dsh_artifact_memory._threads import raise_if_cancelled
from dsh_honcho import ArtifactSettings, InputError, Json, Sanitizer


def describe(arguments: ArtifactArguments, sanitizer: Sanitizer) -> Json:
    """Return the fields of a card that the model chooses, without secrets."""

    def clean(value: Any) -> Any:
        if isinstance(value, list):
            return [clean(each) for each in value]
        if isinstance(value, dict):
            return {clean(name): size for name, size in value.items()}
        return sanitizer.clean(value).text if isinstance(value, str) else value

    if sanitizer.clean(arguments.source_version).redacted:
        # It is part of the experiment's identity, so it cannot be redacted.
        raise InputError(
            "invalid_arguments",
            "source_version looks like a secret.",
            "Name the snapshot or revision without credentials.",
        )
    exact = {
        "query_fingerprint": arguments.query_fingerprint.lower(),
        "source_version": arguments.source_version,
    }
    fields = arguments.model_dump(exclude={"source_path", *exact})
    return {name: clean(value) for name, value in fields.items()} | exact


class Recorder:
    """Stores exports as artifacts with cards, within the project's size and count limits.

    `unstated` names the fields that the caller left out. An existing card keeps its values for
    them.
    """

    def __init__(
        self, store: CardStore, settings: ArtifactSettings, unstated: Collection[str] = ()
    ) -> None:
        self._store, self._settings, self._unstated = store, settings, unstated

    def record(
        self, session: str, export: Export, fields: Json, *, shared: bool
    ) -> tuple[Card, bool]:
        """Return the stored card, and whether the project already had the same bytes."""
        size, scope = export.status.st_size, self._store.scope
        if size > (most := self._settings.max_artifact_bytes):
            raise InputError(
                "artifact_too_large",
                f"The file has {size:,} bytes, and maxArtifactBytes allows {most:,}.",
                "Split it or compress it.",
            )
        fingerprint, version = fields["query_fingerprint"], fields["source_version"]
        # Check the limits before reading the file. A possible duplicate needs no room, so it passes
        # for now.
        self._store.with_catalog(
            lambda catalog: self._check_room(
                catalog,
                cards=0 if any(catalog.matching(fingerprint)) else 1,
                size=0 if catalog.has_object_of(size) else size,
            )
        )
        with self._store.objects.stage(export.file, size) as staged:
            export.check_unchanged()
            holder = Holder(
                workspace=scope.workspace,
                human=scope.human,
                session=session,
                recorded_at=datetime.now(UTC),
                shared=shared,
            )
            card = Card(
                experiment_id=experiment_id(scope.project, staged.artifact, fingerprint, version),
                project_id=scope.project,
                artifact_id=staged.artifact,
                bytes=size,
                holders=(holder,),
                **fields,
            )
            return self._store.with_catalog(lambda catalog: self._commit(catalog, staged, card))

    def _commit(self, catalog: Catalog, staged: Staged, card: Card) -> tuple[Card, bool]:
        store, objects = self._store, self._store.objects
        try:
            old = store.read(card.experiment_id)
        except BadCard as error:
            if error.code == "unknown_format":
                raise
            old = None  # Recording again is how a damaged card is repaired.
        # Another process may have committed the same bytes since they were staged.
        is_duplicate = (
            staged.is_duplicate or objects.verify(staged.artifact, staged.size) == "intact"
        )
        self._check_room(
            catalog,
            cards=0 if catalog.state(card.experiment_id) else 1,
            size=0 if objects.is_here(staged.artifact, staged.size) else staged.size,
        )
        raise_if_cancelled()
        if not is_duplicate:
            objects.commit(staged)
        catalog.add_objects({staged.artifact: staged.size})
        if old:
            kept = {field: getattr(old, field) for field in self._unstated}
            card = card.model_copy(update=kept).replacing(old, store.scope)
        if card is not old:
            store.publish(catalog, card)
        return card, is_duplicate

    def _check_room(self, catalog: Catalog, *, cards: int, size: int) -> None:
        if self._exceeded(catalog, cards, size):
            self._store.recount(catalog)  # The user may have deleted files to make room.
            if limit := self._exceeded(catalog, cards, size):
                raise InputError(
                    "project_full",
                    f"The project has no room within {limit}.",
                    "Ask the user to raise that limit, or to remove artifacts from artifactRoot.",
                )

    def _exceeded(self, catalog: Catalog, cards: int, size: int) -> str | None:
        settings = self._settings
        if cards and catalog.card_count() + cards > settings.max_cards:
            return f"maxCards ({settings.max_cards:,})"
        if size and catalog.total_bytes() + size > settings.max_project_bytes:
            return f"maxProjectBytes ({settings.max_project_bytes:,})"
        return None
