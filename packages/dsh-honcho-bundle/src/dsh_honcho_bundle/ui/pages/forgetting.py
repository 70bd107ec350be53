"""Forgetting memories or sessions: a preview, the confirmation, and what remains elsewhere."""

import hashlib
import json

from starlette.responses import Response

from dsh_honcho import Filter
from dsh_honcho_bundle.ui.visit import Visit, route
from dsh_honcho_sdk.admin import ForgetPlan

_PAGE_SIZE = 40


async def preview(visit: Visit) -> Response:
    """Show what would be erased. The slow search for repeated text runs only with `?repeats`."""
    with_repeats = "repeats" in visit.query
    plan, start = await _plan(visit, with_repeats=with_repeats), (visit.page - 1) * _PAGE_SIZE
    return visit.render(
        "forget.html",
        plan=plan,
        with_repeats=with_repeats,
        shown=plan.records[start : start + _PAGE_SIZE],
        has_more=len(plan.records) > start + _PAGE_SIZE,
        selection=_selection(visit),
        fingerprint=_fingerprint(plan),
    )


async def forget(visit: Visit) -> Response:
    plan = await _plan(visit, with_repeats=False)
    # DSH may have added a turn since the preview. Nothing that the user has not seen is erased.
    if visit.form.get("fingerprint") != _fingerprint(plan):
        return visit.redirect("forget", **_selection(visit), done="plan_changed")
    copies = await visit.admin.forget(plan)
    visit.viewer.removed_rules.clear()  # A rule kept for undo may quote erased text.
    is_in_honcho = any(copy.state != "withdrawn" for copy in copies)
    return visit.redirect("forgotten", honcho=int(is_in_honcho))


async def show_outcome(visit: Visit) -> Response:
    return visit.render(
        "forgotten.html",
        is_in_honcho="honcho" in visit.query,
        destinations=await visit.admin.forgetting.other_destinations(visit.project),
        damaged_copies=visit.admin.checkup.damaged_copies(),
        unsent=await visit.admin.deliveries.unsent_tombstones(),
    )


def _selection(visit: Visit) -> dict[str, list[str]]:
    return {"id": visit.query.getlist("id"), "session": visit.query.getlist("session")[:1]}


async def _plan(visit: Visit, *, with_repeats: bool) -> ForgetPlan:
    selection = _selection(visit)
    where = next((Filter(session=session) for session in selection["session"]), None)
    return await visit.admin.forgetting.plan(
        visit.scope, selection["id"], where=where, with_repeats=with_repeats
    )


def _fingerprint(plan: ForgetPlan) -> str:
    ids = sorted(record.source_id for record in plan.records)
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()


ROUTES = [
    route("GET", "/projects/{project}/forget", preview),
    route("POST", "/projects/{project}/forget", forget),
    route("GET", "/projects/{project}/forgotten", show_outcome),
]
