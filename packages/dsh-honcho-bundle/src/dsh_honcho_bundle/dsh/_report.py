"""The text of DSH's `/memory` command."""

from collections.abc import Iterable, Sequence

from dsh_agent_memory import AgentMemorySettings, last_recall
from dsh_honcho import Json, Status


def report(
    project: str,
    switches: AgentMemorySettings,
    status: Status,
    problems: Iterable[str],
    surface: Sequence[Json],
) -> str:
    """Describe the state of memory for one session. `surface` holds the messages its model sees."""
    lines = [f"Project: {project}", f"Capture: {switches.capture}", f"Recall: {switches.recall}"]
    if status.memories is not None:
        lines.append(f"Memories: {status.memories:,}, searched by {status.search}")
    lines.append(f"Digests: {_digests(status)}")
    if status.circuit == "disabled":
        lines.append("Honcho: not configured, so memory stays on this machine")
    else:
        state = "paused after failures" if status.circuit == "open" else "in use"
        lines.append(
            f"Honcho: {state}; {status.pending_deliveries:,} waiting for delivery,"
            f" {status.dead_letter_count:,} set aside"
        )
    advice = [f"Problem: {problem}" for problem in problems]
    if not advice and status.next_step:
        advice = [f"Next step: {status.next_step}"]
    return "\n".join([*lines, *advice, "", _last_recalled(surface)])


def _digests(status: Status) -> str:
    if "digest_sessions_done" not in status.details:
        return "off"
    text = (
        "{digest_sessions_done:,} done, {digest_sessions_waiting:,} waiting,"
        " {digest_sessions_failed:,} failed;"
        " {digest_tokens_today:,} of {digest_daily_tokens:,} tokens spent today"
    )
    if status.details["digest_sessions_needing_consent"]:
        text += "; {digest_sessions_needing_consent:,} more would need digestHistory = true"
    if status.details["digest_error_code"]:
        text += "; the last error was {digest_error_code}"
    return text.format_map(status.details)


def _last_recalled(surface: Sequence[Json]) -> str:
    if (block := last_recall(surface)) is None:
        return "Nothing recalled is in this session's context."
    # A memory may hold escape sequences, and this may be shown in a terminal.
    shown = "".join(c if c.isprintable() or c in "\n\t" else " " for c in block)
    return f"Last recalled:\n{shown}"
