"""One memory in full, and its correction."""

from starlette.responses import Response

from dsh_honcho import Draft, DshHonchoError, Part
from dsh_honcho_bundle.ui.visit import Visit, route

_SESSION = "viewer"
"""The session that holds the corrections made here."""


async def show_memory(visit: Visit, error: DshHonchoError | None = None) -> Response:
    scope = visit.scope
    source_id = await visit.admin.provider.expand_id(scope, visit.query.get("id", ""))
    exchange = await visit.admin.show(scope, source_id)
    record = next(each for each in exchange if each.source_id == source_id)
    newer = await visit.admin.lookup.superseding(scope, [record])
    return visit.render("memory.html", error, record=record, newer=newer.get(source_id, ()))


async def correct(visit: Visit) -> Response:
    try:
        wrong = await visit.admin.provider.expand_id(visit.scope, visit.query.get("id", ""))
        part = Part("correction", visit.typed("text"), supersedes=wrong)
        receipt = await visit.viewer.memory.memory.write(Draft(visit.scope, _SESSION, (part,)))
    except DshHonchoError as error:
        return await show_memory(visit, error)
    is_changed = receipt.redacted or receipt.truncated
    return visit.redirect(
        "memory", id=wrong, done="corrected_in_part" if is_changed else "corrected"
    )


ROUTES = [
    route("GET", "/projects/{project}/memory", show_memory),
    route("POST", "/projects/{project}/memory", correct),
]
