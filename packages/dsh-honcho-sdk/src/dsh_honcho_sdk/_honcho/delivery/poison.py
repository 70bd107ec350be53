"""Tells a text that Honcho chokes on from an outage. Both are answered with 500."""

import time
from dataclasses import dataclass

_STRIKES = 5


@dataclass(slots=True)
class Suspect:
    """A delivery that has been in a request that Honcho failed on."""

    company: int = 1
    """How many deliveries were in the last such request."""
    failures: int = 0
    """Of requests that held it alone."""
    strikes: int = 0
    """Such failures in a row since Honcho was seen to take other deliveries."""
    hearings: int = 0
    """How often later deliveries of its session have been let past it."""
    heard_at: int = 0
    """Its `failures` at the last of those times."""

    @property
    def exhausted(self) -> bool:
        return self.strikes >= _STRIKES

    @property
    def needs_probe(self) -> bool:
        """Whether it keeps failing, with nothing to show that Honcho takes anything at all."""
        return not self.strikes and self.failures - self.heard_at >= _STRIKES

    def pick_probes(self, behind: list[str]) -> list[str]:
        """Choose which deliveries may try to pass it: more each time, as they may be bad too."""
        self.hearings, self.heard_at = self.hearings + 1, self.failures
        return behind[: 2**self.hearings]


class PoisonDetector:
    def __init__(self) -> None:
        self._poison: dict[str, Suspect] = {}
        self._troubled_at = self._well_at = 0.0

    def batch(self, ids: list[str]) -> list[str]:
        """Choose the first of `ids` to send together: half as many as failed together."""
        suspect = self._poison.get(ids[0])
        return ids[: max(1, suspect.company // 2)] if suspect else ids

    def accepted(self, sent_at: float) -> None:
        self._well_at = max(self._well_at, sent_at)

    def failed(self, ids: list[str]) -> Suspect:
        """Suspect the deliveries of a request, and give the first."""
        if any(id_ not in self._poison for id_ in ids):
            self._troubled_at = time.monotonic()  # Only what is sent later shows Honcho to be well.
        for id_ in ids:
            self._poison.setdefault(id_, Suspect()).company = len(ids)
        first = self._poison[ids[0]]
        if len(ids) == 1:
            first.failures += 1
            first.strikes = first.strikes + 1 if self._well_at > self._troubled_at else 0
        return first

    def forget(self, ids: list[str]) -> None:
        for id_ in ids:
            self._poison.pop(id_, None)

    def reset(self) -> None:
        self._poison.clear()
