"""Adds cards to search results. A card's fields come from its file, if this machine has it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

from dsh_artifact_memory._card_store import CardStore
from dsh_artifact_memory._card_text import experiment_in
from dsh_artifact_memory._cards import EXPERIMENT_ID, BadCard, Card
from dsh_honcho import Admission, Draft, Hit, Query, StorageError

_IDENTIFIER = re.compile(r"\b(?:(?:exp|art)_[a-z2-7]{52}|[0-9a-f]{64})\b")
_MAX_QUERY_CHARS = 8_000
_SHOWN = ("title", "source", "source_version", "media_type", "tags", "shape")


@dataclass(slots=True)
class CardSearch:
    """Finds a project's cards by exact match, and checks those that the provider found."""

    store: CardStore
    admission: Admission
    to_draft: Callable[[Card], Draft]
    dropped: int = 0
    """How many of the provider's hits were another project's cards."""

    def exact(self, query: Query) -> list[Hit]:
        """Find cards by an id or digest within the query, or a tag or version equal to it."""
        text = query.text[:_MAX_QUERY_CHARS].encode(errors="replace").decode()
        identifiers = _IDENTIFIER.findall(text.lower())
        named = list(filter(EXPERIMENT_ID.fullmatch, identifiers))

        def find(experiments: Iterable[str]) -> list[Hit]:
            cards = map(self.store.readable_card, dict.fromkeys(experiments))
            hits = map(self._hit, filter(None, cards))
            admitted = (hit for hit in hits if query.filter.admits(hit.record))
            return list(islice(admitted, query.limit + 1))

        if not self.store.exists() or query.filter.role not in (None, "card"):
            return []
        with suppress(StorageError, OSError):  # `status` reports the error, and the search goes on.
            return self.store.with_catalog(
                lambda catalog: find(chain(named, *map(catalog.matching, (*identifiers, text))))
            )
        return find(named)

    def merge(self, exact: Iterable[Hit], ranked: Iterable[Hit]) -> list[Hit]:
        """Put the provider's hits after the exact ones, with each experiment once."""
        hits = list(exact)
        seen = {hit.card["experiment_id"] for hit in hits if hit.card}
        for hit in ranked:
            if hit.record.role != "card":
                hits.append(hit)
            elif hit.record.scope != self.store.scope:
                self.dropped += 1
            elif (experiment := experiment_in(hit.record.text)) and experiment not in seen:
                seen.add(experiment)
                with suppress(BadCard):  # `status` counts bad cards.
                    card = self.store.own_card(experiment)
                    # A card from another machine has its text here, but no file.
                    text_only = replace(hit, card=_card_fields(experiment, is_here=False))
                    hits.append(self._hit(card) if card else text_only)
        return hits

    def _hit(self, card: Card) -> Hit:
        (record,) = self.admission.admit(self.to_draft(card)).records
        is_here = self.store.objects.is_here(card.artifact_id, card.size)
        shown = {name: value for name, value in card.description().items() if name in _SHOWN}
        fields = _card_fields(card.experiment_id, is_here) | {"bytes": card.size} | shown
        return Hit(record, record.text, card=fields)


def _card_fields(experiment: str, is_here: bool) -> dict[str, object]:
    return {"experiment_id": experiment, "untrusted": True, "local_available": is_here}
