"""Reports the provider's health, and the most urgent step that the user should take."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from sqlite3 import Connection

from dsh_honcho import DshHonchoError, Scope, Status, UnavailableError
from dsh_honcho_sdk._admin.parts import Parts
from dsh_honcho_sdk._background import recent_failure
from dsh_honcho_sdk._honcho import tombstone_sessions
from dsh_honcho_sdk._honcho.circuit import is_open
from dsh_honcho_sdk._honcho.errors import EXPLANATIONS, HonchoError
from dsh_honcho_sdk._store import destinations, digests, ledger, memories, scopes, tombstones
from dsh_honcho_sdk._store.database import store_id
from dsh_honcho_sdk._store.destinations import CircuitState

_STALLED_SECONDS = 45 * 60  # Honcho can wait half an hour before processing a short session.

_ELSEWHERE = (
    "Some deliveries are queued for a different server or workspace than the configured one.",
    "Restore its settings, or run `dsh-honcho outbox retry --redirect`.",
)


def read_status(db: Connection, scope: Scope, parts: Parts) -> Status:
    outbox, embedder = parts.outbox, parts.local.embedder
    endpoint = parts.remote.endpoint if parts.remote else None
    count, last_write_at = memories.summary(db, scope)
    pending, dead = len(outbox.pending.ids()), len(outbox.dead.ids())
    destination = endpoint.destination if endpoint else ""
    pending += len(list(tombstone_sessions.batches(tombstones.unsent(db, destination))))
    lost, restarted = ledger.count_lost(db, destination, scope), recent_failure(db)
    elsewhere = ledger.count_elsewhere(db, destination) if pending else 0
    earlier = scopes.count_of_others(db, scope)
    gauges = destinations.gauges(db, destination)
    circuits = [
        destinations.circuit_state(db, destination, "write") if pending else CircuitState(),
        destinations.circuit_state(db, destination, "read"),
    ]
    error = next((state.error for state in circuits if state.error), None)
    queue = int(gauges.get("queue_pending", 0))
    stalled = queue and gauges["queue_seen_at"] - gauges["queue_moved_at"] > _STALLED_SECONDS
    model_problem = embedder.problem
    mirrored = parts.retention.has_local_copy
    unsearched = count and not mirrored and len(ledger.never_queued(db, destination, scope))
    holding = len(destinations.holding_forgotten(db, destination, scope))
    steps = [
        error and " ".join(EXPLANATIONS[error]),
        restarted,
        dead and "Some deliveries were set aside. Run `dsh-honcho outbox list`.",
        elsewhere and " ".join(_ELSEWHERE),
        endpoint and endpoint.missing_key and str(endpoint.missing_key),
        stalled and "Honcho takes messages but derives nothing. Check that its deriver is running.",
        earlier
        and "Some memories are stored under another workspace or peer id. `dsh-honcho sync` can "
        "adopt them, and `dsh-honcho sweep` moves those under an alias to its canonical peer.",
        unsearched
        and "With localStore = false, what was stored here before is not searched. "
        "`dsh-honcho sync --upload` sends it to Honcho.",
        lost
        and "Honcho no longer has some memories that are stored here: a session was deleted, or "
        "the server was wiped. `dsh-honcho sync --upload` sends them again.",
        pending and "Deliveries are waiting. `dsh-honcho flush` sends them now.",
        holding
        and "Honcho holds text that you have forgotten. `dsh-honcho forget --remote` deletes it.",
        model_problem,
        queue and "Honcho has yet to derive from some messages. They can already be searched.",
    ]
    details: dict[str, str | int | None] = {"memories_under_other_ids": earlier}
    if endpoint:
        details["pending_for_other_destinations"] = elsewhere
        details["memories_lost_in_honcho"] = lost
        details["honcho_sessions_with_forgotten_text"] = holding
        details["foreign_hits_dropped"] = endpoint.dropped
        details["honcho_queue_pending"] = queue if "queue_pending" in gauges else None
    delivered_at = gauges.get("last_delivery_at")
    return Status(
        memories=count if mirrored else None,
        search="words+meaning" if embedder.name and not model_problem else "words",
        circuit="disabled" if not endpoint else "open" if any(map(is_open, circuits)) else "closed",
        pending_deliveries=pending,
        dead_letter_count=dead,
        last_write_at=last_write_at,
        last_delivery_at=datetime.fromtimestamp(delivered_at, UTC) if delivered_at else None,
        last_error_code=error or (restarted and "background_failed"),
        next_step=next((step for step in steps if isinstance(step, str)), None),
        store_id=store_id(db),
        details=details,
    )


def with_digests(db: Connection, status: Status, scope: Scope, policy: digests.Policy) -> Status:
    """Add the project's sessions by their state, and the tokens that all projects have spent."""
    sessions, spending = digests.sessions(db, scope, policy), digests.spending(db)
    counts = Counter(session.state for session in sessions)
    given_up = next((each.error for each in sessions if each.state == "failed"), None)
    errors = (each.error for each in sessions if each.state == "waiting")
    retried = next((error for error in errors if error not in (None, digests.INTERRUPTED)), None)
    steps = [
        status.next_step,
        given_up
        and f"Some sessions could not be digested ({given_up}). Check that their model works in "
        "DSH, then run `dsh-honcho doctor --retry-digests`.",
        counts["waiting"]
        and spending.spent_budget == policy.daily_tokens
        and "Today's token budget for digests is spent. Digests resume tomorrow, or when you raise "
        "digestDailyTokens.",
    ]
    return replace(
        status,
        last_error_code=status.last_error_code or given_up,
        next_step=next((step for step in steps if isinstance(step, str)), None),
        details={
            **status.details,
            "digest_sessions_done": counts["done"],
            "digest_sessions_waiting": counts["waiting"],
            "digest_sessions_failed": counts["failed"],
            "digest_sessions_needing_consent": counts["needs consent"],
            "digest_tokens_today": spending.today,
            "digest_daily_tokens": policy.daily_tokens,
            "digest_tokens_total": spending.total,
            "digest_error_code": given_up or retried,
        },
    )


def why_pending(db: Connection, parts: Parts) -> DshHonchoError:
    destination = parts.remote.endpoint.destination if parts.remote else ""
    here = any(entry.destination == destination for entry in ledger.undelivered(db))
    here = here or bool(tombstones.unsent(db, destination))
    if here and (code := destinations.circuit_state(db, destination, "write").error):
        return HonchoError(code)
    if ledger.count_elsewhere(db, destination):
        return UnavailableError("other_destination", *_ELSEWHERE)
    return UnavailableError(
        "still_pending",
        "Another process is delivering, or an earlier write may yet appear in Honcho.",
        "Nothing is lost. Try again in a minute.",
    )
