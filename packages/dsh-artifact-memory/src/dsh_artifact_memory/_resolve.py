"""Resolves an experiment id to the path of its artifact, after verifying the bytes."""

from dsh_artifact_memory._arguments import ResolveArguments
from dsh_artifact_memory._card_store import CardStore
from dsh_artifact_memory._cards import is_unknown
from dsh_honcho import InputError, Json, StorageError

_WARNINGS = {
    "stale": "The source has another version now, so this result may be out of date.",
    "unverifiable": "A source version is unknown, so this result may be out of date.",
}


def resolve(store: CardStore, arguments: ResolveArguments, verify_always: bool) -> Json:
    """Return the path of an artifact that has passed verification, or raise."""
    card = store.own_card(arguments.experiment_id)
    if card is None:
        raise InputError(
            "unknown_experiment",
            "This project has no such experiment on this machine.",
            "Find its id with memory_search. If it was recorded elsewhere, compute it again.",
        )
    condition = store.objects.verify(card.artifact_id, card.size, always=verify_always)
    if condition != "intact":
        raise StorageError(
            f"artifact_{condition}",
            f"The artifact's bytes are {condition}.",
            "Compute the result and record it again.",
        )
    freshness = _freshness(card.source_version, arguments.current_source_version)
    return {
        "experiment_id": card.experiment_id,
        "artifact_id": card.artifact_id,
        "path": str(store.objects.path(card.artifact_id)),
        "sha256": card.sha256,
        "bytes": card.size,
        "freshness": freshness,
        "warnings": [_WARNINGS[freshness]] if freshness in _WARNINGS else [],
        "untrusted": True,
    } | card.description()


def _freshness(recorded: str, current: str | None) -> str:
    if current is None:
        return "not_checked"
    if is_unknown(recorded) or is_unknown(current):
        return "unverifiable"
    return "fresh" if recorded == current else "stale"
