"""What the operator can ask about a project's folder. Nothing here changes it."""

from dsh_artifact_memory._card_store import ProjectFolder
from dsh_artifact_memory._cards import BadCard, Card
from dsh_artifact_memory._threads import checkpoint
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

    def experiments(condition: str) -> list[str]:
        return [c.experiment_id for c in cards if conditions[c.artifact_id, c.size] == condition]

    damaged, missing = experiments("damaged"), experiments("missing")
    return {
        "ok": not (damaged or missing or bad_cards),
        "cards": len(cards) + len(bad_cards),
        "objects": len(stored),
        "bytes": sum(stored.values()),
        "damaged": sorted([*damaged, *bad_cards]),
        "missing": missing,
        "orphans": sorted(stored.keys() - {artifact for artifact, _ in wanted}),
        "unfinished": folder.objects.unfinished(),
        "causes": bad_cards
        | dict.fromkeys(damaged, "artifact_damaged")
        | dict.fromkeys(missing, "artifact_missing"),
    }


def _read_all(folder: ProjectFolder) -> tuple[list[Card], dict[str, str]]:
    """Give the good cards, and the code of each bad one's flaw."""
    cards, flaws = [], {}
    for experiment in sorted(folder.stamps()):
        checkpoint()
        try:
            if card := folder.read(experiment):
                cards.append(card)
        except BadCard as error:
            flaws[experiment] = error.code
    return cards, flaws
