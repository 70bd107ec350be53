"""`doctor`'s checks and, for a project, the outbox and the activity of the last days."""

from typing import Any

from starlette.responses import RedirectResponse, Response

from dsh_honcho import DshHonchoError
from dsh_honcho_bundle.ui.visit import Visit, route

_DAYS, _DEAD_LETTERS_SHOWN = 30, 20


async def show_health(visit: Visit) -> Response:
    checks, activity, error = visit.viewer.checks, None, None
    try:
        activity = await _activity(visit) if visit.project else None
    except DshHonchoError as failure:  # The checks say what is wrong with the store.
        error = failure
    if checks.started_at is None:
        checks.start()
    # Read the flag before the results, so that a page that says "done" has all of them.
    is_running = checks.is_running
    return visit.render(
        "health.html", error, activity=activity, checks=checks, is_running=is_running
    )


async def check_again(visit: Visit) -> Response:
    visit.viewer.checks.start()
    return RedirectResponse(visit.request.url.path, 303)


async def retry(visit: Visit) -> Response:
    await visit.admin.deliveries.retry()
    return visit.redirect("health", done="retried")


async def _activity(visit: Visit) -> dict[str, Any]:
    admin, scope = visit.admin, visit.scope
    status = await admin.provider.status(scope)
    undelivered = await admin.deliveries.undelivered() if status.dead_letter_count else []
    dead_letters = [each for each in undelivered if each.state == "dead-letter"]
    return {
        "status": status,
        "dead_letters": dead_letters[:_DEAD_LETTERS_SHOWN],
        "turns": await admin.overview.turns_by_day(scope, _DAYS),
        "tokens": await admin.recalls.tokens_by_day(scope, _DAYS),
    }


ROUTES = [
    route("GET", "/health", show_health),
    route("POST", "/health", check_again),
    route("GET", "/projects/{project}/health", show_health),
    route("POST", "/projects/{project}/health", check_again),
    route("POST", "/projects/{project}/health/retry", retry),
]
