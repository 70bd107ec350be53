"""How corrections change what a search returns. Every provider applies the same rule."""

from collections.abc import Callable, Iterable, Iterator

from dsh_honcho._memory import Hit
from dsh_honcho._records import Record

MAX_CORRECTED = 4
"""How many overridden turns are shown beneath one correction."""


def apply_corrections(
    hits: Iterable[Hit], correction_of: Callable[[Record], Hit | None]
) -> list[Hit]:
    """Put the latest correction in the place of each corrected hit.

    `correction_of` gives the newest correction that directly overrides a record. A replaced note
    or correction is dropped. A corrected turn may hold other facts, so it moves beneath.
    """
    shown: dict[str, Hit] = {}
    for hit in hits:
        *overridden, latest = _chain(hit, correction_of)
        kept = shown.setdefault(latest.record.source_id, latest)
        if overridden and hit.record.role in ("user", "assistant"):
            corrected = (*kept.corrected, hit)[:MAX_CORRECTED]
            shown[latest.record.source_id] = Hit(kept.record, kept.text, corrected)
    return list(shown.values())


def _chain(hit: Hit | None, correction_of: Callable[[Record], Hit | None]) -> Iterator[Hit]:
    seen = set()  # Imported corrections can form a ring.
    while hit is not None and hit.record.source_id not in seen:
        seen.add(hit.record.source_id)
        yield hit
        hit = correction_of(hit.record)
