"""Tells a text that Honcho chokes on from an outage. Both are answered with 500."""

from dataclasses import dataclass

STRIKES = 6


@dataclass(slots=True)
class _Suspect:
    company: int = 1
    """How many deliveries were in the request that it last failed in."""
    failures: int = 0
    """Of requests that held it alone."""
    strikes: int = 0
    """Failures in a row while Honcho was taking other deliveries."""


class Suspects:
    """The deliveries that have been in a request that Honcho failed on."""

    def __init__(self) -> None:
        self._suspects: dict[str, _Suspect] = {}
        self._troubled_at = self._well_at = 0.0

    def batch(self, ids: list[str]) -> list[str]:
        """Choose the first of `ids` to send together: half as many as failed together."""
        suspect = self._suspects.get(ids[0])
        return ids[: max(1, suspect.company // 2)] if suspect else ids

    def accepted(self, ids: list[str], sent_at: float) -> None:
        self._well_at = max(self._well_at, sent_at)
        self.forget(ids)

    def failed(self, ids: list[str], now: float) -> None:
        if any(id_ not in self._suspects for id_ in ids):
            self._troubled_at = now  # Only what is sent after this shows that Honcho is well.
        for id_ in ids:
            suspect = self._suspects.setdefault(id_, _Suspect())
            suspect.company = len(ids)
        if len(ids) == 1:
            suspect.failures += 1
            suspect.strikes = suspect.strikes + 1 if self._well_at > self._troubled_at else 0

    def forget(self, ids: list[str]) -> None:
        for id_ in ids:
            self._suspects.pop(id_, None)

    def failures(self, delivery_id: str) -> int:
        """Count what the pause before the next try grows with."""
        suspect = self._suspects.get(delivery_id, _Suspect())
        return suspect.strikes or suspect.failures

    def exhausted(self, delivery_id: str) -> bool:
        return self._suspects.get(delivery_id, _Suspect()).strikes >= STRIKES

    def witness(self, delivery_id: str) -> int:
        """Say how far behind the delivery is one that should overtake it now, or 0 for none.

        With no other session at work, nothing else can show whether Honcho is well.
        """
        suspect = self._suspects.get(delivery_id, _Suspect())
        rounds, rest = divmod(suspect.failures, STRIKES)
        return 0 if rest or suspect.strikes else rounds
