"""Makes digests in the background, for a host that can ask a model. See docs/digests.md."""

from dsh_honcho_sdk._digests.scheduler import Answer, Question, Scheduler
from dsh_honcho_sdk._store.origins import Origin

__all__ = ["Answer", "Origin", "Question", "Scheduler"]
