"""The texts of DSH's `/memory` command. Each starts with a line that can stand alone."""

from collections.abc import Sequence

from dsh_agent_memory import AgentMemorySettings, LastTurn, last_recall
from dsh_honcho import Json, Record, Status
from dsh_honcho_bundle._explanation import Explanation, preview
from dsh_honcho_bundle._rows import kind_of
from dsh_honcho_sdk.admin import Explained, ForgetPlan, HonchoCopy, readable_text

EXCLUDED = "Memory is off here: the configuration excludes this folder."

_REPEATS_SHOWN = 5
_EARLIER_TURNS = "Earlier turns stay. To forget one, find it with `dsh-honcho list`."


def status(
    project: str,
    switches: AgentMemorySettings,
    status: Status,
    problems: Sequence[str],
    surface: Sequence[Json],
    paused: bool,
) -> str:
    """Describe the state of memory for one session. `surface` holds the messages its model sees."""
    lines = [_verdict(project, switches, status, problems, paused), f"Project: {project}"]
    lines += [f"Capture: {switches.capture}", f"Recall: {switches.recall}"]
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
    more = "Commands: /memory pause, resume, remember TEXT, forget, why"
    block = last_recall(surface)
    last = f"Last recalled:\n{block}" if block else "Nothing recalled is in this session's context."
    return "\n".join([*lines, *advice, more, "", last])


def _verdict(
    project: str,
    switches: AgentMemorySettings,
    status: Status,
    problems: Sequence[str],
    paused: bool,
) -> str:
    if paused:
        return "Memory is paused in this session. /memory resume ends the pause."
    if problems:
        return f"Memory needs attention: {problems[0].splitlines()[0]}"
    state = {
        (True, True): "Memory is on",
        (True, False): "Memory captures, but recall is off",
        (False, True): "Memory recalls, but capture is off",
        (False, False): "Capture and recall are off",
    }[switches.capture != "off", switches.recall != "off"]
    if status.memories is None:
        return f"{state} in {project}."
    return f"{state}: {_counted(status.memories, 'memory', 'memories')} in {project}."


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


def why(turn: LastTurn, explained: Explained | None) -> str:
    """Explain the recall before `turn`. `explained` is its entry in the log, if it has one."""
    nothing = "Nothing was recalled for the last prompt: {}."
    if explained is None:
        if turn.block is None:
            return nothing.format("memory was off for it, still starting, or not answering")
        return f"This machine has no record of this session's last recall. It gave:\n{turn.block}"
    recalled, explanation = explained.recalled, Explanation(explained)
    if turn.block is None:
        if recalled.tokens:
            return nothing.format("the block was late, and DSH had stopped waiting for it")
        return "\n".join([nothing.format(explanation.why_nothing_related), *explanation.lines()])
    counts = [
        _counted(len(recalled.rules), "rule", "rules"),
        _counted(len(recalled.last_session), "memory", "memories") + " of the last session",
        f"{len(recalled.related):,} related",
    ]
    lines = [f"The last prompt got about {recalled.tokens:,} tokens: {', '.join(counts)}."]
    if explanation.remark:
        lines.append(explanation.remark)
    lines += explanation.lines()
    if recalled.forgotten:
        lines.append(f"This machine no longer has {recalled.forgotten:,} of what it got.")
    return "\n".join([*lines, "", "The block:", turn.block])


def forgotten(turn: LastTurn, plan: ForgetPlan, copies: Sequence[HonchoCopy]) -> str:
    """Say what `/memory forget` has erased, and what is left of it elsewhere."""
    states = {copy.state for copy in copies}
    honcho = "This machine has no record of a copy in Honcho."
    if states == {"withdrawn"}:
        honcho = "It had not reached Honcho."
    elif states:
        verb = "still holds" if "held" in states else "may hold"
        honcho = f"Honcho {verb} a copy: `dsh-honcho forget --remote` deletes it."
    lines = [f'Forgot the last turn, "{preview(turn.prompt)}". {honcho}']
    sections = {
        "Erased:": plan.records,
        "In force again:": plan.restored,
        "These repeat some of it, and stay until you run `dsh-honcho forget ID`:": (
            plan.repeats[:_REPEATS_SHOWN]
        ),
    }
    for title, records in sections.items():
        lines += [title, *map(_line, records)] if records else []
    if plan.ended_rules:
        lines += ["These rules have ended:", *(f"  {preview(r.text)}" for r in plan.ended_rules)]
    return "\n".join([*lines, "The model still sees the turn in this session, as does DSH's log."])


def nothing_forgotten(turn: LastTurn, *, was_stored: bool, header: Json) -> str:
    """Answer a `/memory forget` that found nothing to erase."""
    prompt = preview(turn.prompt)
    if was_stored:
        return f'The last turn, "{prompt}", is already forgotten.\n{_EARLIER_TURNS}'
    if header.get("parentSession") and turn.started_ms < header["createdAt"]:
        return (
            f'Nothing was forgotten: "{prompt}" belongs to the session that this one was forked'
            f" from.\n{_EARLIER_TURNS}"
        )
    return f'The last turn, "{prompt}", is not in memory, and never will be.\n{_EARLIER_TURNS}'


def _line(record: Record) -> str:
    return f"  {record.short_id}  {kind_of(record)}: {preview(readable_text(record))}"


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
