"""Keeps a cut-off turn from being stored a second time, as part of its continuation."""

from contextlib import suppress

from dsh_agent_memory import Turn, keep_turn
from dsh_honcho import Caller, InputError
from dsh_honcho_bundle._memory import OpenMemory
from dsh_honcho_sdk import Provider


async def without_stored_parts(memory: OpenMemory, caller: Caller, turn: Turn) -> Turn:
    """Leave out of `turn` what an import took from its log before the continuation was there."""
    if not isinstance(memory.provider, Provider):
        return turn
    upload = memory.config.provider.base_url is not None
    stored = set()
    for part in turn.parts[:-1]:
        # A dry run tells whether a turn is new, even if it was since moved or forgotten.
        trial = memory.provider.archive.intake(lambda *_: None, dry_run=True, upload=upload)
        with suppress(InputError):  # What admission refuses was never stored.
            await keep_turn(trial.add, caller, part.user, part.assistant, part.id, part.created_at)
        await trial.flush()
        if any(counts["known"] or counts["forgotten"] for counts in trial.counts.values()):
            stored.add(part.id)
    return turn.without(stored)
