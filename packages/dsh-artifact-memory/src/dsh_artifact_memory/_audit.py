"""Lists and verifies the artifacts of a project, without changing anything."""

from dsh_artifact_memory._card_store import ProjectFolder
from dsh_artifact_memory._cards import BadCard, Card
from dsh_artifact_memory._threads import raise_if_cancelled
from dsh_honcho import Json, Progress


def list_cards(folder: ProjectFolder) -> list[Json]:
    cards, _ = _read_all(folder)
    return [
        {
            "experiment_id": card.experiment_id,
            "artifact_id": card.artifact_id,
            "bytes": card.size,
            "created_at": card.holders[-1].recorded_at.isoformat(timespec="seconds"),
            "local_available": folder.objects.is_here(card.artifact_id, card.size),
        }
        | card.description()
        for card in sorted(cards, key=lambda card: card.holders[-1].recorded_at, reverse=True)
    ]


def verify(folder: ProjectFolder, progress: Progress | None) -> Json:
    cards, bad_cards = _read_all(folder)
    causes = dict(bad_cards)
    stored = folder.objects.sizes()
    wanted = {(card.artifact_id, card.size) for card in cards}
    total, done = sum(size for _, size in wanted), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done, total)

    conditions = {}
    for artifact, size in wanted:
        end = done + size
        conditions[artifact, size] = folder.objects.verify(
            artifact, size, always=True, on_read=advance
        )
        advance(end - done)

    for card in cards:
        if (condition := conditions[card.artifact_id, card.size]) != "intact":
            causes[card.experiment_id] = f"artifact_{condition}"
    missing = [experiment for experiment, cause in causes.items() if cause == "artifact_missing"]
    return {
        "ok": not causes,
        "cards": len(cards) + len(bad_cards),
        "objects": len(stored),
        "bytes": sum(stored.values()),
        "damaged": sorted(causes.keys() - set(missing)),
        "missing": missing,
        "orphans": sorted(stored.keys() - {artifact for artifact, _ in wanted}),
        "unfinished": folder.objects.unfinished(),
        "causes": causes,
    }


def _read_all(folder: ProjectFolder) -> tuple[list[Card], dict[str, str]]:
    """Return the readable cards, and the error code of each other card."""
    cards, flaws = [], {}
    for experiment in sorted(folder.stamps()):
        raise_if_cancelled()
        try:
            if card := folder.read(experiment):
                cards.append(card)
        except BadCard as error:
            flaws[experiment] = error.code
    return cards, flaws
