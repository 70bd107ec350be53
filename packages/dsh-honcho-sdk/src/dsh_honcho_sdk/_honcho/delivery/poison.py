"""Detects poison messages: deliveries whose content makes Honcho fail every time.

Honcho answers both a poison message and an outage with status 500. So a failed batch is halved
until one delivery fails alone, and that one counts as poison only if Honcho accepts others.
"""

import time
from dataclasses import dataclass

_MAX_FAILURES = 5


@dataclass(slots=True)
class Suspect:
    """The failure counts of one delivery that was part of a failed request."""

    batch_size: int = 1
    """How many deliveries the last failed request held."""
    failures: int = 0
    """How often it failed when it was sent alone."""
    confirmed_failures: int = 0
    """How often in a row it failed alone although Honcho accepted other deliveries."""
    probe_rounds: int = 0
    failures_at_last_probe: int = 0

    @property
    def is_poison(self) -> bool:
        return self.confirmed_failures >= _MAX_FAILURES

    @property
    def needs_probe(self) -> bool:
        """Whether it keeps failing, and no other delivery has shown that Honcho works."""
        since_probe = self.failures - self.failures_at_last_probe
        return not self.confirmed_failures and since_probe >= _MAX_FAILURES

    def pick_probes(self, later_ids: list[str]) -> list[str]:
        """Pick later deliveries to send, to tell a poison message from an outage.

        Each round picks twice as many, since the probes may be poison too.
        """
        self.probe_rounds += 1
        self.failures_at_last_probe = self.failures
        return later_ids[: 2**self.probe_rounds]


class PoisonDetector:
    """Tracks the deliveries of failed requests until each is delivered or set aside."""

    def __init__(self) -> None:
        self._suspects: dict[str, Suspect] = {}
        self._last_new_failure_at = self._last_success_at = 0.0

    def next_batch(self, ids: list[str]) -> list[str]:
        """Return the ids to send together: all, or half as many as last failed together."""
        suspect = self._suspects.get(ids[0])
        return ids[: max(1, suspect.batch_size // 2)] if suspect else ids

    def record_success(self, sent_at: float) -> None:
        self._last_success_at = max(self._last_success_at, sent_at)

    def record_failure(self, ids: list[str]) -> Suspect:
        """Count a failed request against its deliveries, and return the first one's counts."""
        if any(id_ not in self._suspects for id_ in ids):
            self._last_new_failure_at = time.monotonic()
        for id_ in ids:
            self._suspects.setdefault(id_, Suspect()).batch_size = len(ids)
        first = self._suspects[ids[0]]
        if len(ids) == 1:
            honcho_works = self._last_success_at > self._last_new_failure_at
            first.failures += 1
            first.confirmed_failures = first.confirmed_failures + 1 if honcho_works else 0
        return first

    def discard(self, ids: list[str]) -> None:
        for id_ in ids:
            self._suspects.pop(id_, None)

    def reset(self) -> None:
        self._suspects.clear()
